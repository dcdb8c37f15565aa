//! The helper's side: answers the frames of a trace with segments of symbols.

use super::{elf, inductor};
use gputrace_report::sources::is_generated_by_inductor;
use gputrace_trace::file::{self, Origin, Reader};
use gputrace_trace::record::{Frame, FrameKind, Record, Symbol};
use gputrace_trace::text::{StringTable, TextId};
use rustix::fs::{Mode, OFlags};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// One function that an address is in.
#[derive(Default)]
pub struct Place {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub operator: String,
}

/// For each address, its places from the outermost on.
pub type Places = BTreeMap<u64, Vec<Place>>;

/// Opens an ordinary file. Whatever else has taken its name could block.
pub fn open(path: &Path) -> Option<File> {
    let file = File::from(
        rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()?,
    );
    file.metadata().ok()?.is_file().then_some(file)
}

/// The build and the address by which a frame is looked up in `file`, if it needs that.
pub fn key(frame: &Frame, file: &[u8]) -> Option<(TextId, u64)> {
    match frame.kind {
        FrameKind::Native => Some((frame.function, frame.address)),
        FrameKind::Python if is_generated_by_inductor(file) => Some((TextId::NONE, frame.line.into())),
        _ => None,
    }
}

/// Each module's answer is written at once, so that a later one which fails costs only itself and the rest.
pub fn look_up(trace: &File, out: &mut dyn Write) -> io::Result<()> {
    let mut texts = StringTable::default();
    let mut frames = Vec::new();
    let mut is_full = false;
    let mut reader = Reader::new(trace).map_err(io::Error::other)?;
    while let Some(segment) = reader.next_segment()? {
        segment.records(&mut texts, |record| match record {
            Record::Frame(frame) => frames.push(frame),
            Record::Stack(stack) => is_full |= stack.is_full,
            _ => {}
        });
    }
    let mut modules = BTreeMap::<(TextId, TextId), Places>::new();
    for frame in frames {
        if let Some((build, address)) = key(&frame, texts.get(frame.file)) {
            modules.entry((frame.file, build)).or_default().insert(address, Vec::new());
        }
    }
    for ((module, build), mut places) in modules {
        let path = Path::new(OsStr::from_bytes(texts.get(module)));
        let mut records = Vec::new();
        let unknown = Symbol { module, build, ..Symbol::default() };
        if is_generated_by_inductor(texts.get(module)) {
            inductor::look_up(path, &mut places);
        } else if elf::look_up(path, texts.get(build), is_full, &mut places).is_none() {
            records.push(Symbol { is_gone: true, ..unknown }.into());
        }
        for (address, places) in places {
            for (depth, place) in (0..).zip(places) {
                let [function, file, operator] =
                    [place.function, place.file, place.operator].map(|text| texts.intern(text.as_bytes()));
                records.push(
                    Symbol { address, depth, function, file, line: place.line, operator, ..unknown }.into(),
                );
            }
        }
        if !records.is_empty() {
            out.write_all(&file::segments(Origin::default(), &records, &|id| texts.get(id).to_vec()))?;
        }
    }
    Ok(())
}
