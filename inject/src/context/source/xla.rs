//! The operation that XLA is running or adding to a graph, and the lines that it came from.
//!
//! XLA says both in its NVTX ranges. Their payloads hold registered strings, which are ours and stay for good.

use super::tables::Description;
use gputrace_ffi::nvtx::{Attributes, Narrow, Registered, Schema, Text, entry_type};
use gputrace_trace::record::FrameKind;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

pub const DOMAIN: &[u8] = b"TSL";

/// The id that we give a schema has one of these in its high half, and the string's offset in the low.
const MODULE: u64 = 0x7000_0001 << 32;
const INSTRUCTION: u64 = 0x7000_0002 << 32;
/// Ranges that are nested deeper are not followed.
const MAX_DEPTH: usize = 256;
/// How many of a fused kernel's operations are named.
const MAX_NAMED: usize = 6;

#[derive(Clone, Copy)]
pub struct Operation {
    title: Registered,
    /// The frames that all of its module's operations share, and its own.
    common_lines: Registered,
    lines: Registered,
}

const NONE: Operation = Operation { title: Narrow::NULL, common_lines: Narrow::NULL, lines: Narrow::NULL };

static IS_PRESENT: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Operation> = const { Cell::new(NONE) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static OUTER: RefCell<Vec<Operation>> = const { RefCell::new(Vec::new()) };
}

pub fn is_present() -> bool {
    IS_PRESENT.load(Acquire)
}

/// The id of a schema that has source lines.
pub fn schema_id(schema: &Schema) -> Option<u64> {
    let offset = |name| u32::try_from(schema.offset_of(entry_type::REGISTERED_STRING, name)?).ok();
    let id = |kind, name| Some(kind | u64::from(offset(name)?));
    if !IS_PRESENT.swap(true, AcqRel) {
        super::begin_epoch();
    }
    id(MODULE, b"Common source locations").or_else(|| id(INSTRUCTION, b"Source locations"))
}

fn with_outer<T>(work: impl FnOnce(&mut Vec<Operation>) -> T) -> Option<T> {
    OUTER.try_with(|outer| outer.try_borrow_mut().ok().map(|mut outer| work(&mut outer))).ok()?
}

/// Takes each push in [`DOMAIN`].
pub fn push(attributes: Option<&Attributes>) {
    if DEPTH.replace(DEPTH.get() + 1) >= MAX_DEPTH {
        return;
    }
    let outer = CURRENT.get();
    with_outer(|stack| stack.push(outer));
    let Some((payload, title)) = attributes.and_then(Attributes::with_payload) else { return };
    // SAFETY: `schema_id` gave that id to a schema with a string there.
    let string = || unsafe { payload.string_at(payload.schema as u32 as usize) };
    match payload.schema >> 32 << 32 {
        MODULE => CURRENT.set(Operation { common_lines: string(), ..NONE }),
        INSTRUCTION => CURRENT.set(Operation { title, lines: string(), ..outer }),
        _ => {}
    }
}

pub fn pop() {
    if (1..=MAX_DEPTH).contains(&DEPTH.replace(DEPTH.get().saturating_sub(1))) {
        CURRENT.set(with_outer(Vec::pop).flatten().unwrap_or(NONE));
    }
}

/// Whether this thread is in one of XLA's ranges.
pub fn is_in_range() -> bool {
    DEPTH.get() > 0
}

#[inline]
pub fn current() -> Operation {
    CURRENT.get()
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CompiledFrame {
    kind: FrameKind,
    function: String,
    file: String,
    line: u32,
}

impl<'a> From<&'a CompiledFrame> for Description<'a> {
    fn from(CompiledFrame { kind, function, file, line }: &'a CompiledFrame) -> Self {
        Self { kind: *kind, function: function.as_bytes(), file: file.as_bytes(), line: *line, address: 0 }
    }
}

impl Operation {
    #[inline]
    pub fn is_known(self) -> bool {
        self.title.address() != 0
    }

    /// It is 0 outside an operation.
    #[inline]
    pub fn key(self) -> u64 {
        if !self.is_known() {
            return 0;
        }
        [self.title, self.common_lines, self.lines]
            .iter()
            .fold(0, |hash, text| super::mix(hash, text.address() as u64))
    }

    /// The outermost first.
    pub fn frames(self) -> Vec<CompiledFrame> {
        let [title, common, own] = [self.title, self.common_lines, self.lines]
            .map(|text| String::from_utf8_lossy(&text.read()).into_owned());
        frames(&title, &common, &own)
    }
}

/// `own` is a tree, as a fused kernel comes from several lines. Only the callers that those share are kept.
fn frames(title: &str, common: &str, own: &str) -> Vec<CompiledFrame> {
    let mut frames: Vec<_> = common.lines().filter_map(parse_frame).collect();
    let mut levels = Vec::<BTreeSet<_>>::new();
    for line in own.lines() {
        let text = line.trim_start_matches('-');
        let depth = line.len() - text.len();
        if depth > levels.len() {
            levels.push(BTreeSet::new());
        }
        if let Some(level) = depth.checked_sub(1).and_then(|level| levels.get_mut(level)) {
            level.extend(parse_frame(text.trim_start()));
        }
    }
    frames.extend(levels.into_iter().take_while(|level| level.len() == 1).flatten());

    let function = operator(title, own);
    frames.push(CompiledFrame { kind: FrameKind::Operator, function, file: String::new(), line: 0 });
    frames
}

/// The scope that the title gives, and then the operations that follow the innermost frames.
fn operator(title: &str, lines: &str) -> String {
    let fields = title.trim_start_matches("Thunk:#").trim_end_matches('#');
    let (scope, instruction) = fields.rsplit_once("hlo_op=").unwrap_or(("", fields));
    let scope = scope.trim_start_matches("name=").trim_end_matches(',');
    let paths: BTreeSet<_> = lines.lines().filter_map(|line| Some(line.split_once("] ")?.1)).collect();
    let names: BTreeSet<_> = paths.iter().filter_map(|path| path.rsplit('/').next()).collect();
    let mut operations = Vec::from_iter(if paths.len() == 1 { paths } else { names });
    if operations.len() > MAX_NAMED {
        operations.splice(MAX_NAMED.., ["..."]);
    }
    match (scope, unescaped(&operations.join("+"))) {
        ("", operations) if operations.is_empty() => instruction.split(',').next().unwrap_or_default().into(),
        ("", operations) => operations,
        (scope, operations) if scope.ends_with(&operations) => scope.into(),
        (scope, operations) => format!("{scope}/{operations}"),
    }
}

fn unescaped(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">")
}

/// `file:line:column[function] operation`, with `<` and `>` escaped as in HTML.
fn parse_frame(text: &str) -> Option<CompiledFrame> {
    text.match_indices(':').find_map(|(colon, _)| {
        let (numbers, rest) = text[colon + 1..].split_once('[')?;
        let (line, column) = numbers.split_once(':').unwrap_or((numbers, "0"));
        column.parse::<u32>().ok()?;
        let (function, _) = rest.split_once(']')?;
        Some(CompiledFrame {
            kind: FrameKind::Compiled,
            function: unescaped(function),
            file: unescaped(&text[..colon]),
            line: line.parse().ok()?,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(title: &str, common: &str, own: &str) -> Vec<String> {
        let frames = frames(title, common, own).into_iter();
        frames.map(|frame| format!("{} {}:{}", frame.function, frame.file, frame.line)).collect()
    }

    #[test]
    fn a_fused_kernel_gets_the_callers_that_its_lines_share() {
        let own = "\n- a:b.py:3:4[step]\n-- m.py:7:1[Block.f]\n--- m.py:1[g] add\n-- m.py:7:9[Block.f]\n--- m.py:2[g] mul\n";
        assert_eq!(
            described(
                "Thunk:#name=jit(f)/a,b->c,hlo_op=fusion.1,unique_hlo_op_id=5#",
                "\nt.py:9:2[&lt;module&gt;]\n",
                own
            ),
            ["<module> t.py:9", "step a:b.py:3", "Block.f m.py:7", "jit(f)/a,b->c/add+mul :0"]
        );
    }

    #[test]
    fn an_operation_with_no_name_goes_by_its_instruction() {
        assert_eq!(described("Thunk:#hlo_op=copy.3,unique_hlo_op_id=5#", "", "[error]"), ["copy.3 :0"]);
    }
}
