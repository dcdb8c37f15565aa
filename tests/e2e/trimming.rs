//! The figures of a trace that `--max-size` has trimmed.
