//! A real PostgreSQL server for one test, on loopback.

#![allow(dead_code, reason = "the unit tests, the end-to-end tests and the benchmark each use a part")]

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::NamedTempFile;

pub const PASSWORD: &str = "correct-horse-7d1f";
/// Who runs the server in place of root, whom it refuses.
const NOBODY: u32 = 65534;
/// Only a server that has hung takes this long to start.
const PATIENCE: Duration = Duration::from_secs(120);
/// As on most servers, text does not sort by its bytes.
const INITDB: &str = "-D data -U tester --pwfile=password --auth=scram-sha-256 --no-sync
    --encoding=UTF8 --locale=C --locale-provider=icu --icu-locale=en";
const SETTINGS: &str = "listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 200
shared_buffers = 32MB";

static BINARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut debian: Vec<_> = debian.map(|version| version.path().join("bin")).collect();
    debian.sort_by(|a, b| b.cmp(a));
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .chain(debian)
        // It may be a link, with the other programs beside its target.
        .find_map(|folder| Some(folder.join("initdb").canonicalize().ok()?.parent()?.to_owned()))
        .expect("PostgreSQL's server is neither on PATH nor in /usr/lib/postgresql: run `make postgres`")
});

/// An archive of an empty cluster, which is far quicker to unpack than `initdb` is to run. It is kept beside
/// the test binary, since each test has a process of its own.
fn empty_cluster() -> File {
    let initdb = BINARIES.join("initdb");
    let installed = initdb.metadata().and_then(|file| file.modified()).expect("initdb is there");
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((&initdb, installed, INITDB, PASSWORD));
    let binary = std::env::current_exe().expect("the test binary has a path");
    let archive = binary.with_file_name(format!("postgres-{key:x}.tar"));
    if !archive.exists() {
        let folder = Folder::new();
        fs::write(folder.path.join("password"), PASSWORD).expect("the folder is ours");
        run(folder.command(initdb).args(INITDB.split_whitespace()));
        let (file, draft) = NamedTempFile::new_in(archive.with_file_name(""))
            .expect("the target folder is ours")
            .into_parts();
        run(folder.command("tar").args(["-cf", "-", "data"]).stdout(file));
        draft.persist(&archive).expect("the target folder is ours");
    }
    File::open(archive).expect("it has been made")
}

/// The server ends when this is dropped, or when the process that started it dies.
pub struct Postgres {
    server: Option<Child>,
    port: u16,
    folder: Folder,
}

impl Postgres {
    pub fn start() -> Self {
        let mut postgres = Self { server: None, port: free_port(), folder: Folder::new() };
        run(postgres.folder.command("tar").args(["-xpf", "-"]).stdin(empty_cluster()));
        postgres.configure(SETTINGS);
        postgres
    }

    /// It has no query, and its last part is the database's name.
    pub fn url(&self) -> String {
        format!("postgres://tester:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// A line for each row, with `|` between its columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.psql(&["--no-align", "--tuples-only", "--command", statements])
    }

    /// Runs what `pg_dump` wrote.
    pub fn restore(&self, dump: &[u8]) {
        fs::write(self.folder.path.join("dump.sql"), dump).expect("the folder is ours");
        self.psql(&["--set=ON_ERROR_STOP=1", "--file=dump.sql"]);
    }

    /// The statements that would make its tables, indexes and functions.
    pub fn definitions(&self) -> Vec<String> {
        let dump = run(self.folder.command(BINARIES.join("pg_dump")).arg("--schema-only").arg(self.url()));
        // psql's own commands carry a random key.
        dump.lines().filter(|line| !line.starts_with('\\')).map(str::to_owned).collect()
    }

    #[track_caller]
    fn psql(&self, args: &[&str]) -> String {
        let mut psql = self.folder.command(BINARIES.join("psql"));
        run(psql.args(["--no-psqlrc", "--quiet"]).args(args).arg(self.url())).trim_end().to_owned()
    }

    /// As in a crash: there is no checkpoint, and the next start recovers from the log.
    pub fn stop(&mut self) {
        self.end(Signal::QUIT);
    }

    /// A new server that follows this one.
    pub fn standby(&self) -> Self {
        let mut standby = Self { server: None, port: free_port(), folder: Folder::new() };
        let mut copy = standby.folder.command(BINARIES.join("pg_basebackup"));
        copy.args(["-D", "data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]);
        run(copy.arg("-d").arg(self.url()));
        standby.resume();
        standby
    }

    /// Makes a standby the primary.
    pub fn promote(&self) {
        assert_eq!(self.sql("select pg_promote()"), "t");
    }

    /// Crashes, and a standby that has every commit takes its place and its port.
    pub fn fail_over(&mut self) {
        let mut standby = self.standby();
        self.sql("alter system set synchronous_standby_names = '*'");
        self.sql("select pg_reload_conf()");
        while self.sql("select sync_state from pg_stat_replication") != "sync" {
            std::thread::sleep(Duration::from_millis(10));
        }
        // It waits for the standby, which then has the commits that did not.
        self.sql("comment on database postgres is 'followed'");
        self.stop();
        standby.promote();
        standby.port = self.port;
        standby.configure("");
        *self = standby;
    }

    /// Starts again on the same port, and returns once it takes connections.
    pub fn resume(&mut self) {
        assert!(self.server.is_none(), "PostgreSQL is running already");
        let log = self.folder.path.join("log");
        let mut command = self.folder.command(BINARIES.join("postgres"));
        command.args(["-D", "data", "-p", &self.port.to_string()]);
        command.stderr(File::create(&log).expect("the folder is ours"));
        let server = self.server.insert(command.spawn().expect("postgres runs"));
        let began = Instant::now();
        let state = || fs::read_to_string(self.folder.path.join("data/postmaster.pid")).unwrap_or_default();
        while !state().lines().any(|line| line.trim() == "ready") {
            let is_starting = matches!(server.try_wait(), Ok(None)) && began.elapsed() < PATIENCE;
            assert!(is_starting, "PostgreSQL did not start: {:?}", fs::read_to_string(&log));
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Restarts with more lines in `postgresql.conf`.
    pub fn configure(&mut self, settings: &str) {
        self.end(Signal::INT);
        let file = File::options().append(true).open(self.folder.path.join("data/postgresql.conf"));
        file.and_then(|mut file| writeln!(file, "{settings}")).expect("the folder is ours");
        self.resume();
    }

    /// Restarts to take only TLS, with a certificate for the address 127.0.0.1 and for no name. Gives the
    /// PEM file of the authority that signed it.
    pub fn require_tls(&mut self) -> PathBuf {
        let authority = self.authority("ca");
        let signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"];
        run(self.certify("server").args(signed).args(["-addext", "basicConstraints=critical,CA:FALSE"]));
        self.admit_by("scram-sha-256");
        self.configure("ssl = on\nssl_cert_file = '../server.pem'\nssl_key_file = '../server.key'");
        authority
    }

    /// As `require_tls`, and then takes no password, but a certificate from that authority.
    pub fn require_certificates(&mut self) {
        self.require_tls();
        self.admit_by("cert");
        self.configure("ssl_ca_file = '../ca.pem'");
    }

    /// A new certificate for a role and its key, in PEM. Made from a request, as in PostgreSQL's manual, it is
    /// of version 1 with OpenSSL before 3.2.
    pub fn identity(&self, role: &str, authority: &str, is_from_request: bool) -> [String; 2] {
        let [certificate, key] = ["pem", "key"].map(|kind| format!("{role}.{kind}"));
        let signed = ["-CA", &format!("{authority}.pem"), "-CAkey", &format!("{authority}.key")];
        run(self.certify(role).args(signed));
        if is_from_request {
            let openssl = || self.folder.command("openssl");
            let subject = format!("/CN={role}");
            run(openssl().args(["req", "-new", "-key", &key, "-subj", &subject, "-out", "csr"]));
            run(openssl().args(["x509", "-req", "-in", "csr", "-out", &certificate]).args(signed));
        }
        [certificate, key]
            .map(|file| fs::read_to_string(self.folder.path.join(file)).expect("openssl made it"))
    }

    fn admit_by(&self, method: &str) {
        let rule = format!("hostssl all all 127.0.0.1/32 {method}\n");
        fs::write(self.folder.path.join("data/pg_hba.conf"), rule).expect("the folder is ours");
    }

    /// The PEM file of a new certificate authority.
    pub fn authority(&self, name: &str) -> PathBuf {
        run(&mut self.certify(name));
        self.folder.path.join(format!("{name}.pem"))
    }

    fn certify(&self, name: &str) -> Command {
        let mut openssl = self.folder.command("openssl");
        openssl.args(["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
        openssl.args(["-subj", &format!("/CN={name}")]);
        openssl.args(["-keyout", &format!("{name}.key"), "-out", &format!("{name}.pem")]);
        openssl
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take()
            && matches!(server.try_wait(), Ok(None))
        {
            let _may_be_gone = kill_process(Pid::from_child(&server), signal);
            let _reaped = server.wait();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A temporary folder. The shell in `cleaner` waits for our end of a pipe to close, which even `kill -9` does, and
/// then ends the folder's server and removes it.
struct Folder {
    path: PathBuf,
    cleaner: Child,
}

impl Folder {
    fn new() -> Self {
        let path = tempfile::Builder::new().prefix("postgres").tempdir().expect("a temporary folder").keep();
        if geteuid().is_root() {
            std::os::unix::fs::chown(&path, Some(NOBODY), Some(NOBODY)).expect("root can give it away");
        }
        let mut cleaner = unprivileged("sh", &path);
        cleaner.args(["-c", r#"read -r _; "$0" stop -D data -m immediate; rm -rf "$1""#]);
        cleaner.arg(BINARIES.join("pg_ctl")).arg(&path);
        // A group of its own spares it the Ctrl-C that ends a test run.
        cleaner.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { cleaner: cleaner.spawn().expect("sh runs"), path }
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        unprivileged(program, &self.path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _reaped = self.cleaner.wait();
    }
}

/// It sees none of the environment's `PG` variables.
fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::null());
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Below the range that the system hands out, so that nothing takes it while the server is stopped.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("the search does not end")
}
