//! Reads the program's memory through pointers that may be garbage.

use foldhash::HashSet;
use zerocopy::FromBytes;

/// No system has smaller pages.
const PAGE: usize = 4096;
/// How many pages are remembered.
const MAX_PAGES: usize = 1 << 14;
const RECENT: usize = 256;

/// Bytes that have been found readable.
pub trait Fields {
    /// The value at `offset`, or zeros if that is outside.
    fn get<T: FromBytes>(&self, offset: usize) -> T;
}

/// A way to read memory that never faults.
pub trait Memory {
    type Block: Fields;

    fn block(&mut self, start: usize, length: usize) -> Option<Self::Block>;

    #[inline(always)]
    fn read<T: FromBytes>(&mut self, address: usize) -> Option<T> {
        Some(self.block(address, size_of::<T>())?.get(0))
    }

    fn bytes(&mut self, start: usize, length: usize) -> Option<Vec<u8>> {
        let block = self.block(start, length)?;
        Some((0..length).map(|offset| block.get(offset)).collect())
    }
}

/// Has the kernel copy each block, so it suits memory that another thread may free at any moment.
pub struct CopiedMemory;

pub struct Copied(Vec<u8>);

impl Fields for Copied {
    fn get<T: FromBytes>(&self, offset: usize) -> T {
        let bytes = self.0.get(offset..).unwrap_or_default();
        T::read_from_prefix(bytes).map_or_else(|_| T::new_zeroed(), |(value, _)| value)
    }
}

impl Memory for CopiedMemory {
    type Block = Copied;

    fn block(&mut self, start: usize, length: usize) -> Option<Copied> {
        let mut bytes = vec![0; length];
        let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let from = libc::iovec { iov_base: std::ptr::without_provenance_mut(start), iov_len: length };
        // SAFETY: `to` is the vector, and the kernel checks `from`.
        let copied = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
        if copied == length.cast_signed() { Some(Copied(bytes)) } else { None }
    }
}

/// Asks the kernel about each page once. So a garbage pointer is caught, unless it leads into a page that
/// held a true one before and has since been unmapped.
pub struct CheckedMemory {
    /// For each low byte of a page's number, the rest of a readable one's plus one. It spares a look-up
    /// in the set, which the program will have pushed out of the cache.
    recent: [u32; RECENT],
    readable: HashSet<usize>,
}

impl Default for CheckedMemory {
    fn default() -> Self {
        Self { recent: [0; RECENT], readable: HashSet::default() }
    }
}

/// Bytes whose pages can be read.
#[derive(Clone, Copy)]
pub struct Block {
    start: usize,
    length: usize,
}

impl Fields for Block {
    #[inline(always)]
    fn get<T: FromBytes>(&self, offset: usize) -> T {
        if offset + size_of::<T>() > self.length {
            return T::new_zeroed();
        }
        // SAFETY: the bytes can be read, and any bytes are a `T`.
        unsafe { ((self.start + offset) as *const T).read_unaligned() }
    }
}

impl Memory for CheckedMemory {
    type Block = Block;

    #[inline(always)]
    fn block(&mut self, start: usize, length: usize) -> Option<Block> {
        let last = start.checked_add(length.max(1) - 1)? / PAGE;
        let mut page = start / PAGE;
        while page <= last {
            if self.recent[page % RECENT] as usize != page / RECENT + 1 {
                self.look_up(page)?;
            }
            page += 1;
        }
        Some(Block { start, length })
    }
}

impl CheckedMemory {
    /// A C string of fewer than `limit` bytes.
    pub fn c_string(&mut self, start: usize, limit: usize) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            match self.read(start.checked_add(text.len())?)? {
                0 => return Some(text),
                byte => text.push(byte),
            }
        }
        None
    }

    #[inline(never)]
    fn look_up(&mut self, page: usize) -> Option<()> {
        if !self.readable.contains(&page) {
            self.check(page)?;
        }
        self.recent[page % RECENT] = u32::try_from(page / RECENT + 1).unwrap_or(0);
        Some(())
    }

    /// The kernel reads a signal mask before it rejects the operation. Unlike `process_vm_readv`, no
    /// sandbox forbids that call.
    #[cold]
    fn check(&mut self, page: usize) -> Option<()> {
        // SAFETY: with an invalid operation the call changes nothing.
        let status = unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, page * PAGE, 0usize, 8usize) };
        if page == 0 || status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EINVAL) {
            return None;
        }
        if self.readable.len() >= MAX_PAGES {
            self.readable.clear();
        }
        self.readable.insert(page);
        Some(())
    }
}
