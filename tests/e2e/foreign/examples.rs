//! examples/customer-rules and examples/automation, as their READMEs use them.

use super::*;

fn copy_of(example: &str) -> Project {
    let project = Project::empty();
    for file in
        std::fs::read_dir(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(example))
            .unwrap()
            .flatten()
    {
        if file.file_type().unwrap().is_file() {
            project.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
    }
    project
}

#[test]
fn a_customer_uploads_its_rules_with_a_scoped_token() {
    let served = Served::of(copy_of("customer-rules"));
    let (acme, _) = served.api.scoped("acme", &["acme/*"], &["deploy", "send", "read"]);
    let upload =
        |source: &str| acme.adopt(&json!({ "program": "rules", "sessions": "acme/*", "source": source })).1;
    let price = |session, order: Value| {
        served.project.run(&["send", session, "--topic", "order", "--data", &order.to_string()]).reply()["cents"].clone()
    };
    let (rules, with_coupon) = (served.project.read("acme.ts"), json!({ "cents": 5000, "coupon": "acme10" }));
    assert_eq!(price("acme/order-1", json!({ "cents": 5000 })), 5000);
    assert_eq!(upload(&rules)["status"], "adopted");
    assert_eq!(
        ["acme/order-2", "globex/order-1"].map(|session| price(session, with_coupon.clone())),
        [4500, 5000]
    );

    let refused = upload(&rules.replace("coupon?.", "coupon."));
    assert_eq!(
        (&refused["status"], &refused["report"]["findings"][0]["sessions"]),
        (&json!("refused"), &json!(["acme/order-1"]))
    );
    assert_eq!(price("acme/order-3", json!({ "cents": 200_000 })), 200_000);
    assert_eq!(served.project.await_record("acme/reviews", "kv-set", 1)["key"], "session:acme/order-3");
    served.project.run(&["adopt", "--session", "acme/*", "rules="]).exits(0);
    assert_eq!(price("acme/order-4", with_coupon), 5000);
}

#[test]
fn the_automation_that_a_model_writes_survives_a_kill() {
    let pages = [&b"10"[..], b"10"].into_iter().chain([&b"12"[..]; 60]);
    let (site, project) =
        (Site::start(pages.map(|page| response(200, "", page)).collect()), copy_of("automation"));
    for file in ["flatrun.toml", "script.jsonl"] {
        project.write(file, project.read(file).replace("127.0.0.1:8000", &site.host()));
    }
    let served = Served::of(project);
    assert_says(
        &served.api.reply_to("ada", json!("Watch the price, and tell me what changed")),
        &["I will check"],
    );
    let child = served.project.run(&["programs", "ada"]).line()["session"].as_str().unwrap().to_owned();
    served.api.await_record(&child, "kv-set", 1);

    let served = served.killed_and_restarted();
    assert_says(
        &served.api.await_record("ada", "turn-ended", 2)["reply"].as_str().unwrap(),
        &["has changed", r#""before":"10","now":"12""#],
    );
    served.project.run(&["programs", "ada", "prices", "--end"]).exits(0);
    assert_eq!(served.api.await_record(&child, "turn-ended", 1)["status"], "stopped");
    assert_eq!(
        served.api.records("ada", "work-minted").iter().filter(|it| it["executor"] == "model").count(),
        3
    );
    served.assert_sound();
}
