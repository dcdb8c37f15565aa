//! Names in the ring: their room is used again, and none is ever mistaken for another.

use gputrace_trace::ring::{Geometry, SharedRing, StringStore, TextReader, free_pages, retired_pages};
use gputrace_trace::text::{MAX_TEXT, TextId};

/// Its file is removed at once, as names make no use of it.
fn smallest_ring() -> (SharedRing, StringStore) {
    let folder = env!("CARGO_TARGET_TMPDIR").as_ref();
    let (shared, store) = SharedRing::create(folder, Geometry::for_size(Geometry::MIN)).unwrap();
    std::fs::remove_file(store.path()).unwrap();
    (shared, store)
}

fn name(number: usize) -> Vec<u8> {
    let length = if number.is_multiple_of(50) { MAX_TEXT } else { 8 + number * 37 % 3000 };
    number.to_le_bytes().into_iter().cycle().take(length).collect()
}

#[test]
fn the_smallest_ring_carries_endless_names_while_it_is_drained() {
    let (shared, mut store) = smallest_ring();
    let ring = shared.ring();
    let mut ids = Vec::new();
    for number in 0..3000 {
        let id = store.intern(&name(number)).unwrap();
        assert_eq!(store.intern(&name(number)).unwrap(), id);
        ids.push(id);
        free_pages(ring, retired_pages(ring), [].into_iter());
        // A call that is under way may still hold the id before.
        let earlier = number.saturating_sub(1);
        assert_eq!(TextReader::new(ring).get(ids[earlier]), Some(name(earlier)));
    }
    let reader = TextReader::new(ring);
    assert_eq!(reader.get(ids[0]), None);
    assert!(
        ids.iter().enumerate().all(|(number, &id)| reader.get(id).is_none_or(|text| text == name(number)))
    );
}

#[test]
fn the_name_of_a_call_in_flight_is_kept() {
    let (shared, mut store) = smallest_ring();
    let ring = shared.ring();
    let stuck = store.intern(b"stuck").unwrap();
    for number in 0..1000 {
        store.intern(format!("{number:01000}").as_bytes()).unwrap();
        free_pages(ring, retired_pages(ring), [stuck, TextId::NONE].into_iter());
    }
    assert_eq!(TextReader::new(ring).get(stuck).unwrap(), b"stuck");
}

#[test]
fn a_name_that_found_no_room_is_stored_once_there_is_some() {
    let (shared, mut store) = smallest_ring();
    let ring = shared.ring();
    let lost = (0..).map(name).find(|name| store.intern(name).is_err()).unwrap();
    free_pages(ring, retired_pages(ring), [].into_iter());
    let id = store.intern(&lost).unwrap();
    assert_eq!(TextReader::new(ring).get(id), Some(lost));
}
