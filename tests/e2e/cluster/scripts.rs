//! A program that is a source file, on hosts that do not have the file.

use super::*;
use crate::sources::{PYTHON, ask};

#[test]
fn a_host_with_no_sources_runs_the_script_and_the_runtime_that_the_store_has() {
    let cluster = Cluster::new(LONG_LEASE);
    let other = Host::start(cluster.folder("other"));
    let authors = PYTHON.project();
    authors.configure(&format!("store = {}\n{}", cluster.store(), PYTHON.table()));
    Host::start(authors).shut_down();
    let is_adopted =
        || other.project.run(&["log"]).lines().iter().filter(|it| it["program"] == "p").count() == 2;
    wait_until("the script to be adopted", is_adopted);
    assert_eq!(ask(&other.project), "one");
}
