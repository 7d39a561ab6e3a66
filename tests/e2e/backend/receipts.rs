//! What a receipt says of a message that nothing is known to take.

use super::*;

#[test]
fn a_receipt_warns_only_if_no_mapper_and_no_work_takes_the_topic() {
    let (project, _host) = Project::puppet("topics = ['chat']").served();
    let args = |session, topic| ["send", session, "hi", "--topic", topic, "--no-wait"];
    let warning = |session, topic| project.run(&args(session, topic)).exits(0).line()["warning"].take();
    project.tell("waits", json!([spawn("inbox", json!({ "topic": "payment" }), json!([]))])).exits(3);
    assert_says(&warning("new", "paymnet"), &["no mapper takes the topic `paymnet`", "it was rejected"]);
    assert_says(&warning("waits", "paymnet"), &["no work waits on it", "will be rejected unless"]);
    assert_says(&project.run_plain(&args("waits", "paymnet")).exits(0).stderr, &["warning", "`paymnet`"]);
    assert_eq!([warning("waits", "chat"), warning("waits", "payment")], [Value::Null, Value::Null]);
}
