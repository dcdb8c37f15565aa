//! To add a finding, write a file here with a `RULE`, and add its name to the list at the end.

use super::rule::{Evidence, Method, Rule};
use super::submission::Submission;

/// Declares the modules, `RULES`, and a function that asks each rule. Through a loop, that would be a
/// tenth of a report's time.
macro_rules! rules {
    ($($file:ident,)*) => {
        $(mod $file;)*

        pub const RULES: &[Rule] = &[$($file::RULE),*];

        #[inline(always)]
        pub fn weigh(submission: &Submission<'_>, evidence: &mut [Evidence; RULES.len()]) {
            let [$($file),*] = evidence;
            $(if let Method::PerCall(method) = $file::RULE.method
                && let Some(more) = (method.weigh)(submission)
            {
                $file.merge(&more);
            })*
        }
    };
}

rules! {
    idle_gaps,
    launch_bound,
    pageable_copies,
    tiny_copies,
    blocking_in_loop,
    allocation_in_loop,
    throttling,
}
