//! Text from the traced program, made safe to print.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with control characters and bytes that are not UTF-8 written as escapes.
pub fn printable(text: &[u8]) -> String {
    let mut out = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let changes_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || changes_direction {
                out.extend(character.escape_default());
            } else {
                out.push(character);
            }
        }
        out.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    out
}

pub fn printable_path(path: &Path) -> String {
    printable(path.as_os_str().as_bytes())
}

/// `word` as a shell would take it.
pub fn quoted(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"+,-./:=@_%".contains(byte);
    let text = printable(word);
    if !word.is_empty() && word.iter().all(is_plain) {
        text
    } else {
        format!("'{}'", text.replace('\'', "'\\''"))
    }
}

/// Arguments that are separated by NUL, as a shell would take them.
pub fn command_line(arguments: &[u8]) -> String {
    arguments.split(|&byte| byte == 0).map(quoted).collect::<Vec<_>>().join(" ")
}

/// `text`, cut to `width` columns of a terminal.
pub fn fitted(text: &str, width: usize) -> String {
    const ELLIPSIS: &str = "...";
    if text.width() <= width {
        return text.into();
    }
    let mut cut = String::new();
    let mut used = ELLIPSIS.len();
    for character in text.chars() {
        used += character.width().unwrap_or(0);
        if used > width {
            break;
        }
        cut.push(character);
    }
    cut + ELLIPSIS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_drive_the_terminal() {
        assert_eq!(printable(b"a\x1b[2J\n\xff\xc3\xa9"), "a\\u{1b}[2J\\n\\xff\u{e9}");
        assert_eq!(quoted(b"it's here"), "'it'\\''s here'");
    }
}
