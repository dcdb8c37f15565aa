//! The tool side of NVTX. Every copy of NVTX in the process attaches by itself, on its first call.

use super::calls;
use crate::context::source::xla;
use crate::context::{nccl, ranges, registered};
use crate::runtime::{AtomicRef, Startup, sanitizers, unless_stopped};
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::loader;
use gputrace_ffi::nvtx::{
    Attributes, Exports, Extension, NO_TRACKING, Narrow, Payloads, Registered, Schema, Text, Wide, module,
};
use gputrace_ffi::types::Stream;
use gputrace_trace::record::AnnotationKind;
use std::ffi::{CStr, CString};
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStringExt;

type Ex = Option<&'static Attributes>;

/// The path under which NVTX is to load this library, if it should.
pub fn injection_path() -> Option<&'static CStr> {
    static PATH: AtomicRef<Option<CString>> = AtomicRef::none();
    let find = || {
        if !Startup::get().wants_ranges() {
            return None;
        }
        sanitizers::restore_our_name();
        let library = loader::address_info(injection_path as *const () as usize)?.object;
        CString::new(library.into_os_string().into_vec()).ok()
    };
    unless_stopped(|| PATH.get_or(find).as_deref())?
}

/// Which stack a domain has. It goes by the name, so that all copies of NVTX share a domain.
fn stack_of(domain: &[u8]) -> u64 {
    if domain.is_empty() { 0 } else { foldhash::fast::FixedState::default().hash_one(domain) }
}

extern "C" fn register<T: Text>(name: T) -> Registered {
    unless_stopped(|| Narrow::of(registered::register(&name.read()))).unwrap_or(Narrow::NULL)
}

extern "C" fn register_in<T: Text>(_: Registered, name: T) -> Registered {
    register(name)
}

extern "C" fn mark_in<T: Text>(domain: Registered, name: T) {
    unless_stopped(|| ranges::post(AnnotationKind::Mark, 0, &domain.read(), &name.read()));
}

extern "C" fn start_in<T: Text>(domain: Registered, name: T) -> u64 {
    unless_stopped(|| ranges::start(&domain.read(), &name.read())).unwrap_or(0)
}

extern "C" fn end_in(_: Registered, id: u64) {
    unless_stopped(|| ranges::end(id));
}

extern "C" fn push_in<T: Text>(domain: Registered, name: T) -> i32 {
    unless_stopped(|| {
        let domain = domain.read();
        ranges::push(stack_of(&domain), &domain, &name.read());
        if *domain == *xla::DOMAIN {
            xla::push(name.attributes());
        } else if *domain == *nccl::DOMAIN
            && let Some((payload, function)) = name.attributes().and_then(Attributes::with_payload)
        {
            nccl::follow(&function.read(), payload);
        }
    });
    NO_TRACKING
}

extern "C" fn pop_in(domain: Registered) -> i32 {
    unless_stopped(|| {
        let domain = domain.read();
        ranges::pop(stack_of(&domain));
        if *domain == *xla::DOMAIN {
            xla::pop();
        }
    });
    NO_TRACKING
}

extern "C" fn mark<T: Text>(name: T) {
    mark_in(Narrow::NULL, name);
}

extern "C" fn start<T: Text>(name: T) -> u64 {
    start_in(Narrow::NULL, name)
}

extern "C" fn end(id: u64) {
    end_in(Narrow::NULL, id);
}

extern "C" fn push<T: Text>(name: T) -> i32 {
    push_in(Narrow::NULL, name)
}

extern "C" fn pop() -> i32 {
    pop_in(Narrow::NULL)
}

extern "C" fn name_thread<T: Text>(thread: u32, name: T) {
    unless_stopped(|| ranges::post(AnnotationKind::ThreadName, thread.into(), b"", &name.read()));
}

extern "C" fn name_stream<T: Text>(stream: Stream, name: T) {
    calls::name_stream::<Driver>(stream, &name.read());
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(nvtx: Exports) -> i32 {
    macro_rules! attach {
        ($($module:ident: $($number:literal $function:expr),*;)*) => {
            // SAFETY: each function has the signature of NVTX's of that number, and we are never unloaded.
            unsafe { $($(nvtx.attach(module::$module, $number, $function as *const () as usize);)*)* }
        };
    }
    attach! {
        CORE: 1 mark::<Ex>, 2 mark::<Narrow>, 3 mark::<Wide>;
        CORE: 4 start::<Ex>, 5 start::<Narrow>, 6 start::<Wide>, 7 end;
        CORE: 8 push::<Ex>, 9 push::<Narrow>, 10 push::<Wide>, 11 pop;
        CORE: 14 name_thread::<Narrow>, 15 name_thread::<Wide>;
        CUDA: 5 name_stream::<Narrow>, 6 name_stream::<Wide>;
        CUDART: 3 name_stream::<Narrow>, 4 name_stream::<Wide>;
        DOMAINS: 1 mark_in::<Ex>, 2 start_in::<Ex>, 3 end_in, 4 push_in::<Ex>, 5 pop_in;
        DOMAINS: 10 register_in::<Narrow>, 11 register_in::<Wide>, 12 register::<Narrow>, 13 register::<Wide>;
    }
    1
}

/// Only XLA's and NCCL's payloads are decoded. Ranges with payloads pair up with the plain ones.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> i32 {
    const NAME: &CStr = c"(payload)";
    /// What these return with no tool.
    const DISABLED: i32 = -1;
    extern "C" fn push(domain: Registered, _: usize, _: usize) -> i32 {
        push_in(domain, Narrow::of(NAME));
        DISABLED
    }
    extern "C" fn pop(domain: Registered, payloads: Payloads, count: usize) -> i32 {
        if *domain.read() == *nccl::DOMAIN {
            unless_stopped(|| nccl::follow(b"", payloads.first(count)?));
        }
        pop_in(domain);
        DISABLED
    }
    extern "C" fn start(domain: Registered, _: usize, _: usize) -> u64 {
        start_in(domain, Narrow::of(NAME))
    }
    extern "C" fn end(domain: Registered, id: u64, _: usize, _: usize) {
        end_in(domain, id);
    }
    extern "C" fn register_schema(domain: Registered, schema: Option<&Schema>) -> u64 {
        let id = match (&*domain.read(), schema) {
            (xla::DOMAIN, Some(schema)) => xla::schema_id(schema),
            // It has ids of its own.
            (nccl::DOMAIN, Some(schema)) => nccl::register(schema).and(None),
            _ => None,
        };
        id.unwrap_or(DISABLED as u64)
    }
    // SAFETY: it has the signature of the extension's first function.
    unsafe { extension.attach_to_payloads(0, register_schema as *const () as usize) };
    for (number, function) in (3..).zip([push as *const (), pop as _, start as _, end as _]) {
        // SAFETY: each has the signature of the extension's function of that number.
        unsafe { extension.attach_to_payloads(number, function as usize) };
    }
    1
}
