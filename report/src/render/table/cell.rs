//! One value of a table: exact in CSV, rounded for people.

use crate::model::{Rate, Share};
use crate::text;
use gputrace_trace::units::{Bytes, Nanos};

#[derive(Clone)]
pub enum Cell {
    /// Not measured, or not applicable.
    Missing,
    Text(String),
    Flag(bool),
    /// A number that names something.
    Id(u64),
    Count(u64),
    Time(Nanos),
    /// The time since the run began.
    Moment(Nanos),
    Size(Bytes),
    Share(Share),
    Rate(Rate),
}

impl Cell {
    /// An empty text is missing.
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        if text.is_empty() { Self::Missing } else { Self::Text(text) }
    }

    pub fn id(id: impl Into<u64>) -> Self {
        Self::Id(id.into())
    }
}

macro_rules! cell_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

cell_from! {
    &str => Cell::text,
    bool => Cell::Flag,
    Nanos => Cell::Time,
    Bytes => Cell::Size,
    Share => Cell::Share,
    Rate => Cell::Rate,
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Missing => f.write_str("-"),
            Self::Text(ref text) => f.write_str(text),
            Self::Flag(flag) => f.write_str(if flag { "yes" } else { "no" }),
            Self::Id(id) => write!(f, "{id}"),
            Self::Count(count) => f.write_str(&text::count(count)),
            Self::Time(time) => f.write_str(&text::time(time)),
            Self::Moment(time) => f.write_str(&text::moment(time)),
            Self::Size(bytes) => f.write_str(&text::size(bytes.0)),
            Self::Share(share) => f.write_str(&text::percent(share.0)),
            Self::Rate(rate) => f.write_str(&text::rate(rate.0)),
        }
    }
}
