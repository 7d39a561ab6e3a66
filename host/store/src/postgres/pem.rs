//! Reads the PEM files that the database's URL names.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// `option` is the parameter of the URL that names the file.
pub(super) fn unusable(option: &str, file: &Path, why: &str) -> String {
    format!("cannot use the `{option}` {}: {why}", file.display())
}

pub(super) fn read_pem(option: &str, file: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(file).map_err(|why| unusable(option, file, &why.to_string()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(super) fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match Vec::from_iter(CertificateDer::pem_slice_iter(read_pem(option, file)?.as_bytes()).flatten()) {
        none if none.is_empty() => Err(unusable(option, file, "it holds no certificate in PEM")),
        found => Ok(found),
    }
}
