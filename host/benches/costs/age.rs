//! A step late in a very long session, beside one in a short session.

use std::time::Instant;

use flatrun::{Host, Message};
use serde_json::json;

use crate::{guest, percentile, scratch};

const CHAIN: u32 = 1000;
const ROUNDS: usize = 15;

pub async fn measure() {
    let dir = scratch();
    let open = async |name: &str, durability: &str| {
        let config = format!(
            "store = '{name}'\ndurability = '{durability}'\n[[mapper]]\nname = 'steps'\ncomponent = '{}'",
            guest("steps").display()
        );
        Host::builder().config_text(config, dir.path()).open().await.unwrap()
    };
    let chain = async |host: &Host, session: &str| {
        let began = Instant::now();
        let answer = host.session(session).send(Message::new(json!({ "chain": CHAIN }))).await.unwrap();
        assert!(answer.reply.is_some(), "{answer:?}");
        began.elapsed() / CHAIN
    };
    // Syncs would only make it slower to grow old.
    let old = open("old", "process").await;
    for _ in 0..1_000_000 / CHAIN {
        chain(&old, "old").await;
    }
    old.close().await.unwrap();

    // Each in a store of its own, so that the short sessions do not share the long one's costs.
    let (old, young) = (open("old", "sync").await, open("young", "sync").await);
    let (mut late, mut early) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        chain(&young, &round.to_string()).await;
        early.push(chain(&young, &round.to_string()).await);
        late.push(chain(&old, "old").await);
    }
    let (late, early) = (percentile(&mut late, 50), percentile(&mut early, 50));
    println!(
        "late step      {late:.1?} after 1,000,000 events, {:.2}x the {early:.1?} after 1,000",
        late.div_duration_f64(early)
    );
    old.close().await.unwrap();
    young.close().await.unwrap();
}
