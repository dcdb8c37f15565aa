//! Many names that differ only in a number or an id.
