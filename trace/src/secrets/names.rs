//! Tells from the name of an option, a variable or a field whether its value is a secret.

use super::shapes;

/// A word that ends in one of these always means a secret, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str = "password passwords passwd passphrase secret secrets credential credentials creds \
    apikey apikeys accesskey secretkey privatekey authkey apitoken authtoken accesstoken hftoken sshpass \
    authorization cookie";
/// These words have other uses too.
const AMBIGUOUS: &str = "token key pass pwd pw auth pat jwt bearer";
/// Before an ambiguous word, these make it a secret wherever it stands in the name.
const SECRET_KINDS: &str = "api access auth private hf hub bearer";
/// Before an ambiguous word, these make it ordinary, as in `--eos-token`.
const ORDINARY_KINDS: &str = "max min num n per eos bos eot pad unk sep cls mask stop start end first last next \
    new special image placeholder sort cache input output label text data metric primary partition group \
    json column prompt public forward backward single two multi";
/// A name that ends in one of these is about a secret, and does not hold it.
const DESCRIPTIONS: &str =
    "file path dir name id ids env stdin type mode method length len size count limit url";
const SWITCH_VALUES: &str = "true false yes no on off none null";

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_in(list: &str, word: &[u8]) -> bool {
    list.split(' ').any(|entry| entry.as_bytes().eq_ignore_ascii_case(word))
}

/// `--hf-token`, `HF_TOKEN2` and `hfToken` all give `hf` and `token`.
fn words(name: &[u8]) -> Vec<Vec<u8>> {
    let is_one_word = |a: &u8, b: &u8| !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let parts = name.split(|byte| !byte.is_ascii_alphabetic());
    parts.flat_map(|part| part.chunk_by(is_one_word)).map(<[u8]>::to_ascii_lowercase).collect()
}

/// Whether `value` is a secret in `name=value` or `name: value`.
pub fn is_secret_value(name: &[u8], value: &[u8]) -> bool {
    let words = words(name);
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    if value.is_empty() || is_in(SWITCH_VALUES, value) || is_in(DESCRIPTIONS, last) {
        return false;
    }
    if name == b"PWD" || first == b"no" {
        return false;
    }
    // As in `OPENAI_KEY_PROD`, and not in `TOKEN_BUDGET=100`.
    let is_text_in_a_variable =
        !name.iter().any(u8::is_ascii_lowercase) && value.iter().any(u8::is_ascii_alphabetic);
    words.iter().enumerate().any(|(at, word)| {
        let kind = if at == 0 { &[][..] } else { &words[at - 1] };
        if SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending.as_bytes())) {
            return true;
        }
        if is_in(SECRET_KINDS, kind) && is_in("key keys token tokens", word) {
            return true;
        }
        let is_likely = (at + 1 == words.len() || is_text_in_a_variable) && !is_in(ORDINARY_KINDS, kind);
        let is_a_count = word == b"pass" && value.len() <= 2 && value.iter().all(u8::is_ascii_digit);
        let is_ambiguous = is_in(AMBIGUOUS, word)
            || word.strip_suffix(b"token").is_some_and(|kind| !is_in(ORDINARY_KINDS, kind));
        let is_suggestive = is_ambiguous || word.ends_with(b"key") || is_in("keys tokens", word);
        (is_ambiguous && is_likely && !is_a_count) || (is_suggestive && shapes::looks_random(value))
    })
}

/// Whether `value` is a secret where it follows `word` after a space.
pub fn is_secret_argument(word: &[u8], value: &[u8]) -> bool {
    let is_option = matches!(value, [b'-', b'-', ..] | [b'-', _]);
    match word {
        _ if is_option => false,
        // Not `-u 1000:1000`.
        b"-u" | b"--user" | b"--proxy-user" => {
            value.contains(&b':') && !value.contains(&b'/') && value.iter().any(u8::is_ascii_alphabetic)
        }
        b"Bearer" => !value.is_empty(),
        [b'-', ..] => is_secret_value(word, value),
        // As in `wandb login KEY`.
        _ => shapes::looks_random(value) && (is_in("login bearer", word) || is_secret_value(word, value)),
    }
}

/// Whether the value of the header `name` is a secret that may have spaces in it.
pub fn is_secret_header(name: &[u8]) -> bool {
    is_in("authorization proxy-authorization cookie", name)
}

/// Whether `name` is that of a signature in the query of a URL.
pub fn is_signature(name: &[u8]) -> bool {
    words(name).last().is_some_and(|word| is_in("sig signature", word))
}
