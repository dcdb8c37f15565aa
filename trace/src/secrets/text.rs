//! Finds the secrets inside one argument, which may be a script, a URL, a header or JSON.

use super::{MASK, names, shapes};
use std::ops::Range;

const QUOTES: &[u8] = b"\"'";
/// How much of a value is looked at to judge it. This keeps the search linear.
const PREVIEW: usize = 256;

pub fn mask(text: &[u8]) -> Vec<u8> {
    let mut masked = Vec::new();
    let mut copied = 0;
    let mut at = 0;
    while at < text.len() {
        let end = skip(text, at, names::is_name_byte);
        if end == at {
            at += 1;
            continue;
        }
        let shaped = shapes::find(&text[at..], end - at).map(|found| at + found.start..at + found.end);
        match named_secret(text, at..end).or(shaped).filter(|secret| !secret.is_empty()) {
            Some(secret) => {
                masked.extend([&text[copied..secret.start], MASK].concat());
                copied = secret.end;
                at = secret.end;
            }
            None => at = end,
        }
    }
    masked.extend(&text[copied..]);
    masked
}

/// The first position from `at` on whose byte is not `skipped`.
fn skip(text: &[u8], at: usize, skipped: impl Fn(u8) -> bool) -> usize {
    at + text[at..].iter().take_while(|&&byte| skipped(byte)).count()
}

/// Passes over white space, and the backslash that continues a line.
fn skip_spaces(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(u8::is_ascii_whitespace) || text[at..].starts_with(b"\\\n") {
        at += 1;
    }
    at
}

/// The value that follows the word at `word`, if it is a secret.
fn named_secret(text: &[u8], word: Range<usize>) -> Option<Range<usize>> {
    let name = &text[word.clone()];
    let before = text[..word.start].last().copied();
    // The name may be quoted, as in `environ["TOKEN"] = …`.
    let name_end = skip(text, word.end, |byte| b"\"']".contains(&byte));
    let name_end = if text[name_end..].starts_with(b"\\\"") { name_end + 2 } else { name_end };
    let is_quoted = name_end > word.end;
    let open_quote = before.filter(|byte| QUOTES.contains(byte) && !is_quoted);
    let separator = skip_spaces(text, name_end);
    let is_argument = match &text[separator..] {
        [b':', b':' | b'/', ..] | [b'=', b'=', ..] | [] => return None,
        // Not a list such as `Auth.Token:Key.*`.
        [b':', next, ..] if name.contains(&b'.') && next.is_ascii_alphabetic() => return None,
        [b'=' | b':', ..] => false,
        [b',', ..] if is_quoted => true,
        _ if separator > name_end => true,
        _ => return None,
    };
    let start =
        if is_argument && text[separator] != b',' { separator } else { skip_spaces(text, separator + 1) };
    let value_in = |text: &[u8]| {
        if text[start..].starts_with(b"\\\"") {
            let length = text[start + 2..].windows(2).position(|pair| pair == b"\\\"");
            start + 2..length.map_or(text.len(), |length| start + 2 + length)
        } else if let Some(quote) = text.get(start).filter(|byte| QUOTES.contains(byte)) {
            start + 1..find_unescaped(text, start + 1, &[*quote])
        } else if !is_argument && names::is_secret_header(name) {
            start..find_unescaped(text, start, &[b'\n', open_quote.unwrap_or(b'\n')])
        } else if let Some(quote) = open_quote.filter(|_| !is_argument) {
            start..find_unescaped(text, start, &[quote])
        } else {
            start..end_of_word(text, start)
        }
    };
    let preview = &text[value_in(&text[..text.len().min(start + PREVIEW)])];
    let is_secret = if is_argument {
        names::is_secret_argument(name, preview)
    } else {
        names::is_secret_value(name, preview)
            || (matches!(before, Some(b'?' | b'&')) && names::is_signature(name))
    };
    if is_secret { Some(value_in(text)) } else { None }
}

/// The position of the first of `wanted` from `at` on that follows no backslash, or the end.
fn find_unescaped(text: &[u8], mut at: usize, wanted: &[u8]) -> usize {
    while at < text.len() && !wanted.contains(&text[at]) {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at.min(text.len())
}

/// Where a shell would end the word at `at`. A quote that is never closed ends an outer string.
fn end_of_word(text: &[u8], mut at: usize) -> usize {
    loop {
        at = find_unescaped(text, at, b" \t\n;&|\"'");
        let Some(quote) = text.get(at).filter(|byte| QUOTES.contains(byte)) else { return at };
        let closing = find_unescaped(text, at + 1, &[*quote]);
        if closing == text.len() && text.get(at + 1).is_none_or(u8::is_ascii_whitespace) {
            return at;
        }
        at = text.len().min(closing + 1);
    }
}
