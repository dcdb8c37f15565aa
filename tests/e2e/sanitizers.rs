//! Programs that are built with a sanitizer.
