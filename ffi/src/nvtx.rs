//! The interface that NVTX offers to a tool.

use crate::c_bytes;
use std::borrow::Cow;
use std::ffi::c_char;

/// The variable that names the tool's library.
pub const INJECTION_PATH: &[u8] = b"NVTX_INJECTION64_PATH";
/// What a push or a pop returns when no tool is attached.
pub const NO_TRACKING: i32 = -2;

/// `NvtxCallbackModule`
pub mod module {
    pub const CORE: u32 = 1;
    pub const CUDA: u32 = 2;
    pub const CUDART: u32 = 4;
    pub const DOMAINS: u32 = 5;
}

/// A name that the program passes to NVTX or ROCTx. Such a value can only arrive through a call.
pub trait Text {
    fn read(&self) -> Cow<'_, [u8]>;
    fn attributes(&self) -> Option<&Attributes> {
        None
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Narrow(*const c_char);

#[repr(transparent)]
pub struct Wide(*const u32);

impl Text for Narrow {
    fn read(&self) -> Cow<'_, [u8]> {
        // SAFETY: the function that it was passed to takes null or a terminated string.
        unsafe { c_bytes(self.0) }.into()
    }
}

impl Text for Wide {
    fn read(&self) -> Cow<'_, [u8]> {
        // SAFETY: as for `Narrow`. Nothing past the terminator is read.
        let units = (0..).map(|at| if self.0.is_null() { 0 } else { unsafe { *self.0.add(at) } });
        let characters =
            units.take_while(|&unit| unit != 0).map(|unit| char::from_u32(unit).unwrap_or('\u{fffd}'));
        characters.collect::<String>().into_bytes().into()
    }
}

/// A domain or a registered string, which is whatever the tool gave out for it: a [`Narrow`].
pub type Registered = Narrow;

impl Narrow {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn of(text: &'static std::ffi::CStr) -> Self {
        Self(text.as_ptr())
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }
}

/// `nvtxEventAttributes_t`
#[repr(C)]
pub struct Attributes {
    _version: u16,
    pub size: u16,
    _appearance: [u32; 3],
    payload_type: u32,
    payloads: u32,
    payload: usize,
    pub message_type: u32,
    pub message: usize,
}

/// `NVTX_PAYLOAD_TYPE_EXT`
const EXTENDED_PAYLOAD: u32 = 0xdfbd_0009;

/// The types of a schema's entries.
pub mod entry_type {
    pub const INT: u64 = 5;
    pub const UINT64: u64 = 18;
    pub const SIZE: u64 = 22;
    pub const REGISTERED_STRING: u64 = 80;
}

/// `nvtxPayloadData_t`
#[repr(C)]
pub struct Payload {
    pub schema: u64,
    pub size: usize,
    start: *const u8,
}

/// The payloads that a function was given. It can only arrive through a call.
#[repr(transparent)]
pub struct Payloads(*const Payload);

impl Payloads {
    /// `count` is the argument that came with it.
    pub fn first(&self, count: usize) -> Option<&Payload> {
        // SAFETY: the function takes null or a pointer to that many.
        if count == 0 { None } else { unsafe { self.0.as_ref() } }
    }
}

impl Payload {
    /// `None` unless they lie inside it.
    pub fn bytes_at<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        let is_inside = !self.start.is_null() && offset.checked_add(N)? <= self.size;
        // SAFETY: the program has said that it has so many bytes.
        is_inside.then(|| unsafe { self.start.add(offset).cast::<[u8; N]>().read() })
    }

    /// # Safety
    /// Its schema must have a registered string at `offset`.
    pub unsafe fn string_at(&self, offset: usize) -> Registered {
        Narrow(self.bytes_at(offset).map_or(0, usize::from_ne_bytes) as _)
    }
}

impl Attributes {
    /// Its first extended payload, and its message if that is a registered string.
    pub fn with_payload(&self) -> Option<(&Payload, Registered)> {
        let is_whole = usize::from(self.size) >= size_of::<Self>();
        if !is_whole || self.payload_type != EXTENDED_PAYLOAD || self.payloads == 0 || self.message_type != 3
        {
            return None;
        }
        // SAFETY: that type says that it points to so many payloads.
        Some((unsafe { (self.payload as *const Payload).as_ref() }?, Narrow(self.message as _)))
    }
}

/// The start of `nvtxPayloadSchemaAttr_t`. It can only arrive through a call.
#[repr(C)]
pub struct Schema {
    fields: u64,
    _name_type_flags: [usize; 3],
    entries: *const SchemaEntry,
    count: usize,
    size: usize,
    _alignment: usize,
    id: u64,
}

/// `nvtxPayloadSchemaEntry_t`
#[repr(C)]
struct SchemaEntry {
    _flags: u64,
    kind: u64,
    name: Narrow,
    _details: [usize; 2],
    offset: usize,
    _rest: [usize; 2],
}

impl Schema {
    /// The id that the program has chosen for it, and the size of its payloads.
    pub fn id_and_size(&self) -> Option<(u64, usize)> {
        const SIZE_AND_ID: u64 = 1 << 6 | 1 << 8;
        (self.fields & SIZE_AND_ID == SIZE_AND_ID).then_some((self.id, self.size))
    }

    /// Where its payloads have the entry of this [type](entry_type) and name, if the schema spells that out.
    pub fn offset_of(&self, kind: u64, name: &[u8]) -> Option<usize> {
        const ENTRIES_AND_COUNT: u64 = 3 << 4;
        if self.fields & ENTRIES_AND_COUNT != ENTRIES_AND_COUNT || self.entries.is_null() {
            return None;
        }
        // SAFETY: the mask says that both fields are set.
        let entries = unsafe { std::slice::from_raw_parts(self.entries, self.count) };
        let index = entries.iter().position(|entry| entry.kind == kind && *entry.name.read() == *name)?;
        Some(entries[index].offset).filter(|&offset| offset != 0 || index == 0)
    }
}

impl Text for Option<&Attributes> {
    fn attributes(&self) -> Option<&Attributes> {
        *self
    }

    fn read(&self) -> Cow<'_, [u8]> {
        match self.filter(|attributes| usize::from(attributes.size) >= size_of::<Attributes>()) {
            // SAFETY: these two types say that the message is a string, or a `Registered`.
            Some(&Attributes { message_type: 1 | 3, message, .. }) => unsafe { c_bytes(message as _) }.into(),
            Some(&Attributes { message_type: 2, message, .. }) => {
                Wide(message as _).read().into_owned().into()
            }
            _ => Cow::default(),
        }
    }
}

/// `NvtxExportTableCallbacks`
#[repr(C)]
pub struct Callbacks {
    size: usize,
    table_of: unsafe extern "C" fn(module: u32, table: *mut *const *mut usize, length: *mut u32) -> i32,
}

/// What one copy of NVTX gives the tool as it starts.
#[repr(transparent)]
pub struct Exports(unsafe extern "C" fn(table: u32) -> Option<&'static Callbacks>);

impl Exports {
    /// Has NVTX call `function` for the function of this module and number.
    ///
    /// # Safety
    /// `function` must have that function's signature, and stay loaded.
    pub unsafe fn attach(&self, module: u32, number: usize, function: usize) {
        let mut table = std::ptr::null();
        let mut length = 0;
        // SAFETY: NVTX gives its own tables, whose entries up to `length` point to its variables.
        unsafe {
            let callbacks = (self.0)(1).filter(|callbacks| callbacks.size >= size_of::<Callbacks>());
            if callbacks.is_some_and(|callbacks| (callbacks.table_of)(module, &mut table, &mut length) != 0)
                && number <= length as usize
                && let Some(variable) = (*table.add(number)).as_mut()
            {
                *variable = function;
            }
        }
    }
}

/// `nvtxExtModuleSegment_t`
#[repr(C)]
struct Segment {
    _id: usize,
    length: usize,
    functions: *mut usize,
}

/// The start of `nvtxExtModuleInfo_t`, which an extension of NVTX gives the tool as it starts.
#[repr(C)]
pub struct Extension {
    _version_and_size: [u16; 2],
    module: u16,
    _compatibility: u16,
    segments: usize,
    first: Option<&'static Segment>,
}

impl Extension {
    /// Like [`Exports::attach`], if this is the extension for payloads.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn attach_to_payloads(&self, number: usize, function: usize) {
        if let Some(segment) = self.first
            && self.module == 2
            && self.segments > 0
            && number < segment.length
        {
            // SAFETY: the segment has that many slots, which are there for the tool to fill.
            unsafe { *segment.functions.add(number) = function };
        }
    }
}
