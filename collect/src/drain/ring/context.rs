//! The records that every segment of a process repeats, so as to stand alone.
//!
//! They outlive their texts in the ring, so those are copied.

use gputrace_trace::record::Record;
use gputrace_trace::ring::LOST_TEXT;
use gputrace_trace::text::{StringTable, TextId};
use std::collections::BTreeMap;

/// A real process stays far below these. They bound what a ring that was written over can cost.
const MAX_RECORDS: usize = 1024;
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Context {
    /// The latest of each kind and device.
    records: BTreeMap<(u32, u32), Record>,
    texts: StringTable,
    text_bytes: usize,
}

pub fn is_context(record: &Record) -> bool {
    matches!(
        record,
        Record::Device(_) | Record::Process(_) | Record::Timing(_) | Record::Clock(_) | Record::Managed(_)
    )
}

/// Turns the table's ids into ones that no text in a ring has, and back.
fn mirrored(id: TextId) -> TextId {
    if id == TextId::NONE { id } else { TextId(LOST_TEXT.0.wrapping_sub(id.0)) }
}

impl Context {
    /// Keeps `record`, whose texts `source` has, and gives it back with ids of this context.
    pub fn add(&mut self, mut record: Record, source: &dyn Fn(TextId) -> Vec<u8>) -> Record {
        let key = (record.kind(), if let Record::Device(device) = record { device.id.0 } else { 0 });
        let ids = match &mut record {
            Record::Device(device) => {
                vec![
                    &mut device.name,
                    &mut device.arch,
                    &mut device.uuid,
                    &mut device.pci,
                    &mut device.driver,
                ]
            }
            Record::Process(process) => vec![&mut process.exe],
            Record::Timing(timing) => vec![&mut timing.source],
            _ => Vec::new(),
        };
        for id in ids {
            *id = if self.text_bytes < MAX_TEXT_BYTES { self.intern(&source(*id)) } else { TextId::NONE };
        }
        if self.records.len() < MAX_RECORDS || self.records.contains_key(&key) {
            self.records.insert(key, record);
        }
        record
    }

    pub fn intern(&mut self, text: &[u8]) -> TextId {
        let known = self.texts.count();
        let id = self.texts.intern(text);
        if self.texts.count() > known {
            self.text_bytes += text.len();
        }
        mirrored(id)
    }

    /// `None` if the id is not this context's.
    pub fn text(&self, id: TextId) -> Option<Vec<u8>> {
        let id = mirrored(id);
        (1..=self.texts.count()).contains(&(id.0 as usize)).then(|| self.texts.get(id).to_vec())
    }

    pub fn records(&self) -> Vec<Record> {
        self.records.values().copied().collect()
    }
}
