//! From a name to the pattern that it shares with names that differ only in a number or an id.
//!
//! It goes by steps, the surest first. So `conv2d, seq = 7` becomes `conv2d, seq = *`, which does not take in
//! `conv1d`, and only then `conv*d, seq = *`.

/// How many times a name can be generalized.
pub const STEPS: usize = 3;

/// A word of this many hexadecimal digits is an id.
const HEX_ID: usize = 8;
/// So may be a word of this length with digits among its letters.
const MIXED_ID: usize = 10;
/// The lengths of a UUID's groups.
const UUID: [usize; 5] = [8, 4, 4, 4, 12];

/// Writes a word of letters and digits, or what stands for it.
type Step = fn(&[u8], &mut Vec<u8>);

/// Sets `pattern` to `name` after the first step that changes it. False if none does.
pub fn generalize(name: &[u8], pattern: &mut Vec<u8>) -> bool {
    let steps: [Step; STEPS] = [numbers_and_ids, digits_in_words, hexadecimal_letters];
    steps.into_iter().any(|step| {
        apply(step, name, pattern);
        pattern != name
    })
}

/// `name` with `*` for all that has digits or is surely an id.
pub fn pattern_of(name: &str) -> String {
    let (mut without_ids, mut pattern) = (Vec::new(), Vec::new());
    apply(numbers_and_ids, name.as_bytes(), &mut without_ids);
    apply(digits_in_words, &without_ids, &mut pattern);
    String::from_utf8_lossy(&pattern).into()
}

fn apply(step: Step, mut rest: &[u8], pattern: &mut Vec<u8>) {
    pattern.clear();
    while let [first, after @ ..] = rest {
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        if length == 0 {
            pattern.push(*first);
            rest = after;
        } else if let Some(after) = after_uuid(rest) {
            pattern.push(b'*');
            rest = after;
        } else {
            step(&rest[..length], pattern);
            rest = &rest[length..];
        }
    }
}

fn after_uuid(text: &[u8]) -> Option<&[u8]> {
    if text.get(UUID[0]) != Some(&b'-') {
        return None;
    }
    let (uuid, after) = text.split_at_checked(UUID.iter().sum::<usize>() + UUID.len() - 1)?;
    let lengths = uuid.split(|&byte| byte == b'-').map(|group| if is_hex(group) { group.len() } else { 0 });
    if lengths.eq(UUID) { Some(after) } else { None }
}

fn is_hex(word: &[u8]) -> bool {
    word.iter().all(u8::is_ascii_hexdigit)
}

/// Such as `17`, `0x7f` and `5e1c09ab`.
fn numbers_and_ids(word: &[u8], pattern: &mut Vec<u8>) {
    let is_id = match word {
        [b'0', b'x' | b'X', digits @ ..] => is_hex(digits),
        _ => word.iter().all(u8::is_ascii_digit) || (word.len() >= HEX_ID && is_hex(word)),
    };
    pattern.extend_from_slice(if is_id { b"*" } else { word });
}

/// Such as `step17`, `3fa` and `7GhK2mPq9xYz`.
fn digits_in_words(word: &[u8], pattern: &mut Vec<u8>) {
    let runs = || word.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let has_digits = word.iter().any(u8::is_ascii_digit);
    if has_digits && (is_hex(word) || (word.len() >= MIXED_ID && runs().count() > 2)) {
        return pattern.push(b'*');
    }
    for run in runs() {
        pattern.extend_from_slice(if run[0].is_ascii_digit() { b"*" } else { run });
    }
}

/// A short id that happens to have no digit, such as `fab`.
fn hexadecimal_letters(word: &[u8], pattern: &mut Vec<u8>) {
    pattern.extend_from_slice(if is_hex(word) { b"*" } else { word });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(name: &str) -> Vec<String> {
        let mut patterns = Vec::new();
        let (mut name, mut pattern) = (name.as_bytes().to_vec(), Vec::new());
        while generalize(&name, &mut pattern) {
            patterns.push(String::from_utf8(pattern.clone()).unwrap());
            name.clone_from(&pattern);
        }
        patterns
    }

    #[test]
    fn the_surest_step_comes_first() {
        for (name, expected) in [
            ("forward", &[][..]),
            ("", &[]),
            ("request 17", &["request *"]),
            ("\u{e9}tape_3/0x7F00", &["\u{e9}tape_*/*"]),
            ("job 123e4567-e89b-12d3-a456-426614174000 run", &["job * run"]),
            ("trace deadbeef", &["trace *"]),
            ("step17", &["step*"]),
            ("iteration1000000", &["iteration*"]),
            ("request 3fa", &["request *"]),
            ("request fab", &["request *"]),
            ("req_7GhK2mPq9xYz", &["req_*"]),
            (
                "conv2d, seq = 7, op_id = 12",
                &["conv2d, seq = *, op_id = *", "conv*d, seq = *, op_id = *", "conv**, seq = *, op_id = *"],
            ),
            ("add fc1 5", &["add fc1 *", "add * *", "* * *"]),
        ] {
            assert_eq!(patterns(name), expected, "{name}");
        }
    }
}
