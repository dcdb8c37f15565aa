//! Input beyond the stated limits is refused.
