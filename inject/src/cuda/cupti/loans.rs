//! The buffers that CUPTI fills.
//!
//! CUPTI keeps a buffer for as long as any work is unfinished, which in a busy or hung program is
//! until it is full. It writes the finished records into it meanwhile, one after another, so they
//! are read from there.

use parking_lot::Mutex;

/// About 1,200 kernels.
const WORDS: usize = 256 * 1024 / 8;
pub const BYTES: usize = WORDS * 8;
const SPARE: usize = 8;

struct Loan {
    address: usize,
    /// Tells it from other loans of the same buffer.
    number: u64,
    /// The records that start before this offset have been read.
    read: usize,
    /// Its last record, as of the latest glimpse.
    last: Vec<u8>,
}

#[derive(Default)]
struct Shelf {
    /// They hold zeros, which is how the end of the records is found.
    spare: Vec<Box<[u64; WORDS]>>,
    lent: Vec<Loan>,
    count: u64,
}

/// No CUPTI function is called under its lock, because CUPTI calls us under its own.
#[derive(Default)]
pub struct Loans(Mutex<Shelf>);

/// A lent buffer as it was at one moment.
pub struct Glimpse {
    pub number: u64,
    pub read: usize,
    words: Vec<u64>,
}

impl Glimpse {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the words are initialized, and bytes need no alignment.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), BYTES) }
    }
}

impl Loans {
    pub fn count(&self) -> usize {
        self.0.lock().lent.len()
    }

    /// A buffer of [`BYTES`], which stays valid until [`Loans::take_back`].
    pub fn lend(&self) -> Option<*mut u8> {
        let shelf = &mut *self.0.lock();
        let buffer = Box::into_raw(shelf.spare.pop().or_else(|| vec![0; WORDS].try_into().ok())?);
        shelf.count += 1;
        shelf.lent.push(Loan { address: buffer as usize, number: shelf.count, read: 0, last: Vec::new() });
        Some(buffer.cast())
    }

    /// Gives `read` the buffer and the offset of its unread records, and keeps it for the next loan.
    pub fn take_back(&self, buffer: *mut u8, read: impl FnOnce(&[u8], usize)) -> Option<()> {
        let mut shelf = self.0.lock();
        let position = shelf.lent.iter().position(|loan| loan.address == buffer as usize)?;
        let loan = shelf.lent.remove(position);
        drop(shelf);
        // SAFETY: it is a box from `lend`, whose one loan has just ended.
        let mut buffer = unsafe {
            read(std::slice::from_raw_parts(buffer, BYTES), loan.read);
            Box::<[u64; WORDS]>::from_raw(buffer.cast())
        };
        buffer.fill(0);
        let mut shelf = self.0.lock();
        (shelf.spare.len() < SPARE).then(|| shelf.spare.push(buffer))
    }

    /// The oldest loan after the one of this number.
    pub fn glimpse_after(&self, number: u64) -> Option<Glimpse> {
        let shelf = self.0.lock();
        let loan = shelf.lent.iter().find(|loan| loan.number > number)?;
        // SAFETY: the buffer lives while its loan is on the shelf. CUPTI may be writing to it, so
        // the reads are volatile, and the caller trusts only records that are complete.
        let word = |index| unsafe { (loan.address as *const u64).add(index).read_volatile() };
        // From the end, so that whatever precedes a record that is seen was written before it.
        let mut words: Vec<_> = (0..WORDS).rev().map(word).collect();
        words.reverse();
        Some(Glimpse { number: loan.number, read: loan.read, words })
    }

    /// Whether the glimpse before this one had the same `last` record.
    pub fn ended_before_in(&self, glimpse: &Glimpse, last: &[u8]) -> bool {
        self.with_loan(glimpse, |loan| std::mem::replace(&mut loan.last, last.into()) == last) == Some(true)
    }

    /// Says that the records before `offset` are being read. False if the buffer is back by now.
    pub fn claim(&self, glimpse: &Glimpse, offset: usize) -> bool {
        self.with_loan(glimpse, |loan| loan.read = offset).is_some()
    }

    fn with_loan<T>(&self, glimpse: &Glimpse, work: impl FnOnce(&mut Loan) -> T) -> Option<T> {
        self.0.lock().lent.iter_mut().find(|loan| loan.number == glimpse.number).map(work)
    }
}
