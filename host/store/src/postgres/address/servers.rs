//! The client's settings for each server that a URL names.

use std::net::IpAddr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, TargetSessionAttrs};

use super::url::Parameters;

const DEFAULT_PORT: u16 = 5432;

/// `common` has the settings of TLS.
pub(super) fn read(url: &Parameters, mut common: Config, lease: Duration) -> Result<Vec<Config>, String> {
    log_in(url, &mut common)?;
    time_out(url, &mut common, lease)?;
    let (hosts, addresses, ports) = (url.list("host")?, url.list("hostaddr")?, url.list("port")?);
    let count = hosts.len().max(addresses.len()).max(1);
    if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
        return Err("`host` and `hostaddr` must list as many servers".to_owned());
    }
    if ports.len() > 1 && ports.len() != count {
        return Err("it must have one `port`, or one for each host".to_owned());
    }
    let nth = |at: usize| {
        let [host, address] = [&hosts, &addresses].map(|list| list.get(at).copied().unwrap_or_default());
        server(common.clone(), host, address, ports.get(at).or(ports.first()).copied().unwrap_or_default())
    };
    (0..count).map(nth).collect()
}

fn server(mut server: Config, host: &str, address: &str, port: &str) -> Result<Config, String> {
    let has_port = !port.trim().is_empty();
    let port = match port.trim() {
        "" => DEFAULT_PORT,
        port => port.parse().ok().filter(|port| *port > 0).ok_or("a `port` is a number from 1 to 65535")?,
    };
    let is_socket = host.starts_with('/');
    // The port goes into the digest that names the host's folder. For a socket, that has no default port.
    if has_port || !is_socket {
        server.port(port);
    }
    if !is_socket && !host.chars().all(|c| c.is_alphanumeric() || "-_.:%".contains(c)) {
        return Err("a `host` is a name, an IP address or the absolute path of a folder".to_owned());
    }
    if !address.is_empty() {
        server.hostaddr(address.parse::<IpAddr>().map_err(|_| "a `hostaddr` is an IP address")?);
        // TLS needs a name.
        server.host(if host.is_empty() || is_socket { address } else { host });
    } else if is_socket {
        // PostgreSQL has no TLS on a Unix socket, so libpq ignores `sslmode` there.
        server.host_path(host).ssl_mode(SslMode::Disable);
    } else if host.is_empty() {
        return Err("it names no host".to_owned());
    } else {
        server.host(host);
    }
    Ok(server)
}

fn log_in(url: &Parameters, server: &mut Config) -> Result<(), String> {
    if let Some(user) = url.text("user")? {
        server.user(user);
    }
    if let Some(password) = url.bytes("password").filter(|password| !password.is_empty()) {
        server.password(password);
    }
    if let Some(database) = url.text("dbname")? {
        server.dbname(database);
    }
    if let Some(options) = url.text("options")? {
        server.options(options);
    }
    if !matches!(url.text("target_session_attrs")?, None | Some("any" | "read-write" | "primary")) {
        return Err("a host needs the primary".to_owned());
    }
    server.target_session_attrs(TargetSessionAttrs::ReadWrite);
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    server.channel_binding(url.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
    let orders = [("disable", LoadBalanceHosts::Disable), ("random", LoadBalanceHosts::Random)];
    server
        .load_balance_hosts(url.choice("load_balance_hosts", &orders)?.unwrap_or(LoadBalanceHosts::Disable));
    url.choice("gssencmode", &[("disable", ()), ("prefer", ())]).map(drop)
}

/// With the defaults, a connection whose other end has vanished breaks within about a lease.
fn time_out(url: &Parameters, server: &mut Config, lease: Duration) -> Result<(), String> {
    let positive = |name| url.number(name).map(|number| number.filter(|it| *it > 0).map(i32::unsigned_abs));
    let time = |name, unit: Duration| positive(name).map(|number| number.map(|number| unit * number));
    let (second, millisecond) = (Duration::from_secs(1), Duration::from_millis(1));
    server
        .connect_timeout(time("connect_timeout", second)?.unwrap_or(lease / 2))
        .tcp_user_timeout(time("tcp_user_timeout", millisecond)?.unwrap_or(lease))
        .keepalives(url.number("keepalives")? != Some(0))
        .keepalives_idle(time("keepalives_idle", second)?.unwrap_or(lease))
        .keepalives_interval(time("keepalives_interval", second)?.unwrap_or(lease));
    if let Some(count) = positive("keepalives_count")? {
        server.keepalives_retries(count);
    }
    Ok(())
}
