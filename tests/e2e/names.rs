//! Names are kept whatever happens to the ring's file, in bounded memory.
