fn main() {
    // The library leaves threads and exit handlers behind, so it must never be unloaded.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // The address of one of our exports must be ours, even if the program defines the same name.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic");
    // The library is its own helper process: see src/helper.rs.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-e,gputrace_helper_start");
}
