//! PyTorch's private interfaces: which autograd node is being made or run, and an operator's shapes.
//!
//! The offsets were read from the headers of every release in [`KNOWN`].

pub mod allocator;

use crate::loader::Library;
use crate::memory::{CheckedMemory, Memory};
use std::path::Path;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::atomic::{AtomicU32, AtomicU64};

pub const LIBRARY: &str = "libtorch_cpu.so";
/// The minor versions of PyTorch 2.
const KNOWN: std::ops::RangeInclusive<u32> = 1..=16;

#[derive(Clone, Copy)]
pub struct Torch {
    next_sequence_number: extern "C" fn() -> u64,
    this_thread: extern "C" fn() -> u64,
    current_node: usize,
    pub shapes: Option<Shapes>,
}

/// The autograd node that a thread is running.
#[derive(Clone, Copy)]
pub struct Node {
    pub sequence_number: u64,
    /// PyTorch's number for the thread that made it.
    pub thread: u64,
    /// It stands for its type.
    pub vtable: usize,
}

impl Node {
    /// The mangled name of its type.
    pub fn type_name(self, memory: &mut CheckedMemory) -> Option<Vec<u8>> {
        let type_info: usize = memory.read(self.vtable.wrapping_sub(8))?;
        let name = memory.read(type_info.wrapping_add(8))?;
        memory.c_string(name, 1024)
    }
}

/// A wheel has it in `version.py`, and libtorch in `build-version`.
fn version(library: &Path) -> Option<String> {
    let root = library.parent()?.parent()?;
    let text = std::fs::read_to_string(root.join("version.py"))
        .or_else(|_| std::fs::read_to_string(root.join("build-version")))
        .ok()?;
    let line = text.lines().find(|line| line.starts_with("__version__")).or(text.lines().next())?;
    Some(line.rsplit(' ').next()?.trim_matches(['\'', '"']).into())
}

/// The version of the PyTorch that `library` belongs to. It is an error unless it is one of [`KNOWN`].
fn known_version(library: &Path) -> Result<String, String> {
    let version = version(library).unwrap_or_else(|| "of unknown version".into());
    let minor = version.strip_prefix("2.").and_then(|rest| rest.split('.').next()?.parse().ok());
    if minor.is_some_and(|minor| KNOWN.contains(&minor)) { Ok(version) } else { Err(version) }
}

impl Torch {
    /// For the loaded [`LIBRARY`] at `path`. The error is the version, if that is not known.
    pub fn at(path: &Path) -> Result<Self, String> {
        let version = known_version(path)?;
        let found = || {
            let library = Library::loaded(path)?;
            // SAFETY: the mangled names vouch for the parameters, and the version for the results.
            unsafe {
                Some(Self {
                    next_sequence_number: library.function("_ZN2at15sequence_number4peekEv")?,
                    this_thread: library.function("_ZN2at14RecordFunction15currentThreadIdEv")?,
                    current_node: library.address("_ZN5torch8autograd16get_current_nodeEv")?,
                    shapes: Shapes::new(&library),
                })
            }
        };
        found().ok_or(version)
    }

    /// That of the latest node that this thread has made.
    #[inline]
    pub fn last_sequence_number(&self) -> Option<u64> {
        (self.next_sequence_number)().checked_sub(1)
    }

    /// As in [`Node::thread`].
    pub fn this_thread(&self) -> u64 {
        (self.this_thread)()
    }

    /// `None` outside the backward pass.
    #[inline]
    pub fn current_node(&self) -> Option<Node> {
        let mut pointer = [0usize; 2];
        // SAFETY: the result is a `shared_ptr` of two words, or from 2.13 an `intrusive_ptr` of one. The engine
        // holds two more references while the node runs, so ours is given back by counting down.
        unsafe {
            call_for_object(self.current_node, pointer.as_mut_ptr(), 0, 0);
            let fields = match pointer {
                [0, _] => return None,
                [node, 0] => {
                    AtomicU64::from_ptr((node + 8) as _).fetch_sub(1, AcqRel);
                    (node + 16) as *const u64
                }
                [node, counts] => {
                    AtomicU32::from_ptr((counts + 8) as _).fetch_sub(1, AcqRel);
                    (node + 24) as *const u64
                }
            };
            Some(Node {
                sequence_number: *fields,
                thread: *fields.add(3),
                vtable: *(pointer[0] as *const usize),
            })
        }
    }
}

/// Calls a C++ function that returns an object with a destructor, which it builds at `result`.
#[inline(always)]
unsafe fn call_for_object(function: usize, result: *mut usize, first: usize, second: usize) {
    // SAFETY: the caller vouches for the function, and this is where the ABI passes the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(*mut usize, usize, usize)>(function)(
            result, first, second,
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("blr {}", in(reg) function, in("x8") result, in("x0") first, in("x1") second, clobber_abi("C"));
    }
}

/// An `at::RecordFunction`. It can only arrive through a callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Operator(usize);

/// It is given the place for an empty `unique_ptr`, which it must fill and return.
pub type OnStart = extern "C-unwind" fn(&mut std::mem::MaybeUninit<usize>, Operator) -> &mut usize;
pub type OnEnd = extern "C" fn(Operator, usize);

/// `at::RecordFunctionCallback`
#[repr(C)]
struct Callbacks {
    start: OnStart,
    end: OnEnd,
    probability: f64,
    /// The first is that of operators.
    scopes: [bool; 10],
    needs_inputs_outputs_ids: [bool; 3],
}

#[derive(Clone, Copy)]
pub struct Shapes {
    add_callbacks: extern "C" fn(Callbacks) -> u64,
    input_sizes: usize,
    delete: unsafe extern "C" fn(usize),
}

impl Shapes {
    /// [`OnStart`] fits only the ABI of x86-64.
    unsafe fn new(library: &Library) -> Option<Self> {
        if !cfg!(target_arch = "x86_64") {
            return None;
        }
        // SAFETY: as in `Torch::at`.
        unsafe {
            Some(Self {
                add_callbacks: library.function("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")?,
                input_sizes: library
                    .address("_ZN5torch8profiler4impl10inputSizesERKN2at14RecordFunctionEb")?,
                // An allocator that replaces it is in the global scope.
                delete: Library::program().function("_ZdlPv").or_else(|| library.function("_ZdlPv"))?,
            })
        }
    }

    /// Has PyTorch call these around every operator from now on.
    pub fn watch(&self, start: OnStart, end: OnEnd) {
        let scopes = std::array::from_fn(|scope| scope == 0);
        (self.add_callbacks)(Callbacks {
            start,
            end,
            probability: 1.0,
            scopes,
            needs_inputs_outputs_ids: [true, false, false],
        });
    }

    /// The shape of each input. It may throw a C++ exception, which PyTorch catches around a callback.
    pub fn of(&self, operator: Operator) -> Vec<Vec<i64>> {
        /// Copies the items of a `std::vector`, and frees it.
        unsafe fn take<T: Copy>(shapes: &Shapes, [start, end, _]: [usize; 3]) -> Vec<T> {
            if start == 0 {
                return Vec::new();
            }
            // SAFETY: the caller owns the vector.
            unsafe {
                let items =
                    std::slice::from_raw_parts(start as *const T, (end - start) / size_of::<T>()).to_vec();
                (shapes.delete)(start);
                items
            }
        }
        let mut vector = [0; 3];
        // SAFETY: the result is a vector of vectors of `int64_t`, and each is taken once.
        unsafe {
            call_for_object(self.input_sizes, vector.as_mut_ptr(), operator.0, 0);
            take::<[usize; 3]>(self, vector).into_iter().map(|shape| take(self, shape)).collect()
        }
    }
}
