//! A mutex that cannot deadlock the program.
//!
//! A signal handler may interrupt the holder of any of our locks, and then call us again, fork, or
//! never return. So taking a lock can fail, and each caller has a way to do without it.

use rustix::thread::{Timespec, nanosleep};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// A holder that takes longer than this is not expected back.
const PATIENCE: Duration = Duration::from_secs(2);
const SPINS: u32 = 64;
const NAP: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000 };

/// The thread that will never release the locks that it holds.
static ABANDONED_BY: AtomicUsize = AtomicUsize::new(0);

/// Says that this thread will not return to the code that a signal interrupted.
pub fn abandon_held_locks() {
    ABANDONED_BY.store(this_thread(), Relaxed);
}

#[inline]
fn this_thread() -> usize {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() as usize }
}

pub struct Lock<T> {
    /// The holder, or 0.
    holder: AtomicUsize,
    /// Someone has waited for this holder in vain.
    is_stuck: AtomicBool,
    patience: Duration,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, and there is one guard at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T>(&'a Lock<T>, PhantomData<*mut T>);

impl<T: Default> Default for Lock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self::with_patience(value, PATIENCE)
    }

    /// For a lock that may rightly be held for long.
    pub const fn with_patience(value: T, patience: Duration) -> Self {
        let (holder, is_stuck) = (AtomicUsize::new(0), AtomicBool::new(false));
        Self { holder, is_stuck, patience, value: UnsafeCell::new(value) }
    }

    /// `None` if any thread holds it.
    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.holder.compare_exchange(0, this_thread(), Acquire, Relaxed).ok()?;
        Some(Guard(self, PhantomData))
    }

    /// `None` if this thread holds it, or another that is not expected back.
    #[inline]
    pub fn lock(&self) -> Option<Guard<'_, T>> {
        self.try_lock().or_else(|| self.wait())
    }

    #[cold]
    fn wait(&self) -> Option<Guard<'_, T>> {
        let start = Instant::now();
        loop {
            for _ in 0..SPINS {
                let holder = self.holder.load(Relaxed);
                if holder == 0 {
                    if let Some(guard) = self.try_lock() {
                        return Some(guard);
                    }
                } else if holder == this_thread()
                    || holder == ABANDONED_BY.load(Relaxed)
                    || self.is_stuck.load(Relaxed)
                {
                    return None;
                }
                std::hint::spin_loop();
            }
            if start.elapsed() > self.patience {
                self.is_stuck.store(true, Relaxed);
                return None;
            }
            let _ = nanosleep(&NAP);
        }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.is_stuck.store(false, Relaxed);
        self.0.holder.store(0, Release);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard is the only one.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard is the only one, and is borrowed uniquely.
        unsafe { &mut *self.0.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_take_turns() {
        let lock = Lock::with_patience(0u64, Duration::MAX);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50_000).for_each(|_| *lock.lock().unwrap() += 1));
            }
        });
        assert_eq!(*lock.lock().unwrap(), 200_000);
    }

    #[test]
    fn nobody_waits_for_good() {
        let lock = Lock::with_patience((), Duration::from_millis(1));
        let is_free_for_others =
            || std::thread::scope(|scope| scope.spawn(|| lock.lock().is_some()).join().unwrap());
        let guard = lock.lock();
        assert!(lock.lock().is_none() && !lock.is_stuck.load(Relaxed));
        assert!(!is_free_for_others() && lock.is_stuck.load(Relaxed));
        drop(guard);
        assert!(is_free_for_others() && !lock.is_stuck.load(Relaxed));
    }
}
