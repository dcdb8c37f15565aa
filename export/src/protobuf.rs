//! What Perfetto's and pprof's formats share.

/// Declares the fields of messages that are used.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($encoding:tt)*),)* })*) => {$(
        #[derive(prost::Message)]
        struct $name {
            $(#[prost($($encoding)*)] $field: $type,)*
        }
    )*};
}

pub(crate) use messages;
