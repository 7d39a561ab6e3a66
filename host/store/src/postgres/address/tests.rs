use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;

use super::*;

const LEASE: Duration = Duration::from_secs(10);

fn parse(url: &str) -> Result<Address, String> {
    Address::parse(url, Path::new("app"), LEASE)
}

/// Each URL, with the user, password, host, port and database that libpq's `PQconninfoParse` gives for it.
#[rustfmt::skip]
const AS_LIBPQ: &[(&str, [&str; 5])] = &[
    ("postgresql://127.0.0.1/db?user=a@b&password=pw", ["a@b", "pw", "127.0.0.1", "", "db"]),
    ("postgresql://h/db?password=p@ss:w/rd?&user=u", ["u", "p@ss:w/rd?", "h", "", "db"]),
    ("postgresql://u:a?b%40c:d@h:1/d%2Fb", ["u", "a?b@c:d", "h", "1", "d/b"]),
    ("postgresql://u:p@h:1/db?host=i&port=2&user=v&password=q&dbname=e", ["v", "q", "i", "2", "e"]),
    ("postgresql://u@h?dbname=a+b&%75ser=v&", ["v", "", "h", "", "a+b"]),
    ("postgresql://[::1]:1,h,[::2]/db", ["", "", "::1,h,::2", "1,,", "db"]),
    ("postgresql://%2Frun%2Fpg:7/db", ["", "", "/run/pg", "7", "db"]),
    ("postgres://:p@:7?host=a,b", ["", "p", "a,b", "7", ""]),
    ("postgres://h/a/b#c", ["", "", "h", "", "a/b#c"]),
];

#[test]
fn a_url_is_split_where_libpq_splits_it() {
    for (url, expected) in AS_LIBPQ {
        let read = Parameters::parse(url).unwrap();
        let parts = ["user", "password", "host", "port", "dbname"].map(|name| read.text(name).unwrap());
        assert_eq!(&parts.map(Option::unwrap_or_default), expected, "{url}");
        assert!(parse(url).is_ok(), "{url}");
    }
}

#[test]
fn each_server_gets_its_own_host_and_port_and_the_rest_in_common() {
    let servers = |url| {
        let place = |it: &tokio_postgres::Config| {
            format!(
                "{:?} {:?} {:?} {:?}",
                it.get_hosts(),
                it.get_hostaddrs(),
                it.get_ports(),
                it.get_ssl_mode()
            )
        };
        Vec::from_iter(parse(url).unwrap().servers.iter().map(place))
    };
    assert_eq!(
        servers("postgres://a:1,b/db?ssl=true"),
        [r#"[Tcp("a")] [] [1] Require"#, r#"[Tcp("b")] [] [5432] Require"#]
    );
    assert_eq!(
        servers("postgres:///db?host=/run/pg,b&port=7&sslmode=require"),
        [r#"[Unix("/run/pg")] [] [7] Disable"#, r#"[Tcp("b")] [] [7] Require"#]
    );
    assert_eq!(servers("postgres:///db?hostaddr=::1"), [r#"[Tcp("::1")] [::1] [5432] Prefer"#]);

    let url = "postgres://ada:pw@one,two/db?sslrootcert=my%20ca.pem&options=-cx%3D1&sslmode=require";
    let address = parse(url).unwrap();
    let two = &address.servers[1];
    assert_eq!(
        (address.password(), two.get_dbname(), two.get_options()),
        (Some("pw"), Some("db"), Some("-cx=1"))
    );
    assert_eq!((address.check, address.roots), (Check::Issuer, Some("app/my ca.pem".into())));
}

#[test]
fn libpqs_settings_are_taken_in_its_units() {
    let url = "postgres://h/db?gssencmode=disable&client_encoding=UTF8&keepalives_count=4&keepalives_idle=30\
               &tcp_user_timeout=1500&connect_timeout=0&fallback_application_name=x&sslsni=0\
               &ssl_min_protocol_version=TLSv1.3";
    let address = parse(url).unwrap();
    let server = &address.servers[0];
    assert_eq!((server.get_keepalives_retries(), server.get_keepalives_idle().as_secs()), (Some(4), 30));
    assert_eq!(server.get_tcp_user_timeout(), Some(&Duration::from_millis(1500)));
    assert_eq!(
        (server.get_connect_timeout(), server.get_keepalives_interval()),
        (Some(&(LEASE / 2)), Some(LEASE))
    );
    assert_eq!(
        (address.handshake.versions, address.handshake.sends_name),
        (vec![&rustls::version::TLS13], false)
    );
}

#[test]
fn a_wrong_url_is_explained_and_not_quoted() {
    for (url, expected) in [
        ("mysql://ada:hunter2@h/db", "must start with"),
        ("postgres://ada:p@hunter2@h/db", "%40"),
        ("postgres://ada:1/hunter2@h/db", "%2F"),
        ("postgres://h?user=a@b&password=hunter2", "%40"),
        ("postgres://h:1?password=p@hunter2", "%40"),
        ("postgres://h&password=hunter2/db", "a `host` is"),
        ("postgres://h/db?password=p&hunter2", "%26"),
        ("postgres://h/db?password=p&hunter2=x", "%26"),
        ("postgres://ada:%hunter2@h/db", "%25"),
        ("postgres://ada:hunter2%00@h/db", "%25"),
        ("postgres://ada:hunter2/db", "port"),
        ("postgres://ada:hunter2@[::1/db", "IPv6"),
        ("postgres://ada:hunter2@a,b/db?port=1,2,3", "each host"),
        ("postgres://ada:hunter2@h/db?sslmode=hunter2", "verify-full"),
        ("postgres://ada:hunter2@h/db?sslmode=", "verify-full"),
        ("postgres://ada:hunter2@h/db?sslmode=verify-ca", "sslrootcert"),
        ("postgres://ada:hunter2@h/db?sslmode=require&sslrootcert=system", "verify-full"),
        ("postgres://ada:hunter2@h/db?sslnegotiation=direct", "require"),
        ("postgres://ada:hunter2@h/db?gssencmode=require", "disable, prefer"),
        ("postgres://ada:hunter2@h/db?ssl_max_protocol_version=TLSv1.1", "TLSv1.2"),
        ("postgres://ada@h/db?sslpassword=hunter2", "does not support `sslpassword`"),
        ("postgres://ada:hunter2@h/db?keepalives_count=hunter2", "whole number"),
        ("postgres://ada:hunter2@h/db?colour=red", "colour"),
        ("postgres://ada:hunter2@h/db?target_session_attrs=standby", "primary"),
        ("postgres://ada:hunter2@h/db?sslcert=ada.pem", "sslkey"),
        ("postgres:///db", "no host"),
    ] {
        let why = parse(url).err().unwrap_or_else(|| panic!("{url} is taken"));
        assert!(why.contains(expected) && !why.contains("hunter2"), "{url}: {why}");
    }
}

#[tokio::test]
async fn direct_negotiation_opens_with_a_tls_handshake_that_names_the_protocol() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let place = listener.local_addr().unwrap();
    let address = parse(&format!("postgres://ada@{place}/db?sslmode=require&sslnegotiation=direct")).unwrap();
    let hello = async {
        let mut stream = listener.accept().await.unwrap().0;
        let (kind, _version) = (stream.read_u8().await.unwrap(), stream.read_u16().await.unwrap());
        assert_eq!(kind, 22, "a TLS handshake record");
        let mut hello = vec![0; stream.read_u16().await.unwrap().into()];
        stream.read_exact(&mut hello).await.unwrap();
        hello
    };
    let (hello, _cut_off) = tokio::join!(hello, address.servers[0].connect(address.tls().unwrap()));
    assert!(hello.windows(11).any(|name| name == b"\x0apostgresql"));
}
