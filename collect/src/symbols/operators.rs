//! Names PyTorch's operators from the symbols of its dispatcher, such as `at::_ops::mul_Tensor::call`.

use super::elf::Elf;
use foldhash::HashSet;
use object::{Object, ObjectSection};
use std::path::Path;

const NAMESPACE: &str = "aten::";

pub fn may_have(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "libtorch_cpu.so")
}

/// What follows `at::_ops::`, if the symbol is a call and no redispatch.
fn overload(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_ZN2at4_ops")?;
    let digits = rest.find(|character: char| !character.is_ascii_digit())?;
    let (name, function) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
    function.starts_with("4call").then_some(name)
}

pub struct Names<'a> {
    strings: &'a [u8],
    known: Option<HashSet<&'a [u8]>>,
}

impl<'a> Names<'a> {
    pub fn new(elf: &Elf<'a>) -> Self {
        let strings = elf.section_by_name(".rodata").and_then(|section| section.data().ok());
        Self { strings: strings.unwrap_or_default(), known: None }
    }

    /// A symbol joins the operator's name and its overload's with `_`. The library's own strings show where.
    pub fn of(&mut self, symbol: &str) -> Option<String> {
        let overload = overload(symbol)?;
        let strings = self.strings;
        let known = self.known.get_or_insert_with(|| {
            let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let rests =
                memchr::memmem::find_iter(strings, NAMESPACE).map(|at| &strings[at + NAMESPACE.len()..]);
            rests.filter_map(|rest| rest.split(|byte| !is_part(byte)).next()).collect()
        });
        let mut names =
            std::iter::once(overload).chain(overload.rmatch_indices('_').map(|(at, _)| &overload[..at]));
        Some(format!("{NAMESPACE}{}", names.find(|name| known.contains(name.as_bytes())).unwrap_or(overload)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overload_is_not_part_of_the_name() {
        let mut names =
            Names { strings: b"aten::add\0aten::add_\0aten::max.dim(\0aten::max_pool2d\0", known: None };
        for (symbol, operator) in [
            ("_ZN2at4_ops11add__Tensor4callERNS_6TensorE", Some("aten::add_")),
            ("_ZN2at4_ops7max_dim4callEv", Some("aten::max")),
            ("_ZN2at4_ops10max_pool2d4callEv", Some("aten::max_pool2d")),
            ("_ZN2at4_ops7max_dim10redispatchEv", None),
            ("_ZN2at4_ops99max", None),
        ] {
            assert_eq!(names.of(symbol).as_deref(), operator);
        }
    }
}
