//! A record is a flat list of integers. The ring and the file each store that list in their own way.

use crate::text::TextId;

/// Receives the columns of one record, in order.
pub trait Put {
    fn narrow(&mut self, value: u32);
    fn wide(&mut self, value: u64);
    fn text(&mut self, id: TextId);
}

/// Supplies the columns of one record, in order. A column that was not stored reads as 0.
pub trait Take {
    fn narrow(&mut self) -> u32;
    fn wide(&mut self) -> u64;
    fn text(&mut self) -> TextId;
}

/// A value that fills a fixed number of columns.
pub trait Columns: Sized {
    /// Its size in the ring, in 32-bit words.
    const WORDS: usize;
    fn put(&self, out: &mut impl Put);
    fn take(from: &mut impl Take) -> Self;
}

macro_rules! one_column {
    ($($type:ty: $column:ident, $words:literal;)*) => {$(
        impl Columns for $type {
            const WORDS: usize = $words;
            #[inline(always)]
            fn put(&self, out: &mut impl Put) {
                out.$column(*self);
            }
            #[inline(always)]
            fn take(from: &mut impl Take) -> Self {
                from.$column()
            }
        }
    )*};
}

one_column! {
    u32: narrow, 1;
    u64: wide, 2;
    TextId: text, 1;
}

impl Columns for bool {
    const WORDS: usize = 1;
    #[inline]
    fn put(&self, out: &mut impl Put) {
        out.narrow(u32::from(*self));
    }
    #[inline]
    fn take(from: &mut impl Take) -> Self {
        from.narrow() != 0
    }
}

/// It is stored plus one, so that 0 means "not recorded".
impl Columns for Option<u64> {
    const WORDS: usize = 2;
    fn put(&self, out: &mut impl Put) {
        out.wide(self.map_or(0, |value| value.saturating_add(1)));
    }
    fn take(from: &mut impl Take) -> Self {
        from.wide().checked_sub(1)
    }
}

impl<const N: usize> Columns for [u64; N] {
    const WORDS: usize = N * u64::WORDS;
    fn put(&self, out: &mut impl Put) {
        for &value in self {
            out.wide(value);
        }
    }
    fn take(from: &mut impl Take) -> Self {
        std::array::from_fn(|_| from.wide())
    }
}

/// Declares structs whose columns are their fields, in order.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Columns for $name {
            const WORDS: usize = 0 $(+ <$type>::WORDS)*;
            #[inline(always)]
            fn put(&self, out: &mut impl Put) {
                $(self.$field.put(out);)*
            }
            #[inline(always)]
            fn take(from: &mut impl Take) -> Self {
                Self { $($field: Columns::take(from),)* }
            }
        }
    )*};
}

/// Declares one-column enums with their stored codes and printed labels. A code from a later
/// release reads as `Unknown`.
macro_rules! enums {
    ($($(#[$doc:meta])* $name:ident { $($(#[$case_doc:meta])* $case:ident = $code:literal $label:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            #[default]
            Unknown = 0,
            $($(#[$case_doc])* $case = $code,)*
        }

        impl $name {
            pub fn label(self) -> &'static str {
                match self {
                    Self::Unknown => "unknown",
                    $(Self::$case => $label,)*
                }
            }
        }

        impl Columns for $name {
            const WORDS: usize = 1;
            #[inline(always)]
            fn put(&self, out: &mut impl Put) {
                out.narrow(*self as u32);
            }
            #[inline(always)]
            fn take(from: &mut impl Take) -> Self {
                match from.narrow() {
                    $($code => Self::$case,)*
                    _ => Self::Unknown,
                }
            }
        }
    )*};
}

/// Declares the record kinds, and the `Record` enum over them.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident = $kind:literal $fields:tt)*) => {
        structs! { $($(#[$doc])* $name $fields)* }

        $(impl Row for $name {
            const KIND: u32 = $kind;
        }

        impl From<$name> for Record {
            fn from(row: $name) -> Self {
                Self::$name(row)
            }
        })*

        /// A record of any kind.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Record {
            $($name($name),)*
        }

        impl Record {
            /// The size of the largest kind.
            pub const MAX_WORDS: usize = {
                let mut most = 0;
                $(if $name::WORDS > most { most = $name::WORDS })*
                most
            };

            pub fn kind(&self) -> u32 {
                match self {
                    $(Self::$name(_) => $kind,)*
                }
            }

            #[inline]
            pub fn put(&self, out: &mut impl Put) {
                match self {
                    $(Self::$name(row) => row.put(out),)*
                }
            }

            /// Reads a record of `kind`, or gives `None` for a kind from a later release.
            #[inline]
            pub fn take(kind: u32, from: &mut impl Take) -> Option<Self> {
                match kind {
                    $($kind => Some(Self::$name(Columns::take(from))),)*
                    _ => None,
                }
            }

            /// The same for many rows of one kind.
            #[inline(always)]
            pub fn take_each(kind: u32, rows: impl Iterator<Item = impl Take>, visit: &mut impl FnMut(Self)) {
                match kind {
                    $($kind => for mut row in rows { visit(Self::$name(Columns::take(&mut row))) },)*
                    _ => {}
                }
            }
        }
    };
}

/// One kind of record.
pub trait Row: Columns {
    const KIND: u32;
}

pub(crate) use {enums, records, structs};
