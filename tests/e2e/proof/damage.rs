//! What a person sees of a damaged store. The store's own tests damage every file.

use std::fs;

use super::*;

#[test]
fn every_command_refuses_a_damaged_store_and_it_works_again_once_restored() {
    let (project, host) = Project::puppet("").served();
    for reply in ["first", "second", "third"] {
        project.tell("s", json!([{ "incr": "n" }, { "reply": reply }])).exits(0);
    }
    drop(host);
    let log = project.path(".flatrun/data/0.jnl");
    let mut sound = fs::read(&log).unwrap();
    // The rest is padding.
    sound.truncate(2 << 20);
    // The key of the counter, as the second message writes it.
    let (second, _) = sound.windows(6).enumerate().filter(|(_, bytes)| bytes == b"ks\0p\0n").nth(1).unwrap();

    let flipped = [&sound[..second], b"S", &sound[second + 1..]].concat();
    for damaged in [flipped, sound[..second].to_vec(), Vec::new()] {
        fs::write(&log, &damaged).unwrap();
        for command in [&["send", "s", "hello"][..], &["status", "s"], &["verify"], &["serve"]] {
            let stderr = project.run(command).exits(1).stderr;
            assert!(stderr.contains("is damaged") && stderr.contains(".jnl"), "{stderr}");
        }
        assert!(fs::read(&log).unwrap() == damaged);
    }

    fs::write(&log, sound).unwrap();
    verify(&project);
    assert_eq!(counter(&project, "s", "n"), 3);
}
