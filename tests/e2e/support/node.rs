//! Scenarios in JavaScript, each in a folder of its own. A suite is a folder of `tests` with a `run.js`.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{Project, Running, guest};

pub fn drive(suite: &str, scenario: &str) {
    let driver = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests").join(suite);
    assert!(driver.join("node_modules").exists(), "run `make test-deps-{suite}` first");
    let project = Project::empty();
    let flatrun = project.command(&[]);
    let mut node = Command::new("node");
    node.arg(driver.join("run.js")).arg(scenario).current_dir(project.path("")).env_clear();
    node.envs(flatrun.get_envs().filter_map(|(name, value)| Some((name, value?))));
    node.env("FLATRUN", flatrun.get_program()).env("PUPPET", guest("puppet"));
    node.envs(std::env::var_os("CHROMIUM").map(|path| ("CHROMIUM", path)));
    let ran = Running::start(node, Stdio::null()).wait();
    assert_eq!(ran.stdout, format!("passed {scenario}\n"), "{}", ran.stderr);
    ran.exits(0);
}

macro_rules! scenarios {
    ($suite:literal: $($name:ident,)*) => {$(
        #[test]
        fn $name() {
            $crate::support::drive($suite, stringify!($name));
        }
    )*};
}
pub(crate) use scenarios;
