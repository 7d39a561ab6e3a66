//! The name and version of the world that programs are built against, and the parsing of import names.

pub(super) const PACKAGE: &str = "flatrun:program";
pub(super) const VERSION: &str = "0.1.0";

/// The name under which an interpreter imports its image.
pub(super) const IMAGE: &str = "image";

/// If `name` is an interface of [`PACKAGE`], the interface's own name and its version.
pub(super) fn our_interface(name: &str) -> Option<(&str, &str)> {
    let interface = name.strip_prefix(PACKAGE)?.strip_prefix('/')?;
    Some(interface.split_once('@').unwrap_or((interface, "")))
}

/// The numbers of a version, if it has only numbers.
pub(super) fn version_numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}
