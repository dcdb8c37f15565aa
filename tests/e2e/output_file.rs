//! Which file a run may replace, and how it keeps hold of its own.
