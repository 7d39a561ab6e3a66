//! A reducer that screens sees tools' results and streamed text before anyone else does.

use crate::driver::*;

const WITHHELD: &str =
    "withheld: this call ended and may have taken effect, but its result did not pass the checks";

/// Hides the word `secret` in every cell, and drops a proposal that has the word `drop`.
fn censor(input: &RunInput) -> Outcome {
    let Call::Reducer { proposals, .. } = &input.env.call else { panic!() };
    let rewritten = proposals.iter().flat_map(|proposal| {
        let text = Json::of(&proposal.outcome).as_str().replace("secret", "***");
        match serde_json::from_str(&text).unwrap() {
            Outcome::Done(effects) if !text.contains("drop") => {
                [vec![Effect::OnBehalfOf(proposal.program.clone())], effects].concat()
            }
            _ => Vec::new(),
        }
    });
    done(rewritten)
}

fn guarded(screen: bool, reducer: impl Fn(&RunInput) -> Outcome + 'static) -> Host {
    let mut host = Host::new(&["agent"]);
    host.code("reducer", reducer)
        .configure(|setup| (setup.reducer, setup.screen) = (Some(program("reducer")), screen));
    host.say("hi");
    host
}

fn signal(input: &RunInput) -> Option<&str> {
    match &input.env.call {
        Call::Reducer { event: Event::Signal(signal), .. } => Some(&signal.name),
        _ => None,
    }
}

impl Host {
    fn speak(&mut self, text: &str) -> &mut Self {
        self.stream(text).run()
    }

    /// What an end user has on the screen after each piece.
    fn shown(&self) -> Vec<String> {
        let pieces = self.updates.iter().filter_map(|update| match update {
            Update::Said(said) => Some(said),
            _ => None,
        });
        let show = |draft: &mut String, said: &Said| {
            *draft = if said.is_whole { said.text.clone() } else { format!("{draft}{}", said.text) };
            Some(draft.clone())
        };
        pieces.scan(String::new(), show).collect()
    }
}

#[test]
fn a_model_gets_a_result_only_as_the_reducer_passes_it() {
    let mut host = guarded(true, censor);
    let long = format!("{}secret", "x".repeat(100_000));
    host.utter("", &["1", "2", "3", "4"])
        .end(1, Attempt::Ok("a secret".into()))
        .end(2, Attempt::Ok("drop".into()));
    host.end(3, Attempt::failed("error", "secret")).end(4, Attempt::Ok(long.as_str().into()));
    let expected =
        [result("1", "a ***", false), result("2", WITHHELD, true), result("3", "error: ***", true)];
    assert_eq!(host.contexts[1][2..5], expected);
    assert_eq!(
        host.cells()[5],
        result("4", &long.replace("secret", "***"), false),
        "no attachment has the original"
    );
    assert!(host.contexts[1][5].tokens() < 10_000);
}

#[test]
fn without_screen_a_reducer_is_run_on_nothing_new_and_no_draft_is_shown() {
    let mut host = guarded(false, censor);
    host.utter("", &["1"]).end_last(Attempt::Ok("a secret".into())).speak("One. Two. ").control(stop());
    assert!(host.runs.iter().all(|run| signal(run).is_none()) && host.shown().is_empty());
    assert_eq!(host.cells()[2..], [result("1", "a secret", false), said("One. Two. ", &[])]);
    is!(host.last("cell-appended")["unscreened"], true);
}

#[test]
fn the_model_waits_while_the_reducer_asks_a_classifier_through_a_crash() {
    let mut host = guarded(true, |input| match &input.env.call {
        Call::Reducer { proposals, .. } if signal(input).is_some() => {
            done([spawn_then([work("read", json!(1))], proposals[0].outcome.clone())])
        }
        Call::Reducer { event: Event::Joined(joined), proposals } if proposals.is_empty() => {
            joined.after.captured.read().unwrap()
        }
        _ => puppet(input),
    });
    host.utter("", &["1"]).end_last(Attempt::Ok("fine".into())).crash();
    is!(host.started(), ["model", "shell", "read", "read"]);
    assert_eq!(host.end_last(Attempt::Ok(Json::null())).contexts[1][2], result("1", "fine", false));
}

#[test]
fn a_fault_on_a_result_holds_it_and_a_stop_or_an_abort_never_lets_it_through() {
    let failing = |outcome: Outcome| {
        let mut host =
            guarded(true, move |input| if signal(input).is_some() { outcome.clone() } else { censor(input) });
        host.utter("", &["1"]).end_last(Attempt::Ok("a secret".into()));
        host
    };
    let mut host = failing(fault("a bug"));
    is!((host.crash().state(), host.contexts.len()), ["blocked", 1]);
    host.code("mended", censor)
        .configure(|setup| Arc::make_mut(setup.reducer.as_mut().unwrap()).digest = "mended".into());
    assert_eq!(host.contexts[1][2], result("1", "a ***", false));

    let mut host = failing(fault("a bug"));
    host.control(stop());
    assert_eq!(host.cells()[2..], [result("1", WITHHELD, true)]);

    let mut host = failing(abort("no"));
    is!((host.terminals(), host.retry(None)), [["aborted"], "retried"]);
    assert_eq!(host.contexts[1][2..], [result("1", WITHHELD, true)]);
}

#[test]
fn a_result_is_not_lost_when_a_deploy_drops_the_program_that_made_the_call() {
    let accept: fn(&RunInput) -> Outcome = puppet;
    for (reducer, text) in [(accept, "a secret"), (censor, "a ***")] {
        let (mut host, mut mappers) = (guarded(true, reducer), Vec::new());
        host.utter("", &["1"]).configure(|setup| std::mem::swap(&mut setup.mappers, &mut mappers));
        host.end_last(Attempt::Ok("a secret".into())).configure(|setup| setup.mappers = mappers);
        assert_eq!(host.contexts[1][2..], [result("1", text, false)]);
    }
}

#[test]
fn a_draft_is_shown_by_whole_sentences_and_a_stop_keeps_only_what_passed() {
    let mut host = guarded(true, censor);
    let seq = host.seq();
    host.speak("It is a sec").speak("ret. The sec").speak("ret is\nout。And a sec");
    is!((host.shown(), host.seq()), [["It is a ***.", "It is a ***. The *** is\nout。"], seq]);
    let runs = host.runs.len();
    host.control(stop());
    assert_eq!(
        (&host.cells()[1..], host.runs.len()),
        (&[said("It is a ***. The *** is\nout。", &[])][..], runs)
    );
}

#[test]
fn nothing_but_the_text_comes_of_a_run_on_a_draft() {
    for outcome in [done([set("k", 1), spawn([shell()])]), abort("no"), fault("a bug")] {
        let notices = usize::from(outcome == fault("a bug"));
        let mut host =
            guarded(true, move |input| if signal(input).is_some() { outcome.clone() } else { puppet(input) });
        host.speak("One. ").speak("Two. ").utter("One. Two.", &[]);
        is!((host.shown(), host.kv(), host.started(), host.terminals()), [[], {}, ["model"], ["done"]]);
        assert_eq!(host.cells().len(), 2 + notices);
    }
}

#[test]
fn a_draft_that_the_reducer_changes_further_back_replaces_the_one_before() {
    let mut host = guarded(true, |input| match &input.env.call {
        Call::Reducer { proposals, .. } if Json::of(proposals).as_str().contains("Two") => {
            done(append([said("No.", &[])]))
        }
        _ => puppet(input),
    });
    is!(host.speak("One. ").speak("Two. ").shown(), ["One.", "No."]);
}

#[test]
fn the_runs_on_a_long_answer_cost_in_step_with_its_length() {
    let mut host = guarded(true, puppet);
    (0..3000).for_each(|_| _ = host.speak("A line.\n"));
    assert!(host.shown().iter().map(String::len).sum::<usize>() < 40 * 8 * 3000);
}
