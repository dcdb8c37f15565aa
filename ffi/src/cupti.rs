//! CUPTI: the activity records that time GPU work, and the callback that gives a call's correlation id.

use crate::loader::Library;
use crate::types::GraphExec;
use crate::{Failure, c_bytes, fetch, functions};
use std::ffi::{c_char, c_void};
use zerocopy::FromBytes;

pub const ERROR_NOT_INITIALIZED: u32 = 15;
pub const ERROR_MULTIPLE_SUBSCRIBERS: u32 = 39;
pub const DRIVER_DOMAIN: u32 = 1;
pub const STATE_DOMAIN: u32 = 6;
/// The id, in that domain, of the callback with which CUPTI says that it has shut itself down.
pub const FATAL_ERROR: u32 = 1;
/// The site of a callback that runs as a function returns.
pub const API_EXIT: u32 = 1;
/// Far above the highest id of a driver function.
const CALLBACK_IDS: u32 = 2048;

/// `CUpti_ActivityKind`
pub mod kind {
    pub const MEMCPY: u32 = 1;
    pub const MEMSET: u32 = 2;
    pub const KERNEL: u32 = 10;
    pub const PEER_MEMCPY: u32 = 22;
    pub const MIGRATION: u32 = 25;
    pub const GRAPH: u32 = 51;
}

/// `CUpti_CallbackData`
#[repr(C)]
pub struct CallbackData {
    pub site: u32,
    _call: [usize; 7],
    pub correlation: u32,
}

/// `CUpti_StateData`
#[repr(C)]
pub struct StateData {
    pub result: u32,
    pub message: *const c_char,
}

/// The start of `CUpti_ActivityKernel5` and of every later version.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
pub struct KernelRecord {
    _kind: [u32; 4],
    pub start: u64,
    pub end: u64,
    _completed: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    _static_shared: u32,
    pub dynamic_shared: u32,
    _local: [u32; 2],
    pub correlation: u32,
    _grid_id: u64,
    /// The address of a C string.
    pub name: usize,
    _launch: [u64; 4],
    /// Both are 0 outside a graph.
    pub node: u64,
    _shared_limit: u32,
    pub graph: u32,
}

/// The start of every version of `CUpti_ActivityMemcpy` and `CUpti_ActivityMemset`. `kinds` holds
/// a copy's kind and its two kinds of memory; `memset_space` is set only in a memset.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
pub struct TransferRecord {
    _kind: u32,
    pub kinds: [u8; 4],
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    pub correlation: u32,
    _flags: u16,
    pub memset_space: u16,
    _reserved: [u32; 3],
    /// It is 0 outside a graph.
    pub node: u64,
}

/// Where `CUpti_ActivityMemcpyPtoP`, which otherwise starts like a copy, has its correlation id and its node.
pub const PEER_CORRELATION_AT: usize = 60;
pub const PEER_NODE_AT: usize = 72;

/// The start of every version of `CUpti_ActivityGraphTrace`.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
pub struct GraphRecord {
    _kind: u32,
    pub correlation: u32,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    _graph: [u32; 2],
    pub stream: u32,
}

/// The start of `CUpti_ActivityUnifiedMemoryCounter2` and of every later version.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
pub struct MigrationRecord {
    _kind: u32,
    /// One of [`migration`].
    pub counter: u32,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    _address: u64,
    /// Each is a device, unless that end is the host.
    pub from: u32,
    pub to: u32,
}

/// `CUpti_ActivityUnifiedMemoryCounterKind`
pub mod migration {
    pub const TO_DEVICE: u32 = 1;
    pub const TO_HOST: u32 = 2;
    pub const BETWEEN_DEVICES: u32 = 8;
}

/// One record of a buffer.
pub enum Activity<'a> {
    /// With the kernel's mangled name.
    Kernel(KernelRecord, &'a [u8]),
    Copy(TransferRecord),
    Memset(TransferRecord),
    Graph(GraphRecord),
    Migration(MigrationRecord),
}

/// The domain decides what `data` points to.
pub type Callback = unsafe extern "C" fn(user: usize, domain: u32, id: u32, data: *const c_void);
pub type RequestBuffer = extern "C" fn(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize);
pub type ReturnBuffer =
    unsafe extern "C" fn(context: usize, stream: u32, buffer: *mut u8, size: usize, used: usize);

/// A subscription to CUPTI's callbacks. A process can have only one.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Subscriber(usize);

functions!(Functions {
    fn cuptiGetVersion(version: *mut u32);
    fn cuptiGetGraphExecId(graph: GraphExec, id: *mut u32);
    fn cuptiGetTimestamp(time: *mut u64);
    fn cuptiSubscribe(subscriber: *mut Subscriber, callback: Callback, user: usize);
    fn cuptiUnsubscribe(subscriber: Subscriber);
    fn cuptiGetCallbackName(domain: u32, id: u32, name: *mut *const c_char);
    fn cuptiEnableCallback(enable: u32, subscriber: Subscriber, domain: u32, id: u32);
    fn cuptiActivityRegisterCallbacks(request: RequestBuffer, complete: ReturnBuffer);
    fn cuptiActivityEnable(kind: u32);
    fn cuptiActivityDisable(kind: u32);
    fn cuptiActivityFlushAll(forced: u32);
    fn cuptiActivityGetNextRecord(buffer: *const u8, used: usize, record: *mut *const u8);
    fn cuptiActivityGetNumDroppedRecords(context: *const c_void, stream: u32, dropped: *mut u64);
    fn cuptiActivityConfigureUnifiedMemoryCounter(counters: *const [u32; 4], count: u32);
    fn cuptiFinalize();
});

/// One loaded copy of libcupti.
pub struct Cupti(Functions);

impl Cupti {
    pub fn new(library: &Library) -> Self {
        Self(Functions::load(library))
    }

    /// An address inside this copy.
    pub fn address(&self) -> usize {
        self.0.cuptiActivityEnable.map_or(0, |function| function as usize)
    }

    /// The version of its interface: a small number up to CUDA 12, and from then on one such as 130001.
    pub fn version(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.0.cuptiGetVersion(out) }).ok()
    }

    /// The id that activity records give this graph. Needs CUDA 12.3.
    pub fn graph_id(&self, graph: GraphExec) -> Option<u32> {
        // SAFETY: the graph is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.0.cuptiGetGraphExecId(graph, out) }).ok()
    }

    /// Now, on the clock of the activity records.
    pub fn now(&self) -> Result<u64, Failure> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.0.cuptiGetTimestamp(out) })
    }

    pub fn subscribe(&self, callback: Callback) -> Result<Subscriber, Failure> {
        // SAFETY: the pointer is to a live value, and the callback has CUPTI's signature.
        fetch(|out| unsafe { self.0.cuptiSubscribe(out, callback, 0) })
    }

    pub fn unsubscribe(&self, subscriber: Subscriber) {
        // SAFETY: the handle came from `subscribe`.
        let _ = unsafe { self.0.cuptiUnsubscribe(subscriber) };
    }

    /// The ids of the driver functions whose names `wanted` accepts.
    pub fn functions(&self, wanted: impl Fn(&[u8]) -> bool) -> Vec<u32> {
        // SAFETY: CUPTI checks the id, and its names are static.
        let name = |id| unsafe {
            fetch(|out| self.0.cuptiGetCallbackName(DRIVER_DOMAIN, id, out)).map(|name| c_bytes(name))
        };
        (1..CALLBACK_IDS).filter(|&id| name(id).is_ok_and(&wanted)).collect()
    }

    /// Has the callback run for these functions, or no longer.
    pub fn watch(&self, subscriber: Subscriber, functions: &[u32], is_on: bool) -> Result<(), Failure> {
        // SAFETY: CUPTI checks the id, and the handle came from `subscribe`.
        let outcomes = functions
            .iter()
            .map(|&id| unsafe { self.0.cuptiEnableCallback(is_on.into(), subscriber, DRIVER_DOMAIN, id) });
        outcomes.fold(Err(Failure::Missing("callbacks for the driver")), Result::or)
    }

    /// Has the callback run on a fatal error. Versions before CUDA 12.3 cannot, and report none.
    pub fn watch_fatal_errors(&self, subscriber: Subscriber) {
        // SAFETY: CUPTI checks the domain, and the handle came from `subscribe`.
        let _ = unsafe { self.0.cuptiEnableCallback(1, subscriber, STATE_DOMAIN, FATAL_ERROR) };
    }

    /// # Safety
    /// `request` must give writable memory, aligned to 8, that is left alone until `complete` gets it.
    pub unsafe fn use_buffers(&self, request: RequestBuffer, complete: ReturnBuffer) -> Result<(), Failure> {
        // SAFETY: as the caller promises.
        unsafe { self.0.cuptiActivityRegisterCallbacks(request, complete) }
    }

    pub fn enable(&self, kind: u32) -> Result<(), Failure> {
        // SAFETY: it takes no pointer, and rejects an unknown kind.
        unsafe { self.0.cuptiActivityEnable(kind) }
    }

    /// Asks for a record of each migration of managed memory, on every device.
    pub fn enable_migrations(&self) -> Result<(), Failure> {
        const ALL_DEVICES: u32 = 2;
        let counters = [migration::TO_DEVICE, migration::TO_HOST, migration::BETWEEN_DEVICES];
        // Each is a `CUpti_ActivityUnifiedMemoryCounterConfig`: scope, kind, device, and whether it is on.
        let counters = counters.map(|counter| [ALL_DEVICES, counter, 0, 1]);
        // SAFETY: the pointer is to that many live values of the right layout.
        unsafe {
            self.0.cuptiActivityConfigureUnifiedMemoryCounter(counters.as_ptr(), counters.len() as u32)
        }?;
        self.enable(kind::MIGRATION)
    }

    pub fn disable(&self, kind: u32) {
        // SAFETY: it takes no pointer, and rejects an unknown kind.
        let _ = unsafe { self.0.cuptiActivityDisable(kind) };
    }

    /// Delivers the buffers whose work has all finished, or with `forced` every buffer. It does
    /// not wait for the GPU.
    pub fn flush(&self, forced: bool) -> Result<(), Failure> {
        // SAFETY: it takes no pointer.
        unsafe { self.0.cuptiActivityFlushAll(forced.into()) }
    }

    /// How many records CUPTI has lost since it was last asked.
    pub fn take_dropped(&self) -> u64 {
        // SAFETY: a null context means the global queue, and the other pointer is to a live value.
        fetch(|out| unsafe { self.0.cuptiActivityGetNumDroppedRecords(std::ptr::null(), 0, out) })
            .unwrap_or(0)
    }

    /// Detaches this copy from the driver. While other threads use the driver, that is safe only in
    /// a callback at [`API_EXIT`].
    pub fn finalize(&self) {
        // SAFETY: it takes no pointer.
        let _ = unsafe { self.0.cuptiFinalize() };
    }

    /// Where the records in `buffer` start. They end at its end, or at a record of kind 0.
    ///
    /// # Safety
    /// `buffer` must be aligned to 8, and hold only what CUPTI wrote and zeros.
    pub unsafe fn offsets<'a>(&'a self, buffer: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let mut at = std::ptr::null();
        std::iter::from_fn(move || {
            // SAFETY: the buffer is CUPTI's own work, and `at` is null or the record that it gave last.
            unsafe { self.0.cuptiActivityGetNextRecord(buffer.as_ptr(), buffer.len(), &mut at) }.ok()?;
            Some((at as usize).wrapping_sub(buffer.as_ptr() as usize)).filter(|&offset| offset < buffer.len())
        })
    }
}

/// The record, unless it is of none of the kinds above or is too short.
///
/// # Safety
/// `record` must start with a record that CUPTI wrote.
pub unsafe fn parse_record(record: &[u8]) -> Option<Activity<'_>> {
    fn read<T: FromBytes>(bytes: &[u8]) -> Option<T> {
        Some(T::read_from_prefix(bytes).ok()?.0)
    }
    Some(match read(record)? {
        kind::KERNEL => {
            let kernel: KernelRecord = read(record)?;
            // SAFETY: CUPTI keeps a kernel's name for at least as long as the buffer is with us.
            Activity::Kernel(kernel, unsafe { c_bytes(kernel.name as *const c_char) })
        }
        kind::MEMCPY => Activity::Copy(read(record)?),
        kind::PEER_MEMCPY => {
            let correlation = read(record.get(PEER_CORRELATION_AT..)?)?;
            let node = read(record.get(PEER_NODE_AT..)?)?;
            Activity::Copy(TransferRecord { correlation, node, ..read(record)? })
        }
        kind::MEMSET => Activity::Memset(read(record)?),
        kind::GRAPH => Activity::Graph(read(record)?),
        kind::MIGRATION => Activity::Migration(read(record)?),
        _ => return None,
    })
}
