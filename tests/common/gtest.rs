//! Builds the programs of tests/suites.

use super::{Finish, Installed, Sandbox, built, suite};

/// Debian's is static, and conda-forge's are shared.
pub const GTESTS: [&str; 3] = ["debian/usr", "gtest-1.10", "gtest-1.18"];

impl Sandbox {
    /// Builds `source` as `program`, and gives its path.
    pub fn build(&self, source: &str, program: &str, flags: &str) -> String {
        let source = suite(source);
        self.words(&format!(
            "c++ -g1 -std=c++17 -pthread {source} {flags} {} -o {program}",
            built("13000/libcuda.so.1")
        ))
        .ok();
        self.path(program).to_str().unwrap().into()
    }

    /// The same, with one of the [`GTESTS`].
    pub fn build_suite(
        &self,
        tools: &Installed,
        gtest: &str,
        source: &str,
        program: &str,
        flags: &str,
    ) -> String {
        let root = tools.path(gtest);
        let folders = [format!("{root}/lib"), format!("{root}/lib/{}-linux-gnu", std::env::consts::ARCH)];
        let folders = folders.map(|folder| format!("-L{folder} -Wl,-rpath,{folder}")).join(" ");
        self.build(source, program, &format!("{flags} -I{root}/include {folders} -lgtest_main -lgtest"))
    }
}
