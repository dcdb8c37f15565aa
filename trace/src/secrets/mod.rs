//! Masks what looks like a secret in a command line, before that is written anywhere.
//!
//! A secret is known by the name that it is given under, by its shape, or by being the value of a
//! variable with such a name. Each argument is searched as text too, as it may be a script, a URL, a
//! header or JSON. A command is its words with a NUL between them, as a trace has it.

mod names;
mod shapes;
mod text;

/// What stands in a secret's place.
const MASK: &[u8] = b"***";

/// `command` with its secrets masked. Masking it again changes nothing.
pub fn masked(command: &[u8]) -> Vec<u8> {
    let mut previous: &[u8] = b"";
    let mut words = Vec::new();
    for word in command.split(|&byte| byte == 0) {
        words.push(mask_word(word, previous));
        previous = word;
    }
    words.join(&0)
}

/// The same for a command that this process runs, into which a shell may have put a secret of the environment.
pub fn masked_here(command: &[u8]) -> Vec<u8> {
    // The program may be changing its environment, but not this copy.
    masked(&without_values_of(&std::fs::read("/proc/self/environ").unwrap_or_default(), command))
}

fn without_values_of(environment: &[u8], command: &[u8]) -> Vec<u8> {
    let mut secrets: Vec<_> = environment.split(|&byte| byte == 0).filter_map(secret_of_variable).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut masked = Vec::new();
    let mut rest = command;
    while let Some(&byte) = rest.first() {
        let secret = secrets.iter().find(|secret| rest.starts_with(secret));
        masked.extend(if secret.is_some() { MASK } else { std::slice::from_ref(&byte) });
        rest = &rest[secret.map_or(1, |secret| secret.len())..];
    }
    masked
}

/// The value in `NAME=value`, if it is a secret that no ordinary argument would contain by chance.
fn secret_of_variable(entry: &[u8]) -> Option<&[u8]> {
    let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
    let value = &value[1..];
    let is_distinct = value.len() >= if value.iter().any(u8::is_ascii_digit) { 8 } else { 16 };
    (is_distinct && !value.starts_with(b"/") && names::is_secret_value(name, value)).then_some(value)
}

fn mask_word(word: &[u8], previous: &[u8]) -> Vec<u8> {
    let follows_a_name = previous.iter().all(|&byte| names::is_name_byte(byte));
    if follows_a_name && names::is_secret_argument(previous, word) {
        return MASK.to_vec();
    }
    // In a script, as after `sh -ec`, a value ends at a space. In any other word it takes the rest.
    let is_script = matches!(previous, [b'-', b'c'] | [b'-', b'a'..=b'z', .., b'c'] | b"--command");
    let name_length = word.iter().take_while(|&&byte| names::is_name_byte(byte)).count();
    if let (name, [b'=', value @ ..]) = word.split_at(name_length)
        && !is_script
        && names::is_secret_value(name, value)
    {
        return [name, b"=", MASK].concat();
    }
    text::mask(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words of a command are separated by `¦`.
    fn mask(command: &str) -> String {
        String::from_utf8(masked(command.replace('¦', "\0").as_bytes())).unwrap().replace('\0', "¦")
    }

    #[test]
    fn the_value_of_a_secret_variable_is_masked_wherever_it_stands() {
        let environment = b"DB_PASSWORD=hunter2!x\0MODEL=resnet50-v2\0SSH_AUTH_SOCK=/run/agent1\0PASS=app\0";
        let command = b"app\0-phunter2!x\0resnet50-v2\0/run/agent1";
        assert_eq!(without_values_of(environment, command), b"app\0-p***\0resnet50-v2\0/run/agent1");
    }

    #[test]
    fn secrets_are_masked() {
        // What is between « and » has to go.
        for case in [
            "env¦API_KEY=«two words»¦PGPASSWORD=«1234»¦HF_TOKEN_WRITE=«abc»¦app",
            "AWS_SECRET_ACCESS_KEY=«a/b+c»¦SECRET_KEY_BASE=«x»¦MYSQL_PWD=«x»¦DB_PASS=«x»¦API_KEY2=«x»",
            "app¦GITHUBTOKEN=«x»¦--wandbkey¦«0123456789abcdef0123»¦--tokens¦«0123456789abcdef0123»¦--token¦«12345»",
            "app¦--hf-token¦«abc»¦--password=«a b»¦-apiKey¦«-abc»¦--wandb_key¦«abc»¦--steps¦3",
            "app¦+db.password=«x»¦--env=GITHUB_PAT=«x»¦--export=ALL,TOKEN=«x»¦-Dclient.secret=«x»",
            "app¦postgres://me:«p@ss»@db/x¦redis://:«pw»@cache¦s3://id:«a/b»@bucket¦me:«pw»@tcp(db)/x",
            "git¦https://«0123456789abcdef0123»@example.com/x¦https://example.com/?a=1&token=«x»&sig=«y»&b=2",
            "curl¦-H¦Authorization: «Bearer abc»¦-H¦X-Api-Key: «abc»¦-H¦Cookie: «a=b; c=d»¦-u¦«me:pw»",
            "app¦--header¦Bearer «abc.def»",
            "app¦«hf_abcdefghijklmnopqrstuvwxyz»¦--x=«sk-proj-abcdefghijklmnop0123»¦«AKIAABCDEFGHIJKLMNOP»",
            "app¦«ghp_abcdefghij0123»¦a,«xoxb-123-456-abcdef»¦«eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.c2ln»",
            "app¦«-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----»",
            "app¦https://hooks.slack.com/services/«T0/B0/abc»",
            "wandb¦login¦«0123456789abcdef0123456789abcdef01234567»",
            "sh¦-c¦API_KEY=«abc» app --token «abc»; export PASSWORD='«a b»' && app --secret \"«a\\\"b»\" -v",
            "bash¦-lc¦curl -H 'Authorization: «Basic YTpi»' url; env \"TOKEN=«a b»\" app --token \\\n «a\\ b» c",
            "sh¦-c¦sh -c \"app --token \\\"«a b»\\\" c\"; PASSWORD=«a'b c'd» app",
            "app¦{\"api_key\": \"«a b»\", \"n\": 1}¦run([\"app\", \"--token\", \"«abc»\"])",
            "python¦-c¦os.environ['HF_TOKEN'] = '«abc»'; login(token=\"«abc»\")",
        ] {
            let pieces = case.split(['«', '»']).enumerate();
            let expected: String =
                pieces.map(|(at, piece)| if at % 2 == 1 { "***" } else { piece }).collect();
            assert_eq!(mask(&case.replace(['«', '»'], "")), expected);
            assert_eq!(mask(&expected), expected);
        }
    }

    #[test]
    fn ordinary_arguments_stay() {
        for case in [
            "app¦--max-tokens¦100¦--tokenizer¦gpt2¦--max_new_tokens=5¦--max-token¦7¦TOKENIZERS_PARALLELISM=no",
            "app¦--eos-token¦</s>¦--pad_token_id=0¦--token-budget¦9¦--num_key_value_heads¦8¦--sort-key¦loss",
            "app¦--token-file¦/run/token¦--password-stdin¦x¦--secret-name=db¦--use-auth-token¦--fast",
            "app¦--use_auth_token¦True¦--no-auth¦data¦--passes¦2¦--author¦me¦--monkey¦1¦PWD=/home¦TOKEN=",
            "app¦https://example.com:8080/a@b¦ssh://git@example.com/x¦git@example.com:a/b¦image:1@sha256:00",
            "app¦hf_transfer_is_on_for_big_models¦sk-learn¦0123456789abcdef0123456789abcdef01234567",
            "app¦--tokens¦512¦--keys¦a,b¦--key-dim¦64¦--pass¦2¦--bypass¦x¦--maxtoken¦9¦--kv-cache-dtype¦fp8",
            "docker¦-u¦1000:1000¦token¦count¦--gtest_filter=Auth.Token:Key.*¦tests/auth.py::test_token",
            "sh¦-c¦app --max-tokens 100 --prompt 'the secret of a key is its token' && pytest Auth::test",
        ] {
            assert_eq!(mask(case), case);
        }
    }

    #[test]
    fn a_cut_off_secret_is_no_trouble() {
        let whole = "a://b:c@d --token \\\"x\\\" 'key': \"y\\\\\" Bearer z -----BEGIN PRIVATE KEY";
        for end in 0..whole.len() {
            assert!(mask(&whole[..end]).starts_with(&whole[..end.min(6)]));
        }
    }
}
