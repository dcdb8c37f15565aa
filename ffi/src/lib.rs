//! The C interfaces that gputrace calls. Vendor libraries are loaded at run time, and any of their
//! functions may be missing. Nothing here decides anything.
#![allow(unsafe_code)]

pub mod cpython;
pub mod cuda;
pub mod cupti;
pub mod gpu;
pub mod hip;
pub mod imports;
pub mod loader;
pub mod memory;
pub mod modules;
pub mod nvtx;
pub mod posix;
#[cfg(feature = "telemetry")]
pub mod telemetry;
pub mod torch;
pub mod types;

/// Why a vendor function gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Missing(&'static str),
    Code(&'static str, u32),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Missing(function) => write!(f, "it has no {function}"),
            Self::Code(function, code) => write!(f, "{function} returned error {code}"),
        }
    }
}

/// Declares a table of optional C functions that return 0 for success, each with an unsafe method.
macro_rules! functions {
    ($public:vis $table:ident { $(fn $name:ident($($argument:ident: $type:ty),*);)* }) => {
        #[allow(non_snake_case)]
        $public struct $table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            pub(crate) fn load(library: &$crate::loader::Library) -> Self {
                // SAFETY: each signature is the one that the vendor's header gives for the name.
                unsafe { Self { $($name: library.function(concat!(stringify!($name), "\0")),)* } }
            }

            $(/// # Safety
            /// The arguments must be what the vendor's function requires.
            #[inline]
            $public unsafe fn $name(&self, $($argument: $type),*) -> Result<(), $crate::Failure> {
                let function = self.$name.ok_or($crate::Failure::Missing(stringify!($name)))?;
                // SAFETY: the caller vouches for the arguments.
                match unsafe { function($($argument),*) } {
                    0 => Ok(()),
                    code => Err($crate::Failure::Code(stringify!($name), code)),
                }
            })*
        }
    };
}
use functions;

/// The value that `call` writes through its pointer.
#[inline]
pub fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Result<(), Failure>) -> Result<T, Failure> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// A C string that may be null.
///
/// # Safety
/// A non-null `text` must be terminated, and live for `'a`.
pub unsafe fn c_bytes<'a>(text: *const std::ffi::c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if text.is_null() { &[] } else { unsafe { std::ffi::CStr::from_ptr(text) }.to_bytes() }
}
