//! Builds the suites of tests/suites with real GoogleTest.

use super::{Finish, Installed, Sandbox, built};

/// Debian's is static, and conda-forge's are shared.
pub const GTESTS: [&str; 3] = ["debian/usr", "gtest-1.10", "gtest-1.18"];

impl Sandbox {
    /// Builds `source` as `program`, and gives its path.
    pub fn build_suite(
        &self,
        tools: &Installed,
        gtest: &str,
        source: &str,
        program: &str,
        flags: &str,
    ) -> String {
        let root = tools.path(gtest);
        let libraries = [format!("{root}/lib"), format!("{root}/lib/{}-linux-gnu", std::env::consts::ARCH)];
        let mut compiler = self.command("c++");
        compiler.args(["-std=c++17", "-pthread", &format!("-I{root}/include"), "-o", program]);
        compiler.arg(format!("{}/../tests/suites/{source}", env!("CARGO_MANIFEST_DIR")));
        compiler.args(libraries.iter().flat_map(|it| [format!("-L{it}"), format!("-Wl,-rpath,{it}")]));
        compiler
            .args(["-lgtest_main", "-lgtest", &built("13000/libcuda.so.1")])
            .args(flags.split_whitespace())
            .ok();
        self.path(program).to_str().unwrap().into()
    }
}
