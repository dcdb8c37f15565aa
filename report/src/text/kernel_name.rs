//! A kernel's symbol, demangled and shortened.

use super::escape::{fitted, printable};
use cpp_demangle::{DemangleOptions, Symbol};
use std::fmt::{self, Write};

/// A short symbol can expand exponentially. One that grows past this stays mangled.
const MAX_DEMANGLED: usize = 64 * 1024;
/// How wide a function's template arguments may be, next to its line.
const TEMPLATE_WIDTH: usize = 20;

/// A kernel's name in its three forms.
#[derive(Clone, Debug)]
pub struct KernelName {
    pub short: String,
    pub demangled: String,
    pub mangled: String,
}

impl KernelName {
    pub fn new(symbol: &[u8]) -> Self {
        let mangled = if symbol.is_empty() { "(unnamed)".into() } else { printable(symbol) };
        // Without the prefix, a kernel called `f` would be read as the type `float`.
        let parsed = if symbol.starts_with(b"_Z") { Symbol::new(symbol).ok() } else { None };
        let demangle = |options| demangle(parsed.as_ref()?, options);
        let bare = demangle(DemangleOptions::new().no_params().no_return_type());
        Self {
            short: bare
                .map(|bare| shorten(&bare))
                .filter(|short| !short.is_empty())
                .unwrap_or_else(|| mangled.clone()),
            demangled: demangle(DemangleOptions::new()).unwrap_or_else(|| mangled.clone()),
            mangled,
        }
    }

    /// Short enough for a sentence.
    pub fn brief(&self) -> String {
        fitted(&self.short, 60)
    }
}

/// A function's qualified name, without its parameters.
pub fn function_name(symbol: &[u8]) -> String {
    let demangled = || {
        let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with(b"_Z"))?;
        demangle(&parsed, DemangleOptions::new().no_params().no_return_type())
    };
    demangled().unwrap_or_else(|| printable(symbol))
}

/// Cuts long template arguments short, which would push a method's own name out of sight.
pub fn with_brief_templates(function: &str) -> String {
    let (mut out, mut arguments, mut depth) = (String::new(), String::new(), 0);
    for character in function.chars() {
        if depth == 0 {
            // Python's `f.<locals>` and C++'s `operator<` have no arguments.
            let is_after_name = out.ends_with(|last: char| last.is_alphanumeric() || last == '_');
            depth = i32::from(character == '<' && is_after_name && !out.ends_with("operator"));
            out.push(character);
            continue;
        }
        depth += i32::from(character == '<') - i32::from(character == '>');
        if depth == 0 {
            out += &fitted(&std::mem::take(&mut arguments), TEMPLATE_WIDTH);
            out.push(character);
        } else {
            arguments.push(character);
        }
    }
    out + &arguments
}

fn demangle(symbol: &Symbol<&[u8]>, options: DemangleOptions) -> Option<String> {
    let mut out = Bounded(String::new());
    symbol.structured_demangle(&mut out, &options).ok()?;
    Some(printable(out.0.as_bytes()))
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

/// Drops namespaces, parameter lists, lambdas and ABI tags. Template arguments stay, because they are often
/// all that tells a framework's kernels apart.
fn shorten(name: &str) -> String {
    let mut depth = 0usize;
    let outside_brackets = |character: &char| {
        depth += usize::from("({[".contains(*character));
        let outside = depth == 0;
        depth = depth.saturating_sub(usize::from(")}]".contains(*character)));
        outside
    };
    let flat: String = name.replace("::operator()", "").chars().filter(outside_brackets).collect();
    let flat = flat.replace(" const::", "::").replace(" >", ">");

    let mut out = String::new();
    // Where the name under way starts, at each depth of template arguments.
    let mut start = 0;
    let mut outer = Vec::new();
    let mut characters = flat.chars().peekable();
    while let Some(character) = characters.next() {
        if character == ':' {
            if characters.peek().is_some_and(|next| next.is_alphabetic() || *next == '_') {
                out.truncate(start);
            }
            continue;
        }
        out.push(character);
        match character {
            '<' => outer.push(std::mem::replace(&mut start, out.len())),
            '>' => start = outer.pop().unwrap_or(start),
            ' ' => start = out.len(),
            _ => {}
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_template_arguments_make_room_for_the_method() {
        let method = "ns::table<unsigned long, ns::hash<unsigned long>, 16>::find<int>";
        assert_eq!(with_brief_templates(method), "ns::table<unsigned long, ns...>::find<int>");
        for whole in [
            "run<float>",
            "train.<locals>.<listcomp>",
            "<app::a_long_name::Solver as app::Step>::run",
            "ns::operator<<::a_lambda_with_a_long_name::operator>",
            "never<closed, though it is long",
        ] {
            assert_eq!(with_brief_templates(whole), whole);
        }
    }

    #[test]
    fn short_names_keep_what_tells_kernels_apart() {
        for (symbol, short) in [
            ("_Z5saxpyifPfS_", "saxpy"),
            ("f", "f"),
            ("_Znonsense", "_Znonsense"),
            ("_ZN12_GLOBAL__N_14fillEPf", "fill"),
            (
                "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_",
                "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3>>",
            ),
            (
                "_ZN8__main__5numba12_3clocals_3e5halveB2v1B9cw51cXTLSE5ArrayIfLi1E1C7mutable7alignedE",
                "halve",
            ),
            ("_Z3runIZN2ns4reluEiEUlfE_EvT_", "run<relu>"),
        ] {
            assert_eq!(KernelName::new(symbol.as_bytes()).short, short);
        }
        assert_eq!(KernelName::new(b"_Z5saxpyifPfS_").demangled, "saxpy(int, float, float*, float*)");
    }
}
