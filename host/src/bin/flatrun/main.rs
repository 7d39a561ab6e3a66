//! The `flatrun` command. It uses only what the `flatrun` library exports.

mod cli;
#[cfg(test)]
#[path = "../../../../tests/support/mutate.rs"]
mod mutate;

// Sessions move between threads, and the system's allocator is slow to free what another thread took.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // The allocator turns huge pages off for the whole process as it starts, which commands would inherit.
    #[cfg(target_os = "linux")]
    let _only_for_speed = rustix::thread::disable_transparent_huge_pages(false);
    cli::main()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    /// The compiler keeps the library's private items from the binary, but lets it use the library's dependencies.
    #[test]
    fn the_fronts_name_no_inner_crate() {
        let inner_crate = ["flatrun", "_"].concat();
        let mut paths = Vec::from(
            ["bin/flatrun", "http"].map(|it| PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src").join(it)),
        );
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let source = fs::read_to_string(&path).unwrap();
                let found = source.lines().find(|line| line.contains(&inner_crate));
                assert_eq!(found, None, "{} must use the `flatrun` library alone", path.display());
            }
        }
    }
}
