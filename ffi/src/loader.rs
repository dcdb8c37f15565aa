//! The dynamic loader: what is loaded, and what it defines.

use crate::c_bytes;
use libloading::os::unix::{Library as Handle, RTLD_LAZY, RTLD_LOCAL};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A loaded library. It is never closed, so its addresses stay valid.
pub struct Library(ManuallyDrop<Handle>);

impl Library {
    fn open(path: &Path, flags: c_int) -> Result<Self, String> {
        // SAFETY: this runs the constructors of a GPU vendor's library, which is made for that.
        let opened = unsafe { Handle::open(Some(path), RTLD_LAZY | RTLD_LOCAL | flags) };
        opened.map(|handle| Self(ManuallyDrop::new(handle))).map_err(|error| {
            std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
        })
    }

    /// Loads a vendor library, without adding its symbols to the program's.
    pub fn load(path: &Path) -> Result<Self, String> {
        Self::open(path, 0)
    }

    /// Loads the first of `names` that can be loaded.
    pub fn load_any(names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| Self::load(name.as_ref()).ok())
    }

    /// The library, if it is loaded already.
    pub fn loaded(path: &Path) -> Option<Self> {
        Self::open(path, libc::RTLD_NOLOAD).ok()
    }

    /// The program, with the libraries whose symbols are global.
    pub fn program() -> Self {
        Self(ManuallyDrop::new(Handle::this()))
    }

    pub fn address(&self, name: &str) -> Option<usize> {
        // SAFETY: the symbol is taken as a bare address.
        unsafe { self.function::<std::num::NonZeroUsize>(name) }.map(usize::from)
    }

    /// # Safety
    /// `F` must be the function's pointer type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: as the caller promises.
        unsafe { self.0.get::<Option<F>>(name.as_bytes()) }.ok().and_then(|symbol| *symbol)
    }
}

/// The address of `name` as the loaded object at `path` and its dependencies define it.
pub fn address_in(path: &Path, name: &CStr) -> Option<usize> {
    // Unlike a `Library`, this handle is closed again: the object may be the program's own plugin.
    let handle = ManuallyDrop::into_inner(Library::loaded(path)?.0);
    // SAFETY: the symbol is taken as a bare address.
    let address = unsafe { handle.get::<*mut c_void>(name.to_bytes_with_nul()) }.ok()?.into_raw();
    if address.is_null() { None } else { Some(address as usize) }
}

/// The loaded object that an address lies in.
pub struct AddressInfo {
    pub object: PathBuf,
    /// Where the object is loaded, which identifies it.
    pub base: usize,
    /// The exported symbol that starts exactly there, or nothing.
    pub symbol: Vec<u8>,
}

pub fn address_info(address: usize) -> Option<AddressInfo> {
    // SAFETY: `Dl_info` is plain data, which dladdr fills without reading from `address`. Its
    // strings belong to a loaded object, and are copied at once.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut info) == 0 {
            return None;
        }
        let is_symbol = info.dli_saddr as usize == address;
        Some(AddressInfo {
            object: OsStr::from_bytes(c_bytes(info.dli_fname)).into(),
            base: info.dli_fbase as usize,
            symbol: if is_symbol { c_bytes(info.dli_sname).into() } else { Vec::new() },
        })
    }
}

/// The paths of the loaded libraries, in load order.
pub fn loaded_objects() -> Vec<PathBuf> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry.
        let name = unsafe { c_bytes((*info).dlpi_name) };
        // SAFETY: it is the vector that is given to the loader below.
        let paths = unsafe { &mut *paths.cast::<Vec<PathBuf>>() };
        if name.contains(&b'/') {
            paths.push(OsStr::from_bytes(name).into());
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `visit` expects this vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut paths).cast()) };
    paths
}

/// Whether the file name of `path` starts with `prefix`.
pub fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
}

/// Whether two addresses lie in the same loaded object.
pub fn share_an_object(a: usize, b: usize) -> bool {
    address_info(a).map(|info| info.base) == address_info(b).map(|info| info.base)
}
