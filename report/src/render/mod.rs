//! The last stage: a [`Report`](crate::model::Report) as text or CSV. Its JSON is its serialization.

pub mod post_mortem;
mod style;
pub mod summary;
pub mod table;
pub mod views;

pub use style::Style;
