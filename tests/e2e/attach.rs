//! When CUPTI is attached, and how it is left to another profiler.
