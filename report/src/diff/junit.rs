//! The gate's result for each test, as JUnit XML.

use super::gate::Gate;
use super::text::clean;
use quick_xml::escape::escape;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Problem {
    Failure,
    Error,
    Skipped,
}

struct TestCase<'a> {
    name: &'a str,
    problem: Option<Problem>,
    message: String,
}

fn test_cases(gate: &Gate) -> Vec<TestCase<'_>> {
    let mut cases = vec![
        TestCase { name: "(run)", problem: Some(Problem::Failure), message: gate.failures.join(" ") },
        TestCase { name: "(rules)", problem: Some(Problem::Error), message: gate.refusals.join(" ") },
    ];
    cases.retain(|case| !case.message.is_empty());
    for judged in &gate.judged {
        let mut breaches: Vec<_> = judged.breaches.iter().map(|breach| breach.message.clone()).collect();
        for (line, grown) in &gate.lines {
            if judged.breaches.iter().any(|breach| breach.quantity == grown.quantity) {
                breaches.push(format!("in the whole run, at {line}: {}", grown.message));
            }
        }
        let (problem, message) = match &judged.skipped {
            Some(why) => (Some(Problem::Skipped), why.clone()),
            None if breaches.is_empty() => (None, String::new()),
            None => (Some(Problem::Failure), breaches.join("; ")),
        };
        cases.push(TestCase { name: &judged.name, problem, message });
    }
    cases
}

/// XML has no way to write the two characters that are replaced.
fn attribute(text: &str) -> String {
    escape(clean(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

pub fn junit(gate: &Gate) -> String {
    let cases = test_cases(gate);
    let count = |problem| cases.iter().filter(|case| case.problem == Some(problem)).count();
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n\
         <testsuite name=\"gputrace\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
        cases.len(),
        count(Problem::Failure),
        count(Problem::Error),
        count(Problem::Skipped)
    );
    for case in &cases {
        xml += &format!("  <testcase classname=\"gputrace\" name=\"{}\">", attribute(case.name));
        if let Some(problem) = case.problem {
            xml += &format!("<{problem} message=\"{}\"/>", attribute(&case.message));
        }
        xml += "</testcase>\n";
    }
    xml + "</testsuite>\n</testsuites>\n"
}
