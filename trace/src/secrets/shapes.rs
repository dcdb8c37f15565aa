//! Secrets that can be told by their looks.

use super::names::is_name_byte;
use std::ops::Range;

/// How the tokens of well-known services begin.
const PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xoxs- xapp- nvapi- sk-ant- \
    sk-proj- sk_live_ sk_test_ rk_live_ wandb_v1_ dckr_pat_ AIza ya29.";
/// Ordinary names begin with these too, so a long run of letters and digits has to follow.
const SHORT_PREFIXES: &str = "hf_ sk- gsk_ xai- r8_ npm_ pypi- dapi AKIA ASIA eyJ";
/// The rest of such a URL is the secret.
const WEBHOOKS: [&[u8]; 2] = [b"hooks.slack.com/services/", b"discord.com/api/webhooks/"];
const LONG_RUN: usize = 16;
/// How far after a user's name the `@` is looked for.
const MAX_PASSWORD: usize = 2048;

fn has_long_run(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= LONG_RUN)
}

/// Whether `text` is one long word of letters and digits, as generated keys are.
pub fn looks_random(text: &[u8]) -> bool {
    text.iter().all(|&byte| is_name_byte(byte))
        && has_long_run(text)
        && text.iter().any(u8::is_ascii_digit)
        && text.iter().any(u8::is_ascii_alphabetic)
}

fn is_token(word: &[u8]) -> bool {
    let after = |prefix: &str| word.strip_prefix(prefix.as_bytes());
    PREFIXES.split(' ').filter_map(after).any(|rest| rest.len() >= 8)
        || SHORT_PREFIXES.split(' ').filter_map(after).any(has_long_run)
}

/// The start of `text`, up to what ends a URL.
fn url(text: &[u8]) -> &[u8] {
    text.split(|byte| byte.is_ascii_whitespace() || b"\"'".contains(byte)).next().unwrap_or_default()
}

/// Where in `text` the secret is, if its first `word` bytes begin one.
pub fn find(text: &[u8], word: usize) -> Option<Range<usize>> {
    let (name, rest) = text.split_at(word);
    if is_token(name) {
        return Some(0..word);
    }
    if name == b"-----BEGIN" && rest.windows(11).take(32).any(|window| window == b"PRIVATE KEY") {
        return Some(0..text.len());
    }
    if let Some(webhook) = WEBHOOKS.iter().find(|webhook| text.starts_with(webhook)) {
        return Some(webhook.len()..url(text).len());
    }
    let rest = &rest[..rest.len().min(MAX_PASSWORD)];
    let (start, found) = match rest {
        [b':', b'/', b'/', after @ ..] => (word + 3, password_in_url(url(after))?),
        [b':', after @ ..] => (word + 1, password_before_host(url(after))?),
        _ => return None,
    };
    Some(start + found.start..start + found.end)
}

/// In `user:password@host/path`, or `token@host/path`.
fn password_in_url(url: &[u8]) -> Option<Range<usize>> {
    let authority = url.split(|&byte| byte == b'/').next()?;
    let colon = authority.iter().position(|&byte| byte == b':');
    if let Some(at) = authority.iter().rposition(|&byte| byte == b'@') {
        let user = &authority[..colon.unwrap_or(at).min(at)];
        if is_token(user) || has_long_run(user) {
            return Some(0..at);
        }
        return if user.len() < at { Some(user.len() + 1..at) } else { None };
    }
    // What is no port is a password with a slash in it.
    let start = colon? + 1;
    if authority[start..].iter().all(u8::is_ascii_digit) || authority.starts_with(b"[") {
        return None;
    }
    Some(start..url.iter().position(|&byte| byte == b'@')?)
}

/// In `password@host`, and not in an image's `tag@sha256:…`.
fn password_before_host(text: &[u8]) -> Option<Range<usize>> {
    let text = text.split(|byte| b"/=,".contains(byte)).next()?;
    let at = text.iter().rposition(|&byte| byte == b'@')?;
    if at == 0 || text[at..].starts_with(b"@sha256:") { None } else { Some(0..at) }
}
