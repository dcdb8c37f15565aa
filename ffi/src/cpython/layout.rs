//! Where each CPython keeps what a stack is read from. x86-64 and aarch64 have the same offsets.

/// How a frame says where it is, which also decides the format of the line table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// 3.9: a 32-bit count of bytes.
    Bytes,
    /// 3.10: a 32-bit count of instructions.
    Instructions,
    /// Later: a pointer into the bytecode.
    Pointer,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub position: Position,
    /// In a thread's state, the current frame. With `in_c_frame`, the `_PyCFrame` that has it there.
    pub thread_frame: usize,
    pub in_c_frame: Option<usize>,
    /// In an interpreter's state, `gc.collecting`.
    pub is_collecting: usize,

    pub previous: usize,
    pub code: usize,
    pub instruction: usize,
    pub owner: Option<usize>,

    /// In a code object. The name is the qualified one where there is one.
    pub file: usize,
    pub name: usize,
    pub first_line: usize,
    pub line_table: usize,
    pub bytecode: usize,
    pub first_traceable: usize,
    pub version: Option<usize>,
    /// `co_tlbc`, and the frame's index into it, where each thread has its own copy of the bytecode.
    pub thread_bytecode: Option<(usize, usize)>,

    /// The size of `PyObject`, which ends with the type.
    pub header: usize,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`.
    pub ascii_text: usize,
    pub compact_text: usize,
    /// The lowest bit of a string's kind. Three bits higher are `compact` and `ascii`.
    pub kind_shift: u32,
}

/// In a thread's state, its interpreter's.
pub const THREAD_INTERPRETER: usize = 16;
/// No field above lies beyond these.
pub const FRAME_BYTES: usize = 108;
pub const CODE_BYTES: usize = 232;

const V9: Layout = Layout {
    position: Position::Bytes,
    thread_frame: 24,
    in_c_frame: None,
    is_collecting: 816,
    previous: 24,
    code: 32,
    instruction: 104,
    owner: None,
    file: 104,
    name: 112,
    first_line: 40,
    line_table: 120,
    bytecode: 0,
    first_traceable: 0,
    version: None,
    thread_bytecode: None,
    header: 16,
    ascii_text: 48,
    compact_text: 72,
    kind_shift: 2,
};
const V10: Layout = Layout { position: Position::Instructions, instruction: 96, ..V9 };
const V11: Layout = Layout {
    position: Position::Pointer,
    thread_frame: 56,
    in_c_frame: Some(8),
    is_collecting: 848,
    previous: 48,
    instruction: 56,
    owner: Some(69),
    file: 112,
    name: 128,
    first_line: 72,
    line_table: 136,
    bytecode: 184,
    first_traceable: 168,
    ..V9
};
const V12: Layout = Layout {
    in_c_frame: Some(0),
    is_collecting: 312,
    previous: 8,
    code: 0,
    owner: Some(70),
    first_line: 68,
    bytecode: 192,
    first_traceable: 176,
    version: Some(92),
    ascii_text: 40,
    compact_text: 56,
    ..V11
};
const V13: Layout = Layout {
    thread_frame: 72,
    in_c_frame: None,
    is_collecting: 7600,
    bytecode: 200,
    first_traceable: 184,
    ..V12
};
const V14: Layout = Layout { owner: Some(74), bytecode: 208, first_traceable: 192, ..V13 };

impl Layout {
    pub fn of(minor: u32, is_free_threaded: bool) -> Option<Self> {
        Some(match (minor, is_free_threaded) {
            (9, false) => V9,
            (10, false) => V10,
            (11, false) => V11,
            (12, false) => V12,
            (13, false) => V13,
            (14, false) => V14,
            (13, true) => V13.free_threaded(),
            (14, true) => Self {
                owner: Some(78),
                bytecode: 232,
                thread_bytecode: Some((224, 72)),
                kind_shift: 8,
                ..V14.free_threaded()
            },
            _ => return None,
        })
    }

    /// Every object's header is longer there.
    fn free_threaded(mut self) -> Self {
        let Self { file, name, first_line, line_table, bytecode, first_traceable, .. } = &mut self;
        for offset in [file, name, first_line, line_table, bytecode, first_traceable] {
            *offset += 16;
        }
        let Self { header, ascii_text, compact_text, version, .. } = &mut self;
        for offset in [header, ascii_text, compact_text].into_iter().chain(version) {
            *offset += 16;
        }
        self
    }

    /// How much of a frame is read.
    #[inline]
    pub fn frame_bytes(&self) -> usize {
        if self.position == Position::Pointer { 80 } else { FRAME_BYTES }
    }
}
