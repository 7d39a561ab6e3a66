//! Properties of the context, over random transcripts and floors, through several folds in a row.

use fastrand::Rng;
use flatrun_kernel::context::unpaired;

use flatrun_kernel::driver::Storage;

use crate::driver::*;

/// A text that no other cell has.
fn text(rng: &mut Rng) -> String {
    let longest = if rng.u8(..8) == 0 { 900 } else { 60 };
    format!("{:x}{}", rng.u64(..), "é".repeat(rng.usize(..longest)))
}

/// Call ids come again in later rounds, as some providers have them.
fn turn(rng: &mut Rng) -> Vec<Cell> {
    let mut cells = Vec::new();
    for _ in 0..rng.usize(..9) {
        match rng.u8(..8) {
            0 | 1 => cells.push(user(&text(rng))),
            2 => cells.push(Cell::Notice(text(rng))),
            3 => cells.push(said(&text(rng), &[])),
            _ => {
                let mut ids = ["x", "y", "z"][..rng.usize(1..=3)].to_vec();
                let calls =
                    ids.iter().map(|id| call(id, if rng.bool() { "read" } else { "shell" })).collect();
                let words = if rng.bool() { text(rng) } else { String::new() };
                cells.push(Cell::Assistant(Utterance { text: words, calls, opaque: None }));
                rng.shuffle(&mut ids);
                for id in ids {
                    cells.extend((rng.u8(..8) == 0).then(|| Cell::Notice(text(rng))));
                    cells.push(result(id, &text(rng).chars().take(250).collect::<String>(), rng.bool()));
                }
            }
        }
    }
    // The host closes a round that its turn leaves open.
    cells.truncate(rng.usize(..=cells.len() * 4));
    cells
}

fn visible(cells: &[Cell]) -> Vec<Cell> {
    cells.iter().filter(|cell| !matches!(cell, Cell::Notice(_))).cloned().collect()
}

/// Asserts what a fold that has just committed must leave.
fn check_cutoff(host: &mut Host, before: &[Cell], rules: CompactRules, window: u64) {
    let (context, stored) = (host.context(), host.nodes[S].store.tables.cells.clone());
    let cutoff = host.session().state().cutoff().unwrap().clone();
    let kept = visible(&host.cells()[cutoff.keep as usize..]);
    assert!(context.ends_with(&kept) && context[0] == Cell::Card(cutoff.card));

    let rounds = |cells: &[Cell]| cells.iter().filter(|cell| matches!(cell, Cell::Assistant(_))).count();
    assert!(rounds(&kept) >= rounds(before).min(rules.keep_rounds as usize));
    let squeezed = &host.cells()[cutoff.squeeze as usize..cutoff.keep as usize];
    assert!(rounds(squeezed) <= rules.keep_rounds as usize);

    let fold = &host.fold().cells;
    assert!(unpaired(fold).is_none() && host.fold().full == before);
    let prompts = before.iter().filter(|cell| matches!(cell, Cell::User(_)));
    assert!(prompts.clone().all(|prompt| context.contains(prompt) != fold.contains(prompt)));

    // The cells that earlier folds had left, among which are the newest turns.
    let live = stored.iter().filter(|each| {
        !matches!(each.cell, Cell::Notice(_))
            && (each.index >= cutoff.squeeze || context.contains(&each.cell) || fold.contains(&each.cell))
    });
    let live: Vec<_> = live.collect();
    let newest = live.chunk_by(|a, b| a.turn == b.turn).rev().take(rules.keep_turns as usize).flatten();
    let newest: Vec<Cell> = newest.map(|each| each.cell.clone()).collect();
    let verbatim = |cell: &&Cell| tokens(&newest) <= window / 2 || matches!(cell, Cell::User(_));
    assert!(newest.iter().filter(verbatim).all(|cell| context.contains(cell)));
}

/// Plays a random conversation, and returns how each of its folds ended.
fn converse(seed: u64) -> Vec<String> {
    let (mut host, mut rng) = (Host::new(&["a"]), Rng::with_seed(seed));
    host.code("fails", |_| abort("no")).executor("read", |rules| rules.regeneratable = true).tell([]);
    for step in 0..16 {
        let (before, stored, folds) = (host.context(), host.cells(), host.folds().len());
        if rng.u8(..5) < 3 {
            let context = host.tell(append(turn(&mut rng))).context();
            assert_eq!(context, [before, visible(&host.cells()[stored.len()..])].concat());
        } else {
            let rules = CompactRules { trigger: 0.9, keep_turns: rng.u32(..4), keep_rounds: rng.u32(..4) };
            let window = rng.u64(100..4000);
            host.configure(|setup| setup.compact = rules).window(window);
            // With so wide a window in the config, no cell is cut. Cuts have tests of their own.
            host.configure(|setup| setup.windows.extend([("wide".into(), 100_000)]));
            host.strategy(if rng.u8(..4) == 0 { "fails" } else { "compact" })
                .control(compact(&step.to_string()));
            match &*host.folds()[folds] {
                "committed" => check_cutoff(&mut host, &before, rules, window),
                _ => assert_eq!(host.context(), before),
            }
        }
        let (context, state) = (host.context(), host.nodes[S].session.state());
        let live = host.nodes.live_cells(S, state.cutoff(), state.cells()).unwrap();
        assert_eq!((unpaired(&context), &state.context(live)), (None, &context));
        assert_eq!(host.status().context_tokens, tokens(&context));
        assert!(host.cells().starts_with(&stored) && !host.terminals().contains(&json!("aborted")));
    }
    host.folds()
}

#[test]
fn f7_f11_folds_keep_pairs_floors_and_stored_cells() {
    let endings: Vec<String> = crate::sim::each_seed(0..60, converse).concat();
    let count = |ending: &str| endings.iter().filter(|each| *each == ending).count();
    assert!(count("committed") * 4 > endings.len() && count("aborted") > 0 && count("keep-all") > 0);
}
