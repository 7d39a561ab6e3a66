//! Splits a URL into named parameters where libpq does. No message quotes what may be a password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// The parameters that `Address` reads.
#[rustfmt::skip]
const READ: &[&str] = &[
    "host", "hostaddr", "port", "user", "password", "dbname", "options", "target_session_attrs",
    "connect_timeout", "tcp_user_timeout", "keepalives", "keepalives_idle", "keepalives_interval",
    "keepalives_count", "channel_binding", "load_balance_hosts", "gssencmode", "sslmode", "sslnegotiation",
    "sslrootcert", "sslcert", "sslkey", "sslsni", "ssl_min_protocol_version", "ssl_max_protocol_version",
];
/// These change nothing: a host names its own connections, speaks UTF-8, and has no GSSAPI or TLS compression.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "application_name", "fallback_application_name", "client_encoding", "gsslib", "gssdelegation",
    "krbsrvname", "sslcompression",
];
/// To ignore one of these would drop a check or a credential that the URL asks for.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "passfile", "service", "replication", "require_auth", "requirepeer", "sslcertmode", "sslcrl", "sslcrldir",
    "sslpassword",
];
const ESCAPE: &str = "write `@`, `/` and `&` in a name or password as `%40`, `%2F` and `%26`";

/// Decoded values. Where a name comes twice, the later value wins.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<&'static str, Vec<u8>>);

impl Parameters {
    pub fn parse(url: &str) -> Result<Self, String> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or("it must start with `postgres://`")?;
        let (credentials, rest) = match rest.split_once('@') {
            Some((credentials, rest)) if !credentials.contains('/') => (credentials, rest),
            _ => ("", rest),
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        // libpq accepts such URLs, and then sends part of a password out as the name of a host or a database.
        if place.contains('@') || credentials.split_once('?').is_some_and(|(_, after)| is_query(after)) {
            return Err(ESCAPE.to_owned());
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (servers, database) = place.split_once('/').unwrap_or((place, ""));
        let servers = servers.split(',').map(host_and_port).collect::<Result<Vec<_>, _>>()?;
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.into_iter().unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let mut parameters = Self::default();
        for (name, value) in
            [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)]
        {
            if !value.is_empty() {
                parameters.0.insert(name, decode(value)?);
            }
        }
        parameters.read_query(query).map(|()| parameters)
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }

    /// An empty value stands for the default.
    pub fn text(&self, name: &str) -> Result<Option<&str>, String> {
        let value = self.bytes(name).filter(|value| !value.is_empty());
        value.map(|value| str::from_utf8(value).map_err(|_| format!("`{name}` is not UTF-8"))).transpose()
    }

    pub fn list(&self, name: &str) -> Result<Vec<&str>, String> {
        Ok(self.text(name)?.map_or_else(Vec::new, |list| list.split(',').collect()))
    }

    pub fn number(&self, name: &str) -> Result<Option<i32>, String> {
        let number = |text: &str| text.trim().parse().map_err(|_| format!("`{name}` must be a whole number"));
        self.text(name)?.map(number).transpose()
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.bytes(name) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.as_bytes() == value) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None => {
                let words = Vec::from_iter(choices.iter().map(|&(word, _)| word));
                Err(format!("`{name}` must be one of {}", words.join(", ")))
            }
        }
    }

    fn read_query(&mut self, query: &str) -> Result<(), String> {
        // After an `&` or a `?` that should have been escaped, a name is really part of a password.
        let mut may_quote = !query.contains('@');
        for pair in query.split_terminator('&') {
            let (name, value) =
                pair.split_once('=').ok_or_else(|| format!("a parameter has no `=`; {ESCAPE}"))?;
            let (name, value) = (String::from_utf8_lossy(&decode(name)?).into_owned(), decode(value)?);
            let (name, value) = match name.as_str() {
                "ssl" if value == b"true" => ("sslmode", "require".into()),
                "requiressl" if value.starts_with(b"1") => ("sslmode", "require".into()),
                "requiressl" => ("sslmode", "prefer".into()),
                "keepalives_retries" => ("keepalives_count", value),
                name => (name, value),
            };
            may_quote &= name != "password";
            match READ.iter().find(|known| **known == name) {
                Some(known) => drop(self.0.insert(known, value)),
                None if IGNORED.contains(&name) => {}
                None if UNSUPPORTED.contains(&name) => {
                    return Err(format!("flatrun does not support `{name}`"));
                }
                None if may_quote => return Err(format!("there is no parameter `{}`", name.escape_debug())),
                None => return Err(format!("a parameter is unknown; {ESCAPE}")),
            }
        }
        Ok(())
    }
}

fn is_query(text: &str) -> bool {
    let mut names = text.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    names.any(|name| [READ, IGNORED, UNSUPPORTED].iter().any(|known| known.contains(&name)))
}

fn host_and_port(server: &str) -> Result<(&str, &str), String> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    match bracketed.split_once(']') {
        Some((host, port)) if !host.is_empty() && (port.is_empty() || port.starts_with(':')) => {
            Ok((host, port.strip_prefix(':').unwrap_or(port)))
        }
        _ => Err("an IPv6 address is written as in `[::1]:5432`".to_owned()),
    }
}

fn decode(text: &str) -> Result<Vec<u8>, String> {
    let is_escape = |after: &str| {
        after.get(..2).is_some_and(|hex| hex != "00" && hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
    };
    if !text.split('%').skip(1).all(is_escape) {
        return Err("a `%` must start two hex digits other than 00; write `%` itself as `%25`".to_owned());
    }
    Ok(percent_decode_str(text).collect())
}
