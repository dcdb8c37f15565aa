//! How text is fitted to a terminal.

use crate::build::Names;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// The terminal's width. Without one, nothing is cut or wrapped.
    pub width: Option<usize>,
    pub full_names: bool,
}

impl Style {
    /// The style for text that goes to `stream`. `COLUMNS` overrides its width.
    pub fn for_stream(stream: impl std::os::fd::AsFd) -> Self {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
        let width = asked.or_else(|| Some(rustix::termios::tcgetwinsize(stream).ok()?.ws_col.into()));
        Self { width: width.filter(|&width| width > 0), full_names: false }
    }

    pub fn names(self) -> Names {
        if self.full_names { Names::Demangled } else { Names::Short }
    }

    /// The width that lines with kernel names are cut to.
    pub(super) fn cut_at(self) -> usize {
        match self.width {
            Some(width) if !self.full_names => width,
            _ => usize::MAX,
        }
    }

    /// `text`, broken between words to fit, with a newline at its end.
    pub(super) fn paragraph(self, text: &str) -> String {
        let Some(width) = self.width else { return format!("{text}\n") };
        let options = Options::new(width)
            .subsequent_indent("  ")
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .wrap_algorithm(WrapAlgorithm::FirstFit);
        textwrap::fill(text, options) + "\n"
    }
}
