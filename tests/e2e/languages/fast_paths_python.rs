//! The fast paths of Python's interpreter and SDK agree with the general ones.

use super::*;

fn served() -> Served {
    let program = repository().join("tests/guests/fast_paths.py");
    Served::new(&format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n", program.display()))
}

#[test]
fn values_are_read_written_copied_and_bound_as_the_standard_library_does() {
    let served = served();
    for topic in ["read", "write", "copy", "bind", "frozen"] {
        assert_eq!(served.reply("s", topic, &json!(null)), "same", "{topic}");
    }
}

#[test]
fn memory_keeps_its_contents_and_the_top_levels_objects_are_freed_in_each_run() {
    let served = served();
    for topic in ["allocate", "free", "free"] {
        assert_eq!(served.reply("s", topic, &json!(null)), "same", "{topic}");
    }
}

#[test]
fn random_follows_the_seed_however_it_is_first_used() {
    let served = served();
    for first in ["bound", "random", "bits", "gauss", "state", "seed", "restore"] {
        assert_eq!(served.reply("s", "seed", &json!(first)), "same", "{first}");
    }
}
