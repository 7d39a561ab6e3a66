use flatrun_guest::testing::Session;
use flatrun_guest::{Cell, Fold, ToolCall, json};

#[test]
fn the_card_is_the_first_cell_that_a_model_saw() {
    let call = Cell::assistant("Looking.", [ToolCall::new("c1", "shell", json!({"command": "ls"}))]);
    let cases = [
        (Cell::user("Fix the build."), "Fix the build."),
        (Cell::Card("Fix the build.".into()), "Fix the build."),
        (call, "Looking.\n[call c1: shell {\"command\":\"ls\"}]"),
    ];
    for (first, card) in cases {
        let fold = Fold::new([Cell::Notice("for people".into()), first, Cell::user("later")]);
        assert_eq!(Session::new(super::program()).fold(fold).card(), card);
    }
}
