//! The process's limit on open files. Connections, the store's files and commands' pipes all count.

use std::fs::File;
use std::io;
use std::sync::OnceLock;

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// With fewer than this to spare, the store may not get through a flush.
const SPARE: usize = 16;

/// The limit that the process started with. It is set once the limit has been raised.
static BEFORE: OnceLock<Rlimit> = OnceLock::new();

/// The soft limit.
pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises the soft limit as far as the system allows. Only the binary calls this: an embedder decides
/// for itself.
pub fn raise_limit() {
    // macOS refuses a soft limit above one of its own, whatever the hard limit says.
    const WANTED: [u64; 3] = [1 << 20, 1 << 16, 10_240];
    let Rlimit { maximum, .. } = *BEFORE.get_or_init(|| getrlimit(Resource::Nofile));
    for wanted in WANTED.map(|wanted| wanted.min(maximum.unwrap_or(u64::MAX))) {
        if wanted <= limit() || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
        {
            return;
        }
    }
}

/// Gives a child the limit that the host was started with: a program that uses `select` breaks
/// under a high one. It takes no lock and allocates nothing, so it may be called before an `exec`.
pub fn restore_limit() {
    if let Some(before) = BEFORE.get() {
        let _the_hard_limit_may_have_been_lowered = setrlimit(Resource::Nofile, *before);
    }
}

/// A message for the user, if the error means that too many files are open.
pub fn shortage_in(error: &io::Error) -> Option<String> {
    match Errno::from_io_error(error)? {
        Errno::MFILE => Some(format!(
            "the process has reached its limit of {} open files; raise it with `ulimit -n` or `LimitNOFILE`",
            limit()
        )),
        Errno::NFILE => Some("the system has reached its limit of open files".to_owned()),
        _ => None,
    }
}

/// As [`shortage_in`], if fewer than [`SPARE`] more files can be opened now.
pub fn shortage() -> Option<String> {
    let spare: io::Result<Vec<_>> = (0..SPARE).map(|_| File::open("/dev/null")).collect();
    shortage_in(&spare.err()?)
}
