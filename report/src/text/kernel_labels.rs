//! Names for a table of kernels: short enough to fit, and no two alike.

use super::escape::fitted;
use foldhash::HashMap;

/// A longer name loses all but the words that say what it does, and those that tell it from others.
const LONGEST: usize = 56;
const HEAD: usize = 36;
/// How many words are added to tell kernels apart, before they are numbered.
const WORDS: usize = 4;

/// The template arguments that most of a framework's kernels have.
const USUAL: [&str; 24] = [
    "float",
    "double",
    "int",
    "long",
    "short",
    "char",
    "bool",
    "unsigned",
    "signed",
    "void",
    "const",
    "true",
    "false",
    "array",
    "Array",
    "complex",
    "BFloat16",
    "Half",
    "BinaryFunctor",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "ReduceOp",
    "func_wrapper_t",
    "OpaqueType",
];
const USUAL_PARTS: [&str; 6] =
    ["gpu_kernel_impl", "OffsetCalculator", "LoadWith", "StoreWith", "TensorListMetadata", "TensorIterator"];

/// Its identifiers and numbers, and each lambda's number with its `#`.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let is_templated = name.contains(['<', '(']);
    name.split(move |character: char| {
        !(character.is_alphanumeric() || character == '#' || (is_templated && character == '_'))
    })
    .filter(|word| !word.is_empty())
}

struct Label<'a> {
    head: String,
    /// `None` if the head is the whole name.
    words: Option<Vec<&'a str>>,
}

impl<'a> Label<'a> {
    fn new(name: &'a str) -> Self {
        if name.chars().count() <= LONGEST {
            return Self { head: name.into(), words: None };
        }
        let Some((function, arguments)) = name.split_once('<') else {
            return Self { head: fitted(name, HEAD), words: Some(Vec::new()) };
        };
        let is_telling = |word: &&str| {
            word.starts_with(char::is_alphabetic)
                && !USUAL.contains(word)
                && !USUAL_PARTS.iter().any(|part| word.contains(part))
        };
        Self {
            head: fitted(function, HEAD),
            words: Some(words(arguments).find(is_telling).into_iter().collect()),
        }
    }

    fn text(&self) -> String {
        match &self.words {
            Some(words) if !words.is_empty() => {
                let words: Vec<_> = words.iter().map(|word| fitted(word, HEAD)).collect();
                format!("{} [{}]", self.head, words.join(", "))
            }
            _ => self.head.clone(),
        }
    }
}

/// The sets of labels that read alike.
fn alike(labels: &[Label<'_>]) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<_, Vec<usize>>::default();
    for (index, label) in labels.iter().enumerate() {
        groups.entry((&label.head, label.words.as_deref().unwrap_or_default())).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// For each pair of a short and a demangled name.
pub fn kernel_labels(names: &[(&str, &str)]) -> Vec<String> {
    let mut labels: Vec<_> = names.iter().map(|(short, _)| Label::new(short)).collect();
    let mut groups = alike(&labels);
    for _ in 0..WORDS {
        for group in &groups {
            let are_shorts_alike = group.iter().all(|&index| names[index].0 == names[group[0]].0);
            let mut lists: Vec<_> = group
                .iter()
                .map(|&index| words(if are_shorts_alike { names[index].1 } else { names[index].0 }))
                .collect();
            loop {
                let next: Vec<_> = lists.iter_mut().map(Iterator::next).collect();
                if next.iter().any(|word| *word != next[0]) {
                    for (&index, word) in group.iter().zip(next) {
                        labels[index].words.get_or_insert_default().extend(word);
                    }
                    break;
                } else if next[0].is_none() {
                    break;
                }
            }
        }
        if !groups.is_empty() {
            groups = alike(&labels);
        }
    }
    let mut texts: Vec<_> = labels.iter().map(Label::text).collect();
    for mut group in groups {
        group.sort_by_key(|&index| names[index]);
        for (number, index) in (1..).zip(group) {
            texts[index] += &format!(" ({number})");
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_keeps_the_words_that_tell_kernels_apart() {
        let binary = |kind: &str, functor: &str| {
            format!(
                "elementwise_kernel<128, 2, gpu_kernel_impl_nocast<BinaryFunctor<{kind}, {kind}, {functor}<{kind}>>>>"
            )
        };
        let long =
            [binary("float", "MulFunctor"), binary("double", "MulFunctor"), binary("float", "DivFunctor")];
        let mut names: Vec<_> = long.iter().map(|name| (name.as_str(), name.as_str())).collect();
        names.extend([
            ("run<relu>", "void run<ns::relu(int)::{lambda(float)#1}>()"),
            ("run<relu>", "void run<ns::relu(int)::{lambda(float)#2}>()"),
            ("fill", "(anonymous namespace)::fill()"),
            ("fill", "(anonymous namespace)::fill()"),
            ("saxpy", "saxpy(int)"),
        ]);
        assert_eq!(
            kernel_labels(&names),
            [
                "elementwise_kernel [MulFunctor, float]",
                "elementwise_kernel [MulFunctor, double]",
                "elementwise_kernel [DivFunctor]",
                "run<relu> [#1]",
                "run<relu> [#2]",
                "fill (1)",
                "fill (2)",
                "saxpy",
            ]
        );
    }
}
