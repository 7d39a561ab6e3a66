//! Adopted code through exports, imports and deletions.

use super::*;

fn source_host() -> Served {
    let served = Served::new(&replying("config"), "allow = ['post']");
    let acme = served.customer("acme");
    acme.adopts("acme-*", &replying("before"));
    acme.adopts("acme-*", &handling("if (body) cx.post(body, 'chat', 0); cx.reply('acme')"));
    served.api.adopts("unused", &replying("unused"));
    served.api.reply_to("acme-1", json!(0));
    served
}

fn import_from(source: &Served, target: &Served, session: &[&str]) {
    target
        .project
        .import(source.project.run_plain(&[&["export"], session].concat()).exits(0).stdout)
        .exits(0);
}

#[test]
fn a_whole_export_moves_every_adoption_with_its_scope_and_its_way_back() {
    let (source, target) = (source_host(), Served::new(&replying("config"), "allow = ['post']"));
    import_from(&source, &target, &[]);
    assert_eq!(target.api.get("/v1/adoptions").1, source.api.get("/v1/adoptions").1);
    assert_eq!(
        ["acme-1", "acme-2", "unused"].map(|id| target.api.reply_to(id, json!(0))),
        ["acme", "acme", "unused"]
    );
    assert_says(&target.api.fault_on("acme-1", json!("globex-1")), &["outside the sessions"]);
    target.project.run(&["adopt", "--session", "acme-*", "p=", "--previous"]).exits(0);
    assert_eq!(target.api.reply_to("acme-1", json!(0)), "before");
    target.assert_sound();
}

#[test]
fn an_import_beside_other_sessions_changes_the_code_of_none_of_them() {
    let source = source_host();
    for session in [&["acme-1"][..], &[]] {
        let target = Served::new(&replying("config"), "");
        target.api.reply_to("acme-2", json!(0));
        import_from(&source, &target, session);
        assert_eq!(["acme-1", "acme-2"].map(|id| target.api.reply_to(id, json!(0))), ["acme", "config"]);
        target.assert_sound();
    }
}

#[test]
fn deleting_every_session_that_ran_the_code_leaves_the_code() {
    let served = source_host().killed_and_restarted();
    served.project.run(&["delete", "acme-1"]).exits(0);
    let served = served.killed_and_restarted();
    assert_eq!(["acme-1", "unused"].map(|id| served.api.reply_to(id, json!(0))), ["acme", "unused"]);
    served.project.run(&["adopt", "--session", "acme-*", "p=", "--previous"]).exits(0);
}
