//! Turns the events of GoogleTest's stream into scopes and outcomes.

use gputrace_trace::record::{Outcome, ScopeKind};
use gputrace_trace::units::Time;

/// How GoogleTest's own failure messages start, once they are URL-encoded.
const FAILURES: [&[u8]; 7] = [
    b"Failed%0A",
    b"Expected equality of these values:%0A",
    b"Expected: (",
    b"Value of: ",
    b"The difference between ",
    b"Death test: ",
    b"C++ exception with description ",
];

pub trait Listener {
    /// Work belongs to this from now on. Gives the moment, which stands for it in `set_outcome`.
    fn enter(&mut self, kind: ScopeKind, name: &[u8]) -> Time;
    /// A later outcome of a test replaces an earlier one.
    fn set_outcome(&mut self, test: Time, outcome: Outcome);
}

pub struct Parser {
    suite: Vec<u8>,
    test: Time,
    /// The outcome of this test if it does not pass. The stream itself tells no skip from a failure.
    unless_passed: Outcome,
    /// The suite's tests that did not pass.
    not_passed: Vec<Time>,
}

impl Parser {
    pub const fn new() -> Self {
        Self { suite: Vec::new(), test: Time(0), unless_passed: Outcome::NotPassed, not_passed: Vec::new() }
    }

    /// `event` is one line of the stream, after its `event=`.
    pub fn parse(&mut self, event: &[u8], listener: &mut impl Listener) {
        let mut fields = event.split(|&byte| byte == b'&');
        let kind = fields.next().unwrap_or_default();
        let has_passed = fields.next() == Some(b"passed=1");
        // A name is the rest of its line, and is not encoded.
        let name = event.get(kind.len() + "&name=".len()..).unwrap_or_default();
        match kind {
            b"TestProgramStart" => {
                listener.enter(ScopeKind::SetUp, b"");
            }
            b"TestCaseStart" => {
                self.suite = name.into();
                listener.enter(ScopeKind::SetUp, name);
            }
            b"TestStart" => {
                self.unless_passed = Outcome::NotPassed;
                self.test = listener.enter(ScopeKind::Test, &[&self.suite, &b"."[..], name].concat());
            }
            b"TestPartResult" if self.unless_passed != Outcome::Failed => {
                let message = fields.find_map(|field| field.strip_prefix(b"message="));
                self.unless_passed = outcome_of(message.unwrap_or_default());
            }
            b"TestEnd" => {
                listener.enter(ScopeKind::SetUp, &self.suite);
                if has_passed {
                    listener.set_outcome(self.test, Outcome::Passed);
                } else {
                    listener.set_outcome(self.test, self.unless_passed);
                    self.not_passed.push(self.test);
                }
            }
            b"TestCaseEnd" => {
                listener.enter(ScopeKind::SetUp, b"");
                // In a suite that passed, nothing failed.
                if has_passed {
                    for &test in &self.not_passed {
                        listener.set_outcome(test, Outcome::Skipped);
                    }
                }
                self.not_passed.clear();
            }
            b"TestProgramEnd" => {
                listener.enter(ScopeKind::Outside, b"");
            }
            _ => {}
        }
    }
}

/// What the message of an assertion or a skip says about its test.
fn outcome_of(message: &[u8]) -> Outcome {
    if message == b"Failed" || FAILURES.iter().any(|start| message.starts_with(start)) {
        Outcome::Failed
    } else if matches!(message, b"" | b"%0A" | b"Skipped") {
        Outcome::Skipped
    } else {
        Outcome::NotPassed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each scope, with its latest outcome.
    type Scopes = Vec<(ScopeKind, String, Option<Outcome>)>;

    impl Listener for Scopes {
        fn enter(&mut self, kind: ScopeKind, name: &[u8]) -> Time {
            self.push((kind, String::from_utf8_lossy(name).into(), None));
            Time(self.len() as u64 - 1)
        }

        fn set_outcome(&mut self, test: Time, outcome: Outcome) {
            self[test.0 as usize].2 = Some(outcome);
        }
    }

    fn parse(stream: &str) -> Scopes {
        let mut parser = Parser::new();
        let mut scopes = Scopes::new();
        for event in stream.lines() {
            parser.parse(event.trim().as_bytes(), &mut scopes);
        }
        scopes
    }

    fn outcomes(stream: &str) -> Vec<Outcome> {
        parse(stream).into_iter().filter_map(|(_, _, outcome)| outcome).collect()
    }

    /// A suite with one test, which gives these messages and does not pass.
    fn suite(messages: &[&str], has_suite_passed: bool) -> String {
        let mut stream = String::from("TestCaseStart&name=S\nTestStart&name=T\n");
        for message in messages {
            stream += &format!("TestPartResult&file=a.cc&line=1&message={message}\n");
        }
        stream + &format!("TestEnd&passed=0\nTestCaseEnd&passed={}\n", u8::from(has_suite_passed))
    }

    #[test]
    fn work_between_tests_is_set_up_and_a_name_is_the_rest_of_its_line() {
        let stream = "TestProgramStart
            TestIterationStart&iteration=0
            TestCaseStart&name=Sizes/Copy
            TestStart&name=Works/a&b=c
            TestEnd&passed=1&elapsed_time=0ms
            TestCaseEnd&passed=1&elapsed_time=0ms
            TestProgramEnd&passed=1";
        let expected = [
            (ScopeKind::SetUp, "", None),
            (ScopeKind::SetUp, "Sizes/Copy", None),
            (ScopeKind::Test, "Sizes/Copy.Works/a&b=c", Some(Outcome::Passed)),
            (ScopeKind::SetUp, "Sizes/Copy", None),
            (ScopeKind::SetUp, "", None),
            (ScopeKind::Outside, "", None),
        ];
        assert_eq!(parse(stream), expected.map(|(kind, name, outcome)| (kind, name.into(), outcome)));
    }

    #[test]
    fn messages_tell_a_skip_from_a_failure_where_they_can() {
        let outcome = |messages| outcomes(&suite(messages, false))[0];
        assert_eq!(outcome(&["Value of: x"]), Outcome::Failed);
        assert_eq!(outcome(&["Skipped"]), Outcome::Skipped);
        assert_eq!(outcome(&["Failed", "Skipped"]), Outcome::Failed);
        assert_eq!(outcome(&["Failed to find a GPU"]), Outcome::NotPassed);
        assert_eq!(outcome(&[]), Outcome::NotPassed);
    }

    #[test]
    fn a_suite_that_passes_settles_only_its_own_tests_as_skipped() {
        let stream = suite(&["Failed"], false) + &suite(&["no GPU"], false) + &suite(&["no GPU"], true);
        assert_eq!(outcomes(&stream), [Outcome::Failed, Outcome::NotPassed, Outcome::Skipped]);
    }

    #[test]
    fn unknown_and_cut_events_do_no_harm() {
        assert_eq!(parse("\n&\nSomethingNew&name=x\nTestPartResult"), []);
        assert_eq!(parse("TestStart&na"), [(ScopeKind::Test, ".".into(), None)]);
    }
}
