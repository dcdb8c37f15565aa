//! To add a finding, write a file here with a `RULE`, and add its name to the list at the end.

/// Declares the modules, and `RULES`.
macro_rules! rules {
    ($($file:ident,)*) => {
        $(pub mod $file;)*

        pub const RULES: &[super::rule::Rule] = &[$($file::RULE),*];
    };
}

rules! {
    idle_gaps,
    data_loading,
    garbage_collection,
    compilation,
    launch_bound,
    pageable_copies,
    tiny_copies,
    blocking_in_loop,
    allocation_in_loop,
    graph_instantiation,
    host_callbacks,
    small_grid,
    slowing_down,
    memory_growth,
    shared_gpu,
    throttling,
}
