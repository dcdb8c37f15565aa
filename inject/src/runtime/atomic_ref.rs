//! A reference that can be replaced without a lock, and so also in a forked child.

use std::marker::PhantomData;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// An atomic `Option<&'static T>`.
pub struct AtomicRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> AtomicRef<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or came from a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(null_mut(), |value| from_ref(value).cast_mut()), Release);
    }

    /// The value, which is `make()` if there was none. The loser of a race leaks its own.
    #[inline]
    pub fn get_or(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| {
            let own: &'static T = leak(make());
            let _ = self.0.compare_exchange(null_mut(), from_ref(own).cast_mut(), AcqRel, Acquire);
            self.get().unwrap_or(own)
        })
    }
}

/// Keeps `value` until the process ends, as other threads may use it up to that moment.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
