//! Every kind of record. docs/format.md specifies them.
//!
//! Stored traces depend on this file: add kinds, enum codes and last fields, and change nothing
//! else. A new last field must mean "not recorded" when it is 0. Raise `ring::VERSION` with any change.

use crate::columns::{Columns, Put, Row, Take, enums, records, structs};
use crate::text::TextId;
use crate::units::{
    Bytes, Correlation, DeviceId, FrameId, GpuTime, Handle, Nanos, StackId, StreamId, ThreadId, Time,
};

enums! {
    /// Where GPU times come from.
    TimerKind {
        Off = 1 "off",
        Vendor = 2 "vendor",
        Events = 3 "events",
    }
    /// What a transfer did.
    Direction {
        HostToDevice = 1 "HtoD",
        DeviceToHost = 2 "DtoH",
        DeviceToDevice = 3 "DtoD",
        HostToHost = 4 "HtoH",
        PeerToPeer = 5 "PtoP",
        Memset = 6 "memset",
    }
    /// A kind of memory.
    Space {
        Pageable = 1 "pageable",
        Pinned = 2 "pinned",
        Device = 3 "device",
        Array = 4 "array",
        Managed = 5 "managed",
        /// Device memory from a stream-ordered pool.
        Pool = 6 "pool",
        /// Device memory that is known by a handle and mapped separately.
        Physical = 7 "physical",
    }
    /// What happened to memory.
    MemoryAction {
        Allocate = 1 "alloc",
        /// Gives up one reference to `address`.
        Free = 2 "free",
        /// Takes one more reference to the physical handle `address`.
        Retain = 3 "retain",
        /// Maps the physical handle `owner` at `address`, which keeps it alive.
        Map = 4 "map",
        Unmap = 5 "unmap",
        /// The context `owner` ended, and its allocations with it.
        Reset = 6 "reset",
        /// The pool `address` now holds `bytes` of the device, in use or not.
        Reserve = 7 "reserve",
        /// The device has `bytes` free. It comes before an allocation that failed.
        Available = 8 "available",
        /// Python is shutting down, so what is freed from now on was held to the end.
        Shutdown = 9 "shutdown",
    }
    /// What PyTorch's allocator did.
    TensorAction {
        Allocate = 1 "alloc",
        Free = 2 "free",
        /// Tensors that are not followed singly have changed the totals.
        Totals = 3 "totals",
        /// It found no room for `bytes`.
        Fail = 4 "fail",
    }
    /// What holds some memory.
    HolderKind {
        /// It came straight from the driver.
        Allocation = 1 "allocation",
        /// It came from a stream-ordered pool.
        Pool = 2 "pool",
        Tensor = 3 "tensor",
        /// The tensors that are known only as a total.
        OtherTensors = 4 "other tensors",
        /// The blocks of PyTorch's cache, for as long as no tensor has been seen in them.
        Blocks = 5 "blocks",
        /// These two are totals: all the others, and that with what caches and pools keep unused.
        InUse = 6 "in use",
        Held = 7 "held",
    }
    /// Which figure of a holder a trim has restated. docs/format.md says what the fields mean for each.
    HoldingKind {
        Peak = 1 "peak",
        End = 2 "end",
        Failure = 3 "failure",
        Floor = 4 "floor",
        Allocator = 5 "allocator",
    }
    /// What a frame of a call stack is.
    FrameKind {
        Python = 1 "python",
        Native = 2 "native",
        /// A line that a compiler says the work came from.
        Compiled = 3 "compiled",
        /// A compiler's name for the work.
        Operator = 4 "operator",
        /// It stands for the outer frames, which are left out.
        Cut = 5 "cut",
    }
    /// What happened to a node of a graph.
    NodeAction {
        /// The stack made `node`.
        Create = 1 "create",
        /// `node` is a copy of the node `other`.
        Copy = 2 "copy",
        /// The executable graph `other` gets new members.
        Instantiate = 3 "instantiate",
        /// `node` is its next kernel, copy or memset.
        Member = 4 "member",
        /// Its members come again, from another graph. They keep their handles.
        Update = 5 "update",
        /// Its member `node` runs the kernel `name` from now on.
        Change = 6 "change",
        Disable = 7 "disable",
        Enable = 8 "enable",
        /// What it runs can no longer be told from its members.
        Unlisted = 9 "unlisted",
    }
    /// What a call does that gives the GPU no work, and neither waits nor allocates.
    CallKind {
        EventRecord = 1 "event record",
        /// It has a stream wait for an event, a value in memory or a semaphore.
        StreamWait = 2 "stream wait",
        /// It has a stream run a function on the host.
        HostFunction = 3 "host function",
        /// It instantiates, uploads or destroys an executable graph.
        GraphInstantiation = 4 "graph instantiation",
        GraphUpdate = 5 "graph update",
        ModuleLoad = 6 "module load",
    }
    /// What a thread does between two GPU calls.
    HostActivity {
        Running = 1 "running",
        Asleep = 2 "asleep",
        DataLoading = 3 "data loading",
        Compilation = 4 "compilation",
        GarbageCollection = 5 "garbage collection",
        /// It is in a call of a compiled JAX function, which has not launched anything yet.
        Dispatch = 6 "dispatch",
    }
    /// A function of NCCL's that moves data.
    CollectiveKind {
        AllReduce = 1 "AllReduce",
        AllGather = 2 "AllGather",
        ReduceScatter = 3 "ReduceScatter",
        Broadcast = 4 "Broadcast",
        Reduce = 5 "Reduce",
        AllToAll = 6 "AlltoAll",
        Gather = 7 "Gather",
        Scatter = 8 "Scatter",
        Send = 9 "Send",
        Recv = 10 "Recv",
    }
    /// What the GPU ran.
    ActivityKind {
        Kernel = 1 "kernel",
        Transfer = 2 "transfer",
        /// A graph replay, timed as one.
        Graph = 3 "graph",
        /// All the work of one call, whatever it was, timed from outside. Its start is on the host's clock.
        Call = 4 "call",
        /// Managed memory that the driver moved. It belongs to no call.
        Migration = 5 "migration",
        /// A copy or a part of one, whose size and direction only its call knows.
        Piece = 6 "piece",
    }
    /// What holds a GPU's clocks down.
    Throttle {
        Nothing = 1 "nothing",
        Power = 2 "its power limit",
        Heat = 3 "heat",
        Other = 4 "its hardware",
    }
    /// What an annotation does.
    AnnotationKind {
        /// It begins a range that nests in its thread's others.
        Push = 1 "push",
        Start = 2 "start",
        End = 3 "end",
        Mark = 4 "mark",
        ThreadName = 5 "thread name",
        StreamName = 6 "stream name",
    }
    /// What a process's work is for.
    ScopeKind {
        Test = 1 "test",
        /// The set-up or tear-down of a suite or a file, or with no name that of the whole program.
        SetUp = 2 "set-up",
        /// The tests are over, or between two.
        Outside = 3 "outside",
        /// This test of another process started it.
        Child = 4 "child",
        /// The same, and the test waits for it to die.
        Death = 5 "death",
    }
    /// How a test ended, the best first.
    Outcome {
        Skipped = 1 "skipped",
        Passed = 2 "passed",
        /// It ended, and how is not known.
        Ran = 3 "ran",
        NotPassed = 4 "failed or skipped",
        Failed = 5 "failed",
    }
    /// What a digest is of. docs/format.md says what its fields mean for each.
    DigestKind {
        Kernel = 1 "kernel",
        Transfer = 2 "transfer",
        Migration = 3 "migration",
        Call = 4 "call",
        Replays = 5 "replays",
        Syncs = 6 "syncs",
        BlockingCopies = 7 "blocking copies",
        Run = 8 "run",
        Process = 9 "process",
        Gauge = 10 "gauge",
        Samples = 11 "samples",
        Estimate = 12 "estimate",
        Tally = 13 "tally",
    }
    /// What a note is about.
    Topic {
        /// Something that makes figures missing or uncertain.
        Warning = 1 "warning",
        /// Something that gputrace did or noticed, with no effect on the figures.
        Info = 2 "info",
        /// A likely reason for an empty trace, shown only if the trace is empty.
        WhyEmpty = 3 "why-empty",
        /// A warning that some calls are not in the trace, and were not counted either.
        Gap = 4 "warning",
        /// A warning that some records have lost their names.
        LostNames = 5 "warning",
        /// A warning that some GPU work may not be in the trace, although the host's other calls are.
        UnseenWork = 6 "warning",
        /// A warning that some copies or memsets have no size.
        UnknownSizes = 7 "warning",
    }
}

structs! {
    /// A grid or block size. All zeros means unknown.
    Dim {
        x: u32,
        y: u32,
        z: u32,
    }
    /// What a device's multiprocessors (SMs) can hold at once. All zeros means unknown.
    Multiprocessors {
        count: u32,
        /// These are for each of them.
        threads: u32,
        blocks: u32,
        registers: u32,
        shared: u32,
        /// The shared memory that the driver takes for each block.
        reserved_shared: u32,
    }
    /// What is known of every interposed call.
    Call {
        /// The name of the driver function.
        api: TextId,
        thread: ThreadId,
        start: Time,
        duration: Nanos,
        /// The vendor's result code; 0 is success.
        result: u32,
        device: DeviceId,
        stream: StreamId,
        correlation: Correlation,
        /// The call went into a graph under capture and did not run.
        captured: bool,
        /// This record is a further part of a call that has another record.
        continued: bool,
    }
}

impl From<[u32; 3]> for Dim {
    #[inline]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl Call {
    /// Whether the call did what it asks for.
    pub fn ran(&self) -> bool {
        self.result == 0 && !self.captured
    }
}

impl CollectiveKind {
    pub const ALL: [Self; 10] = {
        use CollectiveKind::*;
        [AllReduce, AllGather, ReduceScatter, Broadcast, Reduce, AllToAll, Gather, Scatter, Send, Recv]
    };
}

impl Timing {
    /// Whether some work is timed, and some is not on purpose.
    #[inline]
    pub fn leaves_work_out(&self) -> bool {
        self.is_sampled && self.timer != TimerKind::Off
    }
}

impl Progress {
    pub fn is_behind(&self) -> bool {
        self.reached < self.submitted
    }
}

/// The result of an allocation for which there is no room, in CUDA and in HIP.
pub const OUT_OF_MEMORY: u32 = 2;

/// Smaller tensors are followed only as a total, unless all are asked for. PyTorch's pool of small ones ends here.
pub const LARGE_TENSOR: Bytes = Bytes(1 << 20);

/// What a call's result means, if its context cannot be used afterwards. CUDA and HIP share the codes.
pub fn fatal_error(result: u32) -> Option<&'static str> {
    const FATAL: [(u32, &str); 11] = [
        (214, "an uncorrectable ECC error"),
        (700, "an illegal memory access"),
        (702, "a launch that timed out"),
        (710, "a device-side assertion"),
        (714, "a hardware stack error"),
        (715, "an illegal instruction"),
        (716, "a misaligned address"),
        (717, "an invalid address space"),
        (718, "an invalid program counter"),
        (719, "a launch failure"),
        (911, "a fault in an external device"),
    ];
    FATAL.iter().find(|&&(code, _)| code == result).map(|&(_, meaning)| meaning)
}

records! {
    /// The run that the file belongs to.
    Run = 1 {
        started: Time,
        /// The same moment, since 1970.
        unix: Nanos,
        host: TextId,
        /// The arguments, separated by NUL.
        command: TextId,
        /// The file that was executed.
        exe: TextId,
        /// Where the run's rings lie, separated by `:`.
        folders: TextId,
        /// How far off the host says that its time of day is, in nanoseconds.
        clock_error: Option<u64>,
    }
    /// The launched program ended.
    RunEnd = 2 {
        ended: Time,
        code: u32,
        /// The signal that ended it, or 0.
        signal: u32,
        /// The process that was started, or 0.
        pid: u32,
    }
    /// A process made its first GPU call.
    Process = 3 {
        pid: u32,
        parent: u32,
        /// Its rank in a parallel job plus one, or 0.
        rank_plus_one: u32,
        exe: TextId,
        started: Time,
        /// How many ranks its job has, or 0.
        ranks: u32,
    }
    /// A process is gone, and all its records precede this one.
    ProcessEnd = 4 {
        /// 0 if it was found dead later.
        ended: Time,
        /// It ran its exit handlers, so it was not killed and did not call `_exit` or `exec`.
        orderly: bool,
    }
    /// A device that the process used.
    Device = 5 {
        id: DeviceId,
        name: TextId,
        /// Opaque text.
        arch: TextId,
        /// Tells which processes share a device.
        uuid: TextId,
        memory: Bytes,
        pci: TextId,
        driver: TextId,
        multiprocessors: Multiprocessors,
    }
    /// The timer that the process uses from now on.
    Timing = 6 {
        timer: TimerKind,
        /// The library behind it.
        source: TextId,
        /// It times only a sample of the work.
        is_sampled: bool,
        /// It may leave out or misname the nodes of a replay, so they are to be compared with the graph's members.
        checks_replays: bool,
    }
    /// A sentence for the report.
    Note = 7 {
        topic: Topic,
        text: TextId,
    }
    /// One moment on both clocks.
    Clock = 8 {
        host: Time,
        gpu: GpuTime,
    }
    /// What the process could not record, from its start.
    Losses = 9 {
        /// Kernels, copies and memsets that ran.
        operations: u64,
        /// Any other record but a `GpuActivity`.
        others: u64,
        activities: u64,
    }
    /// A kernel launch.
    Launch = 10 {
        call: Call,
        name: TextId,
        grid: Dim,
        block: Dim,
        /// Dynamic shared memory, in bytes.
        shared: u32,
        stack: StackId,
    }
    /// A launch of a whole graph.
    Replay = 11 {
        call: Call,
        graph: Handle,
        /// The timer's id of the graph, if it has conditional nodes. The activities of their bodies carry it.
        bodies: u32,
        /// A kernel, copy or memset runs before any of those bodies.
        starts_with_work: bool,
        /// Nothing tells where the bodies of the graph's previous replay end and those of this one begin.
        overlaps: bool,
        /// Recording was paused. It is here only to show where the bodies of the previous replay end.
        paused: bool,
        stack: StackId,
    }
    /// A copy, a memset, or the copies of a batch that go the same way.
    Transfer = 12 {
        call: Call,
        direction: Direction,
        from: Space,
        to: Space,
        bytes: Bytes,
        count: u32,
        /// It was made by a synchronous function.
        blocking: bool,
        stack: StackId,
    }
    /// An allocation, a free or a mapping.
    Memory = 13 {
        call: Call,
        action: MemoryAction,
        space: Space,
        address: Handle,
        bytes: Bytes,
        /// The context that takes the allocation with it, or the handle that is mapped.
        owner: Handle,
        /// Recording was paused, so it counts only toward peak memory.
        paused: bool,
        stack: StackId,
    }
    /// A wait for a context, a stream or an event.
    Wait = 14 {
        call: Call,
        stack: StackId,
    }
    /// Any other interposed call.
    Other = 15 {
        call: Call,
        kind: CallKind,
        stack: StackId,
    }
    /// A call that a thread was in when the segment was written, or when its process ended.
    InFlightCall = 16 {
        api: TextId,
        thread: ThreadId,
        start: Time,
        stream: StreamId,
        /// The kernel, for a launch.
        name: TextId,
        stack: StackId,
    }
    /// Work as the GPU ran it.
    GpuActivity = 17 {
        kind: ActivityKind,
        correlation: Correlation,
        /// 0 if the work was seen but not timed.
        start: GpuTime,
        duration: Nanos,
        device: DeviceId,
        /// The timer's id of the stream, which need not be the driver's.
        queue: u32,
        name: TextId,
        grid: Dim,
        block: Dim,
        shared: u32,
        direction: Direction,
        from: Space,
        to: Space,
        bytes: Bytes,
        /// The timer's own bias, which has been taken off `duration`.
        correction: Nanos,
        /// For work in the body of a conditional node, which has no correlation id, the timer's id of the graph.
        graph: u32,
        /// For a node of a graph, the timer's id of it. Ids rise in the order of the graph's members.
        node: u64,
    }
    /// A request to move managed memory. The moves themselves are GPU activities.
    Prefetch = 18 {
        call: Call,
        bytes: Bytes,
        stack: StackId,
    }
    /// The process uses managed memory.
    Managed = 19 {
        /// All its migrations so far are recorded.
        counted: bool,
    }
    /// The state of a whole GPU on the run's host.
    Sample = 20 {
        time: Time,
        pci: TextId,
        /// Percent.
        utilization: Option<u64>,
        memory_bytes: Option<u64>,
        milliwatts: Option<u64>,
        clock_mhz: Option<u64>,
        memory_clock_mhz: Option<u64>,
        celsius: Option<u64>,
        throttle: Throttle,
        /// How many processes have a context on it.
        processes: Option<u64>,
    }
    /// How far the GPU has got on a stream. Each moment is the start of a call.
    Progress = 21 {
        stream: StreamId,
        /// The latest call that it will mark.
        submitted: Time,
        /// The work of calls up to this one has finished. It is 0 until the stream has begun.
        reached: Time,
    }
    /// When the segment was written, the process was making no progress.
    Stall = 22 {
        since: Time,
        noticed: Time,
    }
    /// An NVTX or ROCTx call.
    Annotation = 23 {
        kind: AnnotationKind,
        time: Time,
        thread: ThreadId,
        /// The range, or the thread or stream that is named. It is 0 for the end of no range.
        id: u64,
        name: TextId,
        domain: TextId,
    }
    /// What the work that the process submits from now on is for.
    Scope = 24 {
        time: Time,
        kind: ScopeKind,
        name: TextId,
    }
    /// How a test ended. A later one replaces an earlier one.
    Verdict = 25 {
        /// The time of its scope.
        test: Time,
        outcome: Outcome,
    }
    /// Recording was resumed or paused. It is on until the first of these.
    Window = 26 {
        time: Time,
        is_open: bool,
    }
    /// The total of operations whose own records have been removed.
    Digest = 27 {
        kind: DigestKind,
        name: TextId,
        direction: Direction,
        count: u64,
        timed_count: u64,
        /// How many times there were, their sum, the least and the most.
        times: u64,
        total: Nanos,
        min: Nanos,
        max: Nanos,
        /// What these stand for depends on the kind.
        amounts: [u64; 3],
    }
    /// The calls that had returned by this time have all their GPU activities in the trace.
    Collected = 28 {
        time: Time,
    }
    /// One frame of call stacks. The frames of a process form a tree.
    Frame = 29 {
        id: FrameId,
        /// Its caller, which has a lower id.
        parent: FrameId,
        kind: FrameKind,
        /// For a native frame it is what tells this build of the module from others.
        function: TextId,
        /// For a native frame it is the module.
        file: TextId,
        line: u32,
        /// For a native frame, an address inside the call, as the module's file has it.
        address: u64,
    }
    /// What made some calls.
    Stack = 30 {
        id: StackId,
        /// The innermost Python frame, and the innermost of the frames below that.
        outer: FrameId,
        inner: FrameId,
        /// In PyTorch's backward pass, the mangled type of the autograd node.
        node: TextId,
        /// The stack that may have made that node, and the one that started the backward pass.
        forward: StackId,
        caller: StackId,
        /// The thread that waits for the backward pass.
        caller_thread: ThreadId,
        /// The shapes of the operator's inputs.
        shapes: TextId,
        /// The user asked for whole native stacks.
        is_full: bool,
    }
    /// What a module's file says about an address, or a generated Python file about a line.
    Symbol = 31 {
        module: TextId,
        build: TextId,
        address: u64,
        /// It counts inlined calls, from the outermost function.
        depth: u32,
        function: TextId,
        file: TextId,
        line: u32,
        /// The framework's operator that it runs.
        operator: TextId,
        /// The file is gone, or is another build.
        is_gone: bool,
    }
    /// Ties the nodes of graphs to the stacks that made them.
    GraphNode = 32 {
        time: Time,
        thread: ThreadId,
        action: NodeAction,
        node: Handle,
        other: Handle,
        /// The kernel, if it is one.
        name: TextId,
        stack: StackId,
    }
    /// What a thread was doing, while its process had made no GPU call for a while.
    HostSample = 33 {
        time: Time,
        thread: ThreadId,
        /// It stands for this long before `time`.
        duration: Nanos,
        activity: HostActivity,
        stack: StackId,
    }
    /// What the compiler gave a kernel. Kernels of one name may differ, so it has the shape of a launch too.
    KernelResources = 34 {
        name: TextId,
        block: Dim,
        /// For each thread.
        registers: u32,
        static_shared: u32,
    }
    /// A report of PyTorch's allocator for a GPU.
    Tensor = 35 {
        time: Time,
        thread: ThreadId,
        device: DeviceId,
        action: TensorAction,
        address: Handle,
        bytes: Bytes,
        /// The allocator's totals afterwards: all its tensors, and all that it has from the driver.
        in_use: Bytes,
        held: Bytes,
        stack: StackId,
    }
    /// What a holder had at some moment, in the part of a trace that a trim has removed.
    Holding = 36 {
        kind: HoldingKind,
        time: Time,
        device: DeviceId,
        space: Space,
        holder: HolderKind,
        stack: StackId,
        bytes: Bytes,
        blocks: u64,
        /// For a floor, how many calls its stretch has. For an allocator, the most bytes that it held.
        extent: u64,
    }
    /// Memory ran out, in the part of a trace that a trim has removed.
    OutOfMemory = 37 {
        time: Time,
        thread: ThreadId,
        device: DeviceId,
        space: Space,
        bytes: Bytes,
        stack: StackId,
        /// What the device had free.
        available: Option<u64>,
        /// How many times it had happened in the process, with this one.
        number: u64,
        /// The process went on with its work.
        is_overcome: bool,
    }
    /// The process has a rank in one of NCCL's communicators.
    Communicator = 38 {
        /// It is the same on all ranks, or 0 if unknown.
        id: u64,
        rank: u32,
        ranks: u32,
        device: DeviceId,
    }
    /// A call of NCCL's.
    Collective = 39 {
        time: Time,
        thread: ThreadId,
        kind: CollectiveKind,
        communicator: u64,
        /// NCCL's message size. For a gather, a scatter and their like, that is one rank's part.
        bytes: Bytes,
        /// Its place among the process's collectives on that communicator, from 1. It is 0 for Send and Recv.
        number: u32,
    }
}
