//! What programs call for tokens draws on the run's key, and their other generators on its seed.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use sha2::{Digest, Sha256};

use super::*;

in_every_language!(tokens_come_from_the_runs_key);

/// In hex, the start of what WASI gives the session's first run, worked out from the journal alone.
fn key_stream(served: &Served, session: &str) -> String {
    let journal = served.client.journal(session);
    let of_kind = |kind| served.client.records(session, kind).remove(0);
    let key = journal.iter().find_map(|record| record["key"].as_str()).unwrap();
    let numbers = [&of_kind("run")["event"], &of_kind("message-admitted")["at"]];
    let numbers = numbers.map(|number| number.as_u64().unwrap().to_be_bytes());
    let key = Sha256::new_with_prefix(key).chain_update(numbers.as_flattened()).chain_update("p").finalize();
    // Python's runtime first draws a few KiB for itself.
    let mut stream = [0; 4096];
    ChaCha20Rng::from_seed(key.into()).fill_bytes(&mut stream);
    stream.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The top 53 bits of the first word of SplitMix64.
fn first_math_random(seed: u64) -> u64 {
    let state = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (mixed ^ (mixed >> 31)) >> 11
}

fn tokens_come_from_the_runs_key(language: &str) {
    let served = Served::new(&mapper(language, ""));
    let [drawn, other] = ["s", "t"].map(|session| served.reply(session, "tokens", &json!(null)));
    let stream = key_stream(&served, "s");
    let mut rest = stream.as_str();
    assert!(drawn["bytes"][0].is_string());
    for bytes in drawn["bytes"].as_array().unwrap() {
        (_, rest) = rest.split_once(bytes.as_str().unwrap()).unwrap_or_else(|| panic!("{bytes} in {stream}"));
    }
    if ["python", "js"].contains(&language) {
        let uuid = drawn["uuid"].as_str().unwrap();
        let parts: Vec<&str> = uuid.split('-').collect();
        assert_eq!(Vec::from_iter(parts.iter().map(|part| part.len())), [8, 4, 4, 4, 12]);
        assert!(parts[2].starts_with('4') && parts[3].starts_with(['8', '9', 'a', 'b']), "{uuid}");
        assert!(rest.contains(&parts[..2].concat()) && rest.contains(parts[4]), "{uuid} in {stream}");
    }
    match language {
        "js" => assert_eq!(drawn["random"], first_math_random(drawn["seed"].as_u64().unwrap())),
        "python" | "c" => assert_eq!(drawn["follows"], true),
        _ => {}
    }
    // Some releases of the C library run a generator of their own, which they key from `getentropy`.
    if language == "c" {
        assert_ne!(drawn["derived"], other["derived"]);
    }
    assert_eq!(served.project.run(&["replay", "s"]).exits(0).line()["changed"], 0);
}
