//! Steps after a condition, in a reducer and in a strategy.

mod conditions {
    use super::super::*;

    #[on_message]
    fn start(cx: &mut Context, how: String) -> Result {
        let control = Control::new(Condition::NeedElicit, "meta");
        match how.as_str() {
            "ask" => cx.spawn(Ask::new("?").then(answered { note: how })),
            "answer" => return cx.raise(control.then(answered { note: how })),
            "settlement" => return cx.raise(control.then(settled {})),
            "fold" => drop(cx.fold()?),
            _ => return cx.raise(control),
        }
        Ok(())
    }

    #[step]
    fn answered(cx: &mut Context, answer: Answer, note: String) {
        cx.reply(format!("{} {} {note}", answer.restart, answer.payload));
    }

    #[step]
    fn settled(cx: &mut Context, settlement: Settlement) {
        cx.reply(format!("{:?} {}", settlement.condition, settlement.meta));
    }

    mapper!([start, answered, settled]);

    #[test]
    fn one_step_serves_a_control_and_a_question() {
        let mut session = Session::new(program());
        assert_eq!(session.send("answer").settle("reject", 1).reply::<String>(), "reject 1 answer");
        session.send("ask").seal(0, Seal::ok(json!({"restart": "confirm"})));
        assert_eq!(session.reply::<String>(), "confirm null ask");
        assert_eq!(
            session.send("settlement").settle("confirm", ()).reply::<String>(),
            r#"NeedElicit "meta""#
        );
        assert_eq!(*session.send("no step").settle("confirm", ()).outcome(), Outcome::Done(Vec::new()));
    }

    #[test]
    fn a_mapper_has_no_fold() {
        assert!(Session::new(program()).send("fold").fault_reason().contains("compact strategy"));
    }
}

mod reducer {
    use super::super::*;

    fn review(cx: &mut Context, _: Event, proposals: Vec<Proposal>) -> Result {
        cx.spawn(Ask::new("?").then(approved { proposals }));
        Ok(())
    }

    #[step]
    fn approved(cx: &mut Context, _: Answer, proposals: Vec<Proposal>) {
        for proposal in &proposals {
            cx.on_behalf_of(&proposal.program, proposal.effects().to_vec());
        }
    }

    reducer!(review, [approved]);

    #[test]
    fn only_its_own_joins_go_to_its_steps() {
        let spawn = Effect::Spawn(Batch::one(Echo(1)).then("of the mapper"));
        let join = Joined { after: Continuation::new("approved"), seals: Vec::new(), remaining: 0 };
        let mut session = Session::new(program());
        session.propose(Event::Joined(join), [Proposal::new("mapper", Outcome::Done(vec![spawn.clone()]))]);
        session.seal(0, Seal::ok(json!({"restart": "confirm"})));
        assert_eq!(session.effects(), [Effect::OnBehalfOf("mapper".into()), spawn]);
    }
}

mod strategy {
    use super::super::*;

    fn compact(cx: &mut Context, fold: Fold) -> Result {
        cx.spawn(Model::new().cells(fold.cells).then(written { by: "host".into() }));
        Ok(())
    }

    fn forced(cx: &mut Context, fold: Fold) -> Result {
        cx.spawn(Model::new().cells(fold.cells).then(written { by: "person".into() }));
        Ok(())
    }

    #[step]
    fn written(cx: &mut Context, completion: Completion, by: String) -> Result {
        cx.card(format!("{by} {} {}", completion.text, cx.fold()?.cells[0]));
        Ok(())
    }

    strategy!(compact, forced, [written]);

    #[test]
    fn a_step_takes_the_join_and_can_read_the_fold() {
        for (reason, card) in
            [(CompactReason::Need, "host said cell"), (CompactReason::User, "person said cell")]
        {
            let mut session = Session::new(program());
            session.fold(Fold { reason, ..Fold::new([Cell::user("cell")]) });
            assert_eq!(session.seal(0, Seal::ok(json!({"text": "said", "finish": "stop"}))).card(), card);
        }
    }
}
