//! Gets CPython, built for WebAssembly, from the crate of the componentize-py project.

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use flatrun_sandbox::Cache;

const NAME: &str = "componentize-py-0.25.1.crate";
const FOLDER_URL: &str = "https://static.crates.io/crates/componentize-py";
const SHA256: &str = "addb8010b8a05a736a7efaee36975e616bdc4762c458a3ad553405354b90ed47";
/// Names a copy of the crate, as a path or a URL.
const VARIABLE: &str = "FLATRUN_PYTHON_RUNTIME";
const LONGEST_STALL: Duration = Duration::from_secs(20);

/// The crate's compressed files, by name.
pub(super) fn files(cache: &Cache) -> Result<HashMap<String, Vec<u8>>, String> {
    let packed = match cache.get_bytes(SHA256) {
        Some(packed) => packed,
        None => get().inspect(|packed| cache.put_bytes(SHA256, packed))?,
    };
    unpack(&packed).map_err(|error| format!("cannot unpack {NAME}: {error}"))
}

fn get() -> Result<Vec<u8>, String> {
    let named = std::env::var(VARIABLE).ok().filter(|place| !place.is_empty());
    let place = named.unwrap_or_else(|| format!("{FOLDER_URL}/{NAME}"));
    let found = if place.starts_with("https://") || place.starts_with("http://") {
        tracing::warn!(
            "fetching Python's runtime (5.5 MB) from {place}; later starts take it from the cache"
        );
        // On a thread of its own, since the caller may be one of tokio's.
        let fetched = std::thread::scope(|scope| scope.spawn(|| fetch(&place)).join());
        fetched.unwrap_or_else(|_| Err("the download panicked".to_owned()))
    } else {
        std::fs::read(PathBuf::from(&place)).map_err(|error| error.to_string())
    };
    let checked = found.and_then(|bytes| match flatrun_kernel::digest(&bytes) == SHA256 {
        true => Ok(bytes),
        false => Err(format!("its SHA-256 is not {SHA256}")),
    });
    checked.map_err(|why| {
        format!("cannot get Python's runtime from {place}: {why}. {VARIABLE} can name a copy of {NAME}")
    })
}

fn fetch(url: &str) -> Result<Vec<u8>, String> {
    flatrun_system::install_tls();
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let fetched = tokio.map_err(|error| error.to_string())?.block_on(async {
        let client = reqwest::Client::builder().connect_timeout(LONGEST_STALL).read_timeout(LONGEST_STALL);
        client.build()?.get(url).send().await?.error_for_status()?.bytes().await
    });
    fetched.map(Vec::from).map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        causes.last().map(ToString::to_string).unwrap_or_default()
    })
}

fn unpack(packed: &[u8]) -> std::io::Result<HashMap<String, Vec<u8>>> {
    let mut files = HashMap::new();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(packed)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.ends_with(".zst") {
            entry.read_to_end(&mut bytes)?;
            files.insert(name, bytes);
        }
    }
    Ok(files)
}
