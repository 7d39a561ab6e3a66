//! The hosts that a grant covers.

use std::fmt;
use std::net::IpAddr;

use reqwest::Url;

use super::error::Mistake;
use super::field::Table;

/// `host`, `*.suffix` or `*`, with a port or for any port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Any,
    Exactly(String),
    /// The suffix, with its leading dot.
    EndingIn(String),
}

impl HostPattern {
    pub fn parse(pattern: &str) -> Option<Self> {
        let (host, port) = match pattern.rsplit_once(':') {
            Some((host, port)) if !pattern.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (pattern, None),
        };
        let hosts = match host.strip_prefix("*.") {
            Some(suffix) => Hosts::EndingIn(format!(".{}", host_of(&url_for(suffix)?).filter(is_domain)?)),
            None if host == "*" => Hosts::Any,
            None => Hosts::Exactly(host_of(&url_for(host)?)?.to_owned()),
        };
        Some(Self { hosts, port })
    }

    pub fn covers(&self, url: &Url) -> bool {
        let Some(host) = host_of(url) else { return false };
        self.includes(&Self { hosts: Hosts::Exactly(host.to_owned()), port: url.port_or_known_default() })
    }

    /// Whether this pattern covers every host and port that `other` covers.
    pub(super) fn includes(&self, other: &Self) -> bool {
        (self.port.is_none() || self.port == other.port)
            && match (&self.hosts, &other.hosts) {
                (Hosts::Any, _) => true,
                (Hosts::EndingIn(suffix), Hosts::Exactly(name) | Hosts::EndingIn(name)) => {
                    name.ends_with(suffix)
                }
                (own, other) => own == other,
            }
    }

    pub(super) fn is_one_host(&self) -> bool {
        matches!(self.hosts, Hosts::Exactly(_))
    }

    /// Whether a secret that is bound to this pattern may go to `url`. Plain HTTP shows a secret to the
    /// network, so it is allowed only to this machine, or if the pattern names a port other than 443.
    pub fn may_receive_secret(&self, url: &Url) -> bool {
        self.covers(url)
            && (url.scheme() == "https" || self.port.is_some_and(|port| port != 443) || is_local(url))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => f.write_str("*"),
            Hosts::Exactly(name) => f.write_str(name),
            Hosts::EndingIn(suffix) => write!(f, "*{suffix}"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// Reads a table's `hosts`.
pub(super) fn read(table: &Table) -> Result<Vec<HostPattern>, Mistake> {
    table.list("hosts", |field| {
        HostPattern::parse(field.text()?).ok_or_else(|| {
            field.mistake("takes `host`, `host:port`, `*.suffix` or `*`, with no scheme or path")
        })
    })
}

/// `host:port`, for messages. The rest of a URL may hold a credential.
pub fn host_and_port(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

/// Parses a pattern's host as a request's is parsed, so that both spell case, IDNs and addresses alike.
fn url_for(host: &str) -> Option<Url> {
    let bracketed = host.starts_with('[') && host.ends_with(']');
    if host.contains(['/', '\\', '@', '?', '#', '*', ',']) || (host.contains(':') && !bracketed) {
        return None;
    }
    let url = Url::parse(&format!("http://{host}/")).ok()?;
    (!host_of(&url)?.split('.').any(str::is_empty)).then_some(url)
}

/// Whether `url` names this machine.
pub fn is_local(url: &Url) -> bool {
    host_of(url).is_some_and(|host| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// Whether `host` is `domain`, or a name under it.
pub fn is_under(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn host_of(url: &Url) -> Option<&str> {
    url.host_str().map(|host| host.strip_suffix('.').unwrap_or(host))
}

fn is_domain(host: &&str) -> bool {
    !host.starts_with('[') && host.parse::<std::net::Ipv4Addr>().is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_hosts_and_no_others() {
        for (pattern, url, covered) in [
            ("Api.Example", "https://api.example.:8443/x", true),
            ("api.example", "https://api.example.other.example/", false),
            ("api.example", "https://api.example@other.example/", false),
            ("api.example", "https://v2.api.example/", false),
            ("api.example:443", "https://api.example/", true),
            ("api.example:443", "http://api.example/", false),
            ("*.api.example", "https://a.b.api.example/", true),
            ("*.api.example", "https://api.example/", false),
            ("*.api.example", "https://myapi.example/", false),
            ("bücher.example", "https://xn--bcher-kva.example/", true),
            ("[0::1]:80", "http://[::1]/", true),
            ("[::1]", "http://[::1]:81/", true),
            ("*:8080", "http://any.example/", false),
            ("*", "http://any.example/", true),
        ] {
            let covers = HostPattern::parse(pattern).unwrap().covers(&url.parse().unwrap());
            assert_eq!(covers, covered, "{pattern} on {url}");
        }
    }

    #[test]
    fn c3_a_secret_goes_in_the_clear_only_to_this_machine_or_a_named_port() {
        for (pattern, url, sent) in [
            ("api.example", "https://api.example:8443/", true),
            ("api.example", "http://api.example/", false),
            ("api.example:443", "http://api.example:443/", false),
            ("api.example:80", "http://api.example/", true),
            ("api.example:80", "https://api.example/", false),
            ("localhost", "http://localhost:1/", true),
            ("[::1]", "http://[::1]:1/", true),
            ("*", "http://127.0.0.1.example/", false),
        ] {
            let may = HostPattern::parse(pattern).unwrap().may_receive_secret(&url.parse().unwrap());
            assert_eq!(may, sent, "{pattern} on {url}");
        }
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for pattern in
            ["", "https://a.example", "a.example/v1", "a.*", "*a.example", "*.", "a:b", "::1", "*.0.1"]
        {
            assert_eq!(HostPattern::parse(pattern), None, "{pattern}");
        }
    }
}
