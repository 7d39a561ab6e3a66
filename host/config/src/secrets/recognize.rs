//! Tells secrets from settings, among the variables, headers and arguments that a client gives to a server.
//!
//! These are guesses. A setting that is taken for a secret is masked in every text that holds it.
//! `server` is always the server's name.

use std::path::Path;

use reqwest::Url;

use super::login::{Login, SHORTEST_KEY, after_scheme, forms, is_plain_word};

/// A name that holds one of these may be a secret's.
const PRIVATE: [&str; 8] =
    ["COOKIE", "CREDENTIAL", "PASSPHRASE", "PASSWD", "PASSWORD", "PWD", "SECRET", "TOKEN"];
/// These count only at the end of a word, which leaves out `KEYCLOAK` and `AUTHOR`.
const ENDINGS: [&str; 5] = ["AUTH", "AUTHENTICATION", "AUTHORIZATION", "KEY", "KEYS"];
/// These count only as whole words.
const SHORT: [&str; 3] = ["PASS", "PAT", "PIN"];
const HARMLESS: [&str; 2] = ["TOKENIZER", "TOKENIZERS"];
/// A name that ends in one of these words says something about a secret, and does not hold it.
const ABOUT: [&str; 18] = [
    "DIR", "DOMAIN", "ENDPOINT", "FILE", "HOST", "METHOD", "MODE", "NAME", "PATH", "PORT", "PROVIDER",
    "SCHEME", "SCOPE", "SCOPES", "TYPE", "URI", "URL", "USERNAME",
];
const SWITCHES: [&str; 11] = [
    "true", "false", "none", "null", "auto", "enabled", "disabled", "default", "required", "optional",
    "oauth",
];
/// A number with more digits is no count, size or duration.
const LONGEST_AMOUNT: usize = 9;

/// The secrets in one variable or header.
pub fn in_pair(server: &str, name: &str, value: &str) -> Vec<String> {
    in_url(server, value).into_iter().chain(in_value(server, name, value)).collect()
}

/// The secrets in a URL's login and query.
pub fn in_url(server: &str, text: &str) -> Vec<String> {
    let Ok(url) = Url::parse(text) else { return Vec::new() };
    let in_query = url.query().unwrap_or_default().split('&').filter_map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        // Under a name such as `sig`, the value may be a key or only an id. So only `name=value` is hidden.
        let may_be_key = value.len() >= SHORTEST_KEY && value.contains(|c: char| c.is_ascii_digit());
        in_value(server, name, value).or_else(|| may_be_key.then(|| pair.to_owned()))
    });
    let in_login = Login::of(&url).secrets(|password| is_ordinary(server, password));
    in_query.flat_map(|value| forms(&value)).chain(in_login).collect()
}

/// The secrets in arguments such as `--token X`, `API_KEY=X`, `Authorization: X` and URLs.
pub fn in_command(server: &str, command: &[String]) -> Vec<String> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let mut found = Vec::new();
    for (before, argument) in command.iter().zip(command.iter().skip(1)) {
        found.extend(in_url(server, argument));
        if before.starts_with("--")
            && is_name(before)
            && !argument.starts_with('-')
            && names_one_secret(&words(before))
        {
            found.extend(in_pair(server, before, argument));
        }
        // A bare colon is more often that of an image's tag, as in `vault-token:1.4`.
        let header = match before.as_str() {
            "-H" | "--header" | "--headers" => argument.split_once(':'),
            _ => argument
                .strip_prefix("--header=")
                .map_or(argument.split_once(": "), |rest| rest.split_once(':')),
        };
        for (name, value) in
            header.into_iter().chain(argument.split_once('=')).filter(|(name, _)| is_name(name))
        {
            found.extend(in_pair(server, name, value));
        }
    }
    found
}

/// What to hide, if the value is a secret.
fn in_value(server: &str, name: &str, value: &str) -> Option<String> {
    let (words, value) = (words(name), value.trim());
    if !is_secret(&words, value) {
        return None;
    }
    let credential = after_scheme(value);
    if !is_ordinary(server, credential.unwrap_or(value)) {
        return Some(credential.unwrap_or(value).to_owned());
    }
    // A weak password is hidden only with its scheme or name. A word under a name such as `PROJECT_KEY`
    // is a setting.
    let is_password = names_one_secret(&words) && !words.last()?.ends_with("KEY") && !value.is_empty();
    credential.map(|_| value.to_owned()).or_else(|| is_password.then(|| format!("{name}={value}")))
}

/// Whether the value is likely to stand in other text too, such as the names of the server's tools.
fn is_ordinary(server: &str, value: &str) -> bool {
    is_plain_word(value) || server.to_ascii_lowercase().contains(&value.to_ascii_lowercase())
}

fn is_secret(words: &[String], value: &str) -> bool {
    let is_private = |word: &String| {
        SHORT.contains(&word.as_str())
            || ENDINGS.iter().any(|end| word.ends_with(end))
            || word.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("KEY")
            || (PRIVATE.iter().any(|part| word.contains(part)) && !HARMLESS.contains(&word.as_str()))
    };
    let is_about = match words {
        [.., secret, url] if secret == "SECRET" && url == "URL" => false,
        [.., last] => ABOUT.contains(&last.as_str()),
        [] => false,
    };
    let is_amount = value.len() <= LONGEST_AMOUNT && value.parse::<f64>().is_ok() && !names_one_secret(words);
    let is_switch = SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(value));
    let is_file = value.starts_with('/') && Path::new(value).exists();
    words.iter().any(is_private) && !(is_about || is_amount || is_switch || is_file)
}

/// Whether the name is that of one secret, as `DB_PASSWORD` is and `MAX_TOKENS` or `TOKEN_TTL` is not.
fn names_one_secret(words: &[String]) -> bool {
    let endings = ["KEY", "PASSPHRASE", "PASSWD", "PASSWORD", "PWD", "SECRET", "TOKEN"];
    let is_one =
        |last: &String| SHORT.contains(&last.as_str()) || endings.iter().any(|end| last.ends_with(end));
    words.last().is_some_and(is_one) && !words.iter().any(|word| word == "MAX")
}

/// The words of a name, in upper case. `api_key` and `apiKey` have two each.
fn words(name: &str) -> Vec<String> {
    let words =
        name.as_bytes().chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()));
    let words = words.flat_map(|part| part.split(|byte| !byte.is_ascii_alphanumeric()));
    let words = words.filter(|word| !word.is_empty());
    words.map(|word| String::from_utf8_lossy(word).to_ascii_uppercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_no_secret_whatever_its_name() {
        for pair in [
            "MAX_TOKENS=4096",
            "MAX_TOKEN=4096",
            "USE_OAUTH=true",
            "TOKEN_TTL=3600.5",
            "AUTH_TYPE=bearer",
            "GIT_AUTHOR_EMAIL=ada@example.com",
            "OAUTH_TOKEN_URL=https://example.com/token",
            "GOOGLE_APPLICATION_CREDENTIALS=/dev/null",
            "PATH=/bin:/usr/bin",
            "JIRA_PROJECT_KEY=SHOP",
            "KEYCLOAK_REALM=shop-2",
            "AUTH0_AUDIENCE=shop-2",
            "DB_PASSWORD=",
            "SERVER=https://ada@example.com/mcp?toolsets=all",
        ] {
            let (name, value) = pair.split_once('=').unwrap();
            assert_eq!(in_pair("m", name, value), [""; 0], "{pair}");
        }
        let command = ["docker", "run", "keycloak-mcp:latest", "vault-token:v1.4.2"];
        assert_eq!(in_command("m", &command.map(str::to_owned)), [""; 0]);
    }

    #[test]
    fn an_ordinary_value_is_hidden_only_with_what_stands_beside_it() {
        for (name, value, secret) in [
            ("DB", "postgresql://postgres:postgres@localhost/db", "postgres:postgres@"),
            ("DB", "mysql://ada:root@localhost", "ada:root@"),
            ("DB", "mysql://app_1:app_1@localhost", "app_1:app_1@"),
            ("DB", "neo4j://ada:neo4j@localhost", "ada:neo4j@"),
            ("DB", "redis://:cache-1@cache-1", ":cache-1@"),
            ("DB", "mysql://ada:shop_db@localhost", "ada:shop_db@"),
            ("DB_PASSWORD", "shop_db", "DB_PASSWORD=shop_db"),
            ("DB_PASSWORD", "Admin", "DB_PASSWORD=Admin"),
            ("Authorization", "Bearer test", "Bearer test"),
            ("SERVER", "https://example.com/?toolsets=all&sig=0123456789abcdef", "sig=0123456789abcdef"),
        ] {
            assert_eq!(in_pair("my_shop_db", name, value), [secret], "{value}");
        }
    }

    #[test]
    fn c3_a_secret_is_found_in_each_place_that_clients_put_one() {
        for (name, value, secret) in [
            ("API_TOKENS", "sesame7", "sesame7"),
            ("API_KEY2", "sesame7", "sesame7"),
            ("APIKEY", "seSAme", "seSAme"),
            ("authHeader", "sesame7", "sesame7"),
            ("GITHUB_PAT", "opensesamenow", "opensesamenow"),
            ("DB_PASSWORD", "123456", "123456"),
            ("Authorization", "Basic sesame7", "sesame7"),
            ("PASSPHRASE", "open up sesame", "open up sesame"),
            ("DATABASE_URL", "postgres://ada:ses%40me@db/shop", "ses@me"),
            ("AUTH_URL", "https://example.com/?v=2024&api_key=sesame7", "sesame7"),
            ("SERVER", "https://0123456789abcdef@example.com/mcp", "0123456789abcdef"),
        ] {
            assert_eq!(in_pair("m", name, value).last().unwrap(), secret, "{name}");
        }
        let command = "x,--oauth,main.js,--token,s-1,-e,API_KEY=s-2,Authorization: Bearer s-3,\
                       -H,X-Key:s-4,--header=X-Key:s-5";
        let command = Vec::from_iter(command.split(',').map(str::to_owned));
        assert_eq!(in_command("m", &command), ["s-1", "s-2", "s-3", "s-4", "s-5"]);
    }
}
