//! What a GPU call means, in terms that CUDA and HIP share.
//!
//! A vendor's module has a table that turns each function's arguments into a [`Kernel`] or a [`Request`], and
//! implements [`Vendor`]. The rest is here.

pub mod arguments;
mod call;
pub mod contexts;
pub mod copies;
mod launch;
pub mod memory;
mod place;
mod records;
mod request;
pub mod table;
pub mod timers;

pub use call::{Asked, Site};
pub use launch::Kernel;
pub use request::{Launches, Request};

use crate::interpose::Route;
use crate::latest::Latest;
use crate::session::Session;
use crate::shield::Uncancelled;
use crate::thread::Inside;
use crate::timer::{Events, Timer};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::loader::{self, Library};
use gputrace_ffi::types::Stream;
use gputrace_trace::units::StreamId;

/// One loaded copy of a vendor's library.
pub trait Vendor: Gpu + Events + Sized + 'static {
    /// What users call it.
    const NAME: &str;
    /// How its file name starts, and the names to load it by.
    const FILE: (&str, &[&str]);
    fn open(library: &Library) -> Self;
    /// The copies that have been opened.
    fn copies() -> &'static Latest<Copy<Self>>;
    /// Starts the vendor's own timer, or says why it cannot.
    fn own_timer(&'static self, session: &'static Session) -> Result<&'static dyn Timer, String>;
}

/// A copy of a library by its address, and the next one.
pub struct Copy<V: 'static>(usize, V, Latest<Copy<V>>);

/// The copy of the library that answers our questions about calls to `real`.
#[inline]
pub fn vendor_of<V: Vendor>(real: usize, route: &Route<V>) -> Option<&'static V> {
    route.library.get().or_else(|| {
        route.library.set(find(real));
        route.library.get()
    })
}

#[cold]
fn find<V: Vendor>(real: usize) -> Option<&'static V> {
    let _uncancelled = Uncancelled::new();
    let (place, (prefix, names)) = (loader::place_of(real)?, V::FILE);
    // If `real` is another tool's wrapper, the library proper is elsewhere.
    let others = names.iter().filter(|_| !loader::is_named(&place.object, prefix));
    let library = others.filter_map(|name| Library::loaded(name.as_ref())).next();
    let library = library.or_else(|| Library::loaded(&place.object))?;
    let mut link = V::copies();
    loop {
        let copy = link.get_or(|| Copy(place.base, V::open(&library), Latest::none()));
        if copy.0 == place.base {
            return Some(&copy.1);
        }
        link = &copy.2;
    }
}

/// The id that records give one of the program's streams, unless it is capturing.
pub fn stream_id<V: Vendor>(stream: Stream) -> Option<StreamId> {
    let (Copy(_, vendor, _), mut inside) = (V::copies().get()?, Inside::enter()?);
    Some(place::locate(vendor, inside.thread()?, Some(stream.explicit(false))).stream).filter(|id| id.0 != 0)
}
