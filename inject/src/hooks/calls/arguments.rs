//! Pointer arguments of the program's calls. A value of these types can only arrive through an
//! entry point, and is read only when the driver has accepted it.

/// An argument that is passed on and never read.
pub type Opaque = usize;

/// Where the driver puts a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// Something that the driver reads.
#[repr(transparent)]
pub struct In<T>(*const T);

/// The start of an array whose length is another argument.
#[repr(transparent)]
pub struct List<T>(*const T);

/// The argument that gives the length of a call's lists.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Length<N = usize>(N);

impl Length {
    /// For a function that takes one item where its twin takes a list.
    pub const ONE: Self = Self(1);
}

impl From<Length<u32>> for Length {
    fn from(length: Length<u32>) -> Self {
        Self(length.0 as usize)
    }
}

macro_rules! copyable {
    ($($name:ident),*) => {$(
        impl<T> Copy for $name<T> {}
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}

copyable!(Out, In, List);

/// Proof that the real function returned success, and so found its pointers good.
#[derive(Clone, Copy)]
pub struct Accepted(());

impl Accepted {
    pub fn check(result: u32) -> Option<Self> {
        if result == 0 { Some(Self(())) } else { None }
    }
}

impl<T: Copy> Out<T> {
    pub fn read(self, _: Accepted) -> Option<T> {
        // SAFETY: the driver has just written through this pointer, unless it is null.
        unsafe { self.0.as_ref().copied() }
    }

    /// Replaces a result that [`Out::read`] gave.
    pub fn replace(self, _: Accepted, value: T) {
        // SAFETY: the driver has just written through this pointer, unless it is null.
        if let Some(slot) = unsafe { self.0.as_mut() } {
            *slot = value;
        }
    }
}

impl<T: Copy> In<T> {
    pub fn read(self, _: Accepted) -> Option<T> {
        // SAFETY: the driver has just read through this pointer, unless it is null.
        unsafe { self.0.as_ref().copied() }
    }
}

impl Out<[u64; 2]> {
    pub fn split(self) -> (Out<u64>, Out<u64>) {
        (Out(self.0.cast()), Out(self.0.cast::<u64>().wrapping_add(1)))
    }
}

impl<T> List<T> {
    pub fn read(&self, _: Accepted, length: Length) -> &[T] {
        // SAFETY: a call has one length, and the driver has just read that many items from this pointer.
        if self.0.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, length.0) } }
    }
}

/// A C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Name(*const std::ffi::c_char);

impl Name {
    pub fn read(&self, _: Accepted) -> &[u8] {
        // SAFETY: the driver has just read this string.
        unsafe { gputrace_ffi::c_bytes(self.0) }
    }
}
