//! Checks the hand-written layouts, signatures and hook tables against the vendors' headers.

use crate::common::*;
use std::collections::BTreeSet;

/// Pairs of a C expression and the value that it must have.
type Facts = Vec<(String, usize)>;

macro_rules! fields {
    ($($ours:ty = $theirs:literal { $($($field:ident).+ = $their_field:literal),* })*) => {
        vec![$($((format!("offsetof({}, {})", $theirs, $their_field), std::mem::offset_of!($ours, $($field).+)),)*)*]
    };
}

mod cuda;
mod hip;
mod smi;

fn values<const N: usize>(pairs: [(&str, usize); N]) -> Facts {
    pairs.map(|(expression, value)| (expression.into(), value)).into()
}

/// Compiles `header` followed by `rest`, and gives the preprocessed text.
fn compile(folder: &str, header: &str, rest: &str) -> String {
    let sandbox = Sandbox::new();
    let includes = header.split(' ').map(|name| format!("#include <{name}>\n")).collect::<String>();
    std::fs::write(
        sandbox.path("check.c"),
        format!("#include <stddef.h>\n#include <assert.h>\n{includes}{rest}"),
    )
    .unwrap();
    // ROCm SMI's header needs libdrm's, which comes with the runtime.
    let run = |step: &[&str]| {
        sandbox
            .command("c++")
            .args(["-w", "-D__HIP_PLATFORM_AMD__", "-D__CUDA_API_VERSION_INTERNAL", "-I", folder, "check.c"])
            .args(["-idirafter", &format!("{folder}/../../6.3/include")])
            .args(step)
            .ok()
    };
    run(&["-fsyntax-only"]);
    run(&["-E", "-P"]).stdout
}

fn check(folder: &str, header: &str, facts: Facts) {
    let checks =
        facts.iter().map(|(what, value)| format!("static_assert(({what}) == {value}, \"{what}\");\n"));
    compile(folder, header, &checks.collect::<String>());
}

/// The preprocessed header, on one line.
fn declarations(folder: &str, header: &str) -> String {
    Vec::from_iter(compile(folder, header, "").split_whitespace()).join(" ").replace(" (", "(")
}

/// The size of each parameter of each function in `source` whose name starts with `prefix`.
fn our_signatures(source: &str, prefix: &str) -> Vec<(String, Vec<usize>)> {
    let size = |parameter: &str| match parameter.split(':').nth(1).unwrap().trim() {
        "u8" => 1,
        "u16" => 2,
        "u32" | "i32" | "Length<u32>" => 4,
        "Dim3" => 12,
        "Extent" => 24,
        "Pitched" => 32,
        _ => 8,
    };
    let source = source.replace("<()>", "");
    let starts =
        source.match_indices("\n    ").map(|(at, _)| source[at..].trim_start().trim_start_matches("fn "));
    let rows =
        starts.filter(|row| row.starts_with(prefix)).filter_map(|row| row.split_once(')')?.0.split_once('('));
    let rows = rows.filter(|(_, list)| list.is_empty() || list.contains(": "));
    rows.flat_map(|(names, list)| {
        let sizes: Vec<_> = list.split(',').filter(|parameter| parameter.contains(':')).map(size).collect();
        names.split('|').map(move |name| (name.split('[').next().unwrap().trim().to_owned(), sizes.clone()))
    })
    .collect()
}

/// Checks the signatures in `source` against `header`, and returns the names that it does not declare.
fn check_signatures(folder: &str, header: &str, source: &str, prefix: &str) -> (usize, Vec<String>) {
    let text = declarations(folder, header);
    let (mut facts, mut absent) = (Facts::new(), Vec::new());
    let signatures = our_signatures(source, prefix);
    for (name, sizes) in &signatures {
        let Some((_, rest)) = text.split_once(&format!("t {name}(")) else {
            absent.push(name.clone());
            continue;
        };
        let theirs: Vec<_> = rest
            .split(");")
            .next()
            .unwrap()
            .split(',')
            .map(str::trim)
            .filter(|parameter| !["", "void"].contains(parameter))
            .collect();
        assert_eq!(theirs.len(), sizes.len(), "{name}");
        for (parameter, &size) in theirs.iter().zip(sizes) {
            let declaration = parameter.split('=').next().unwrap().trim();
            let kind = declaration.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
            facts.push((format!("sizeof({kind}) /* {name} */"), size));
        }
    }
    check(folder, header, facts);
    (signatures.len(), absent)
}

/// The names of the functions in `declarations` that return `result`.
fn functions(declarations: &str, result: &str) -> Vec<String> {
    let names = declarations.split(result).filter_map(|rest| rest.strip_prefix(' ')?.split_once('('));
    let is_name = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    names.map(|(name, _)| name).filter(is_name).map(String::from).collect()
}

/// Those of `names` that have no row in the hook table `source`, though they may launch, copy, allocate or wait.
fn unhooked(names: Vec<String>, source: &str, prefix: &str) -> BTreeSet<String> {
    const WORDS: [&str; 13] = [
        "Launch",
        "Memcpy",
        "Cpy",
        "Copy",
        "Memset",
        "Decompress",
        "Prefetch",
        "Alloc",
        "Malloc",
        "Free",
        "Synchronize",
        "StreamBegin",
        "Async",
    ];
    let hooked = BTreeSet::from_iter(our_signatures(source, prefix).into_iter().map(|(name, _)| name));
    let may_matter = |name: &String| {
        WORDS.iter().any(|word| name.contains(word))
            && !["Node", "Get"].iter().any(|word| name.contains(word))
    };
    names.into_iter().filter(|name| may_matter(name) && !hooked.contains(name)).collect()
}
