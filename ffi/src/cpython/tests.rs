//! Garbage in place of the interpreter's memory. tests/e2e/python_stacks.rs has the real interpreters.

use super::*;
use crate::memory::{CheckedMemory, CopiedMemory};
use proptest::prelude::*;

const WORDS: usize = 128;
const CODE_TYPE: usize = 0x1234_5678;

extern "C" fn zero<T: Default>() -> T {
    T::default()
}

/// Mostly pointers into the garbage itself, so that a walk gets far.
fn word(base: usize, kind: u8, value: usize) -> usize {
    match kind {
        0..=9 => base + 8 * (value % WORDS),
        10..=12 => CODE_TYPE,
        13 => value % 256,
        14 => 0x64,
        _ => value,
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn no_garbage_faults_or_hangs(
        minor in 9u32..=14,
        is_free_threaded: bool,
        words in prop::collection::vec((0u8..16, any::<usize>()), WORDS),
    ) {
        let layout = Layout::of(minor, is_free_threaded && minor >= 13).unwrap();
        let python = Python { layout, this_thread: zero, is_finalizing: zero, code_type: CODE_TYPE, list_type: 0 };
        // What follows it is mapped for good, so no page that has been checked goes away.
        let garbage = vec![0; 2 * WORDS].leak();
        let base = garbage.as_ptr().addr();
        for (slot, (kind, value)) in garbage.iter_mut().zip(words) {
            *slot = word(base, kind, value);
        }
        let mut memory = CheckedMemory::default();
        let mut frames = Vec::new();
        python.walk_thread(base, &mut memory, |frame| frames.push(frame));
        prop_assert!(frames.len() <= MAX_FRAMES);
        python.is_collecting(base, &mut CopiedMemory);
        python.walk_thread(base, &mut CopiedMemory, |_| {});
        for frame in frames.into_iter().take(8) {
            if let Ok(Some(frame)) = python.describe(&mut memory, frame) {
                prop_assert!(frame.file.len() <= 4 * MAX_NAME);
            }
        }
    }

    #[test]
    fn a_line_table_of_garbage_gives_a_line_or_none(table: Vec<u8>, first in 0..i32::MAX, offset in 0usize..600) {
        for format in [Position::Bytes, Position::Instructions] {
            let line = lines::line_at(format, &table, first, offset);
            prop_assert!(line.is_none_or(|line| line.abs_diff(first as u32) as usize <= 128 * table.len()));
        }
        prop_assert!(lines::line_at(Position::Pointer, &table, first, 16 * table.len()).is_none());
    }
}

#[test]
fn memory_that_is_not_mapped_is_not_read() {
    let mut memory = CheckedMemory::default();
    let value = 7u64;
    assert_eq!(memory.read::<u64>((&raw const value).expose_provenance()), Some(7));
    assert_eq!(CopiedMemory.read::<u64>((&raw const value).expose_provenance()), Some(7));
    for address in [0, 8, 1 << 62, usize::MAX - 3] {
        assert_eq!(memory.read::<u64>(address), None);
        assert_eq!(CopiedMemory.read::<u64>(address), None);
    }
}
