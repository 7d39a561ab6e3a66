//! The variables that name a proxy. Commands inherit them, so the passwords and keys in them are secrets.

use std::env;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::login::{Login, is_plain_word};

const VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY"];

/// Tools differ in the case that they read, so any case counts.
pub fn is_variable(name: &str) -> bool {
    VARIABLES.iter().any(|variable| variable.eq_ignore_ascii_case(name))
}

/// The secrets in the host's proxy variables, in each form that output may show.
pub(super) fn secrets() -> impl Iterator<Item = String> {
    let proxies = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_variable));
    proxies.flat_map(|(_, address)| in_address(&address.to_string_lossy()))
}

/// The address is not parsed as a URL, since tools also take one with no scheme or an unescaped password.
fn in_address(address: &str) -> Vec<String> {
    let (scheme, address) = address.split_once("://").unwrap_or(("", address));
    let Some((login, server)) = address.rsplit_once('@') else { return Vec::new() };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let host = server.split([':', '/']).next().unwrap_or_default();
    let mut found = Login { scheme, user, password, host }.secrets(is_plain_word);
    if !found.is_empty() {
        // `curl -v` prints the header that holds this.
        let decoded = Vec::from_iter(percent_decode_str(&format!("{user}:{password}")));
        found.push(BASE64_STANDARD.encode(decoded));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::in_address;

    #[test]
    fn a_password_is_found_however_the_address_is_written() {
        assert_eq!(in_address("http://ada:p%40ss@proxy:3128/"), ["p%40ss", "p@ss", "YWRhOnBAc3M="]);
        assert_eq!(in_address("ada:p@s/s#@proxy:3128")[0], "p@s/s#");
        for address in ["http://proxy:3128", "socks5://ada@proxy:1080", ""] {
            assert_eq!(in_address(address), [""; 0]);
        }
    }

    #[test]
    fn c3_a_key_in_the_place_of_the_user_is_found() {
        for address in ["http://0123456789abcdef:@proxy:8011", "0123456789abcdef@proxy"] {
            assert_eq!(in_address(address), ["0123456789abcdef", "MDEyMzQ1Njc4OWFiY2RlZjo="]);
        }
    }

    #[test]
    fn an_ordinary_password_is_hidden_only_with_its_user() {
        assert_eq!(in_address("http://proxy:proxy@squid"), ["proxy:proxy@", "cHJveHk6cHJveHk="]);
        assert_eq!(in_address("http://ada:squid-1@squid-1:3128")[0], "ada:squid-1@");
    }
}
