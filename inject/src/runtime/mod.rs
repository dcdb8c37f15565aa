//! What every layer needs: the writer, and the guards that keep the library from disturbing its program.

mod atomic_ref;
mod cancel_guard;
pub mod death_test;
pub mod fast_path;
pub mod lock;
pub mod logger;
pub mod notices;
pub mod other_tools;
mod panic_guard;
pub mod process;
mod recent_map;
pub mod reentrancy;
pub mod sanitizers;
mod startup;
mod threads;
pub mod untraced;
mod writer;

pub use atomic_ref::{AtomicRef, leak};
pub use cancel_guard::CancelGuard;
pub use panic_guard::{PanicGuard, guarded, is_stopped, log_panics, stop_recording, unless_stopped};
pub use recent_map::RecentMap;
pub use reentrancy::ReentrancyGuard;
pub use startup::{PYTEST_VARIABLE, Startup, options};
pub use threads::spawn;
pub use writer::{Writer, forget_names, name_epoch};
