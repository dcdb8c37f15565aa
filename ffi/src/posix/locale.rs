//! Asks the C library about locales without changing this process's own.

use crate::c_bytes;
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;

/// The character set of locale `name`, or `None` if it is not installed. The empty name means the
/// locale that the environment selects, all of whose categories must be installed.
pub fn charset(name: &OsStr) -> Option<Vec<u8>> {
    let name = CString::new(name.as_bytes()).ok()?;
    // SAFETY: the name is terminated; the locale is checked, and freed only after its string is copied.
    unsafe {
        let locale = libc::newlocale(libc::LC_ALL_MASK, name.as_ptr(), std::ptr::null_mut());
        if locale.is_null() {
            return None;
        }
        let charset = c_bytes(libc::nl_langinfo_l(libc::CODESET, locale)).to_vec();
        libc::freelocale(locale);
        Some(charset)
    }
}
