//! Signal handlers and forked children that enter the library again.
