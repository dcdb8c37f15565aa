//! The traces and baselines of an earlier release keep their figures. See tests/data/format-1/README.md.

mod common;

use common::{Request, VIEWS, enter_data_folder, open};
use gputrace_report::diff::{Comparison, Figures, Rule, Standing};
use gputrace_report::{Format, Style, View};
use serde_json::Value;
use std::fs;

/// The lists to which a later release may add rows.
const OPEN_LISTS: [&str; 2] = ["/findings", "/notes"];

/// The name and contents of each saved file whose name ends in `suffix`.
fn saved(suffix: &str) -> Vec<(String, String)> {
    enter_data_folder();
    let mut files = Vec::new();
    for entry in fs::read_dir(".").unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        if let Some(name) = file.strip_suffix(suffix) {
            files.push((name.to_owned(), fs::read_to_string(&file).unwrap()));
        }
    }
    files.sort();
    assert!(files.len() >= 27, "saved {suffix} files are missing");
    files
}

fn has_all_values(old: &Value, new: &Value) -> bool {
    lost_values("", old, new).is_empty()
}

/// Its words may change. So may its cost a little, with where warm-up is taken to end and what tracing to have added.
fn is_same_finding(old: &Value, new: &Value) -> bool {
    let is_near = |field: &str| match (old[field].as_f64(), new[field].as_f64()) {
        (Some(old), Some(new)) => (new / old - 1.0).abs() < 0.05,
        (old, new) => old == new,
    };
    old["rule"] == new["rule"]
        && ["message", "advice"].iter().all(|field| new[field].is_string())
        && ["cost_ns", "share", "count"].into_iter().all(is_near)
}

/// A line for each value of `old` that `new` does not have at the same place.
fn lost_values(path: &str, old: &Value, new: &Value) -> Vec<String> {
    let mut lost = Vec::new();
    match (old, new) {
        (Value::Object(old_fields), Value::Object(new_fields)) => {
            for (key, old_value) in old_fields {
                match new_fields.get(key) {
                    Some(new_value) => {
                        lost.extend(lost_values(&format!("{path}/{key}"), old_value, new_value))
                    }
                    None => lost.push(format!("{path}/{key} is missing")),
                }
            }
        }
        (Value::Array(old_rows), Value::Array(new_rows)) if OPEN_LISTS.contains(&path) => {
            let is_kept = if path == "/findings" { is_same_finding } else { has_all_values };
            for old_row in old_rows {
                if !new_rows.iter().any(|new_row| is_kept(old_row, new_row)) {
                    lost.push(format!("{path} had {old_row}, and is {new}"));
                }
            }
        }
        (Value::Array(old_rows), Value::Array(new_rows)) if old_rows.len() == new_rows.len() => {
            for (index, (old_row, new_row)) in old_rows.iter().zip(new_rows).enumerate() {
                lost.extend(lost_values(&format!("{path}/{index}"), old_row, new_row));
            }
        }
        _ if old == new => {}
        _ => lost.push(format!("{path} was {old}, and is {new}")),
    }
    lost
}

#[test]
fn the_comparison_allows_only_additions() {
    let old = serde_json::json!({"a": [{"b": null}], "notes": [{"c": 1}]});
    for (new, lost) in [
        (r#"{"z": 0, "a": [{"b": null, "z": 0}], "notes": [{"c": 2}, {"c": 1, "z": 0}]}"#, 0),
        (r#"{"a": [{}], "notes": [{"c": 1}]}"#, 1),
        (r#"{"a": [{"b": 0}], "notes": [{"c": 2}]}"#, 2),
        (r#"{"a": [{"b": null}, {"b": null}], "notes": []}"#, 2),
    ] {
        assert_eq!(lost_values("", &old, &serde_json::from_str(new).unwrap()).len(), lost, "{new}");
    }
}

/// The errors that 0.1.0 gave its estimates were too small, so they may grow. It had no estimate of busy time.
fn accept_corrections(old: &mut Value, new: &Value) {
    for (index, kernel) in old["kernels"].as_array_mut().unwrap().iter_mut().enumerate() {
        let error = &new["kernels"][index]["error_ns"];
        assert!(error.as_u64() >= kernel["error_ns"].as_u64());
        kernel["error_ns"] = error.clone();
    }
    old["devices"][0]["busy_ns"] = new["devices"][0]["busy_ns"].clone();
    old["notes"].as_array_mut().unwrap().retain(|note| !note.to_string().contains("Only a sample was timed"));
}

#[test]
fn every_json_field_keeps_its_value() {
    let mut lost = Vec::new();
    for (name, old) in saved(".json") {
        let (new, _) = Request::new(None, Format::Json).run(&name);
        let [mut old, new] = [old, new].map(|text| serde_json::from_str::<Value>(&text).unwrap());
        if name == "light" {
            accept_corrections(&mut old, &new);
        }
        lost.extend(lost_values("", &old, &new).iter().map(|line| format!("{name}: {line}")));
    }
    assert!(lost.is_empty(), "{}", lost.join("\n"));
}

/// The view that an option such as `--by kernel` asks for.
fn view_of(option: &str) -> View {
    match option.split_once(' ').unwrap() {
        ("--nsys", report) => View::Nsys(report.parse().unwrap()),
        (_, name) => VIEWS.iter().find(|(known, _)| *known == name).unwrap().1,
    }
}

/// The rows of a CSV text, its header first.
fn rows(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn every_csv_column_keeps_its_place_and_values() {
    for (name, sections) in saved(".csv.txt") {
        for section in sections.split("== ").skip(1) {
            let (option, old) = section.split_once('\n').unwrap();
            let (new, _) = Request::new(Some(view_of(option)), Format::Csv).run(&name);
            let (old_rows, mut new_rows) = (rows(old), rows(&new));
            let corrected = old_rows[0].iter().position(|title| name == "light" && title == "error_ns");
            for (row, old_row) in new_rows.iter_mut().zip(&old_rows) {
                row.truncate(old_rows[0].len());
                corrected.inspect(|&column| row[column].clone_from(&old_row[column]));
            }
            assert_eq!(new_rows, old_rows, "{name} {option}");
        }
    }
}

fn compare(baseline: &str, trace: &str) -> Comparison {
    let base = Figures::from_json(baseline.as_bytes()).unwrap();
    let new = Figures::from_traces(open(trace)).unwrap();
    let rules =
        ["launches", "bytes", "syncs", "allocations", "time"].map(|rule| rule.parse::<Rule>().unwrap());
    Comparison::new(&base, &new, &rules)
}

#[test]
fn a_baseline_does_not_differ_from_its_trace() {
    for (name, baseline) in saved(".json") {
        let result: Value = serde_json::from_str(&compare(&baseline, &name).json()).unwrap();
        assert_eq!(result["changes"], serde_json::json!([]), "{name}");
    }
}

#[test]
fn a_baseline_gates_a_later_run() {
    enter_data_folder();
    let baseline = fs::read_to_string("gtest.json").unwrap();
    assert_eq!(compare(&baseline, "gtest").standing(), Standing::Passed);

    let worse = compare(&baseline, "gtest-worse");
    assert_eq!(worse.standing(), Standing::Failed);
    let text = worse.table(Style::default());
    for breach in ["Plain.One: allocations 1 -> 2 (+1)", "Plain.ThreeSlow: time 6.00 ms -> 7.20 ms (+20%)"] {
        assert!(text.contains(breach), "{text}");
    }
}
