//! A message id that comes again.

use crate::driver::*;

#[test]
fn an_id_again_with_other_content_is_a_conflict_whether_it_is_open_or_over() {
    for is_open in [true, false] {
        let mut host = Host::new(&["a"]);
        host.tell(is_open.then(|| spawn([shell()])));
        let with =
            |body: &str| Incoming { body: Json::parse(body).unwrap(), ..message("id", "chat", json!(0)) };
        let first = with(r#"{"a": 1, "b": {"x": 1, "y": 2}}"#);
        assert_eq!(host.admit(first.clone()), Ok(Admission::New));
        let seq = host.crash().seq();
        assert_ne!(host.admit(with(r#"{"b": {"y": 2, "x": 1}, "a": 1}"#)).unwrap(), Admission::New);
        let attachments = vec![("text/plain".into(), vec![1])];
        for other in
            [with("2"), Incoming { topic: "side".into(), ..first.clone() }, Incoming { attachments, ..first }]
        {
            assert_eq!(host.admit(other), Err(Refusal::Conflict("id".into())));
        }
        assert_eq!(host.seq(), seq);
    }
}
