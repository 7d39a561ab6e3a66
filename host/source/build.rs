//! `include_dir!` does not tell cargo which files it reads.

fn main() {
    for folder in ["sdk/js/src", "sdk/python/flatrun_guest"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
