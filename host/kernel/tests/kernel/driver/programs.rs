//! Programs for tests.

use super::*;

/// Does as its event says: a message's body holds an outcome under each program's name, and a
/// continuation holds one. Told nothing, a reducer accepts all and a strategy returns a short card.
pub fn puppet(input: &RunInput) -> Outcome {
    let told = |event: &Event| match event {
        Event::Message(message) => {
            message.body.read::<BTreeMap<String, Outcome>>().ok()?.remove(&input.program.name)
        }
        Event::Joined(joined) => joined.after.captured.read().ok(),
        Event::Settled(settled) => settled.control.after.as_ref()?.captured.read().ok(),
        Event::Signal(_) => None,
    };
    match &input.env.call {
        Call::Mapper(event) => told(event).unwrap_or(done([])),
        Call::Reducer { event, proposals } => told(event)
            .filter(|_| matches!(event, Event::Message(_)))
            .unwrap_or_else(|| done((0..proposals.len() as u32).map(Effect::Accept))),
        Call::Compact(_) => done([Effect::Card("card".into())]),
    }
}

pub fn broken(input: &RunInput) -> Outcome {
    match &input.env.call {
        Call::Mapper(Event::Message(_)) | Call::Reducer { event: Event::Message(_), .. } => puppet(input),
        _ => fault("a bug\n  at line 1"),
    }
}

/// The usual loop: a model call, its tools, and again.
pub fn agent(input: &RunInput) -> Outcome {
    let think = Effect::Spawn(Batch { after: then("model", done([])), ..batch([model()]) });
    match &input.env.call {
        Call::Mapper(Event::Message(message)) => {
            let heard = Effect::Append(user(&message.body.read::<String>().unwrap_or_default()));
            done([heard].into_iter().chain((input.env.views.open_work == 0).then_some(think)))
        }
        Call::Mapper(Event::Joined(joined)) if joined.after.label == "model" && !joined.seals.is_empty() => {
            match &joined.seals[0].seal {
                Seal::Ok(value) => {
                    let Ok(said) = value.read::<Utterance>() else { return abort("the model made no sense") };
                    let tools =
                        said.calls.iter().map(|call| answering(&call.id, work(&call.name, json!({}))));
                    let next = if said.calls.is_empty() { reply(&said.text) } else { spawn(tools) };
                    done([Effect::Append(Cell::Assistant(said)), next])
                }
                Seal::Cancelled(_) => done([think]),
                _ => abort("the model failed"),
            }
        }
        _ => done([think]),
    }
}

/// Asks a model about the fold, and makes its text the card.
pub fn summarize(input: &RunInput) -> Outcome {
    let Call::Compact(fold) = &input.env.call else { return abort("not a fold") };
    match fold.joined.as_ref().map(|joined| &joined.seals[0].seal) {
        None => done([spawn([work("model", json!({ "cells": fold.cells }))])]),
        Some(Seal::Ok(value)) => done([Effect::Card(value.read::<Utterance>().unwrap().text)]),
        Some(_) => abort("the model failed"),
    }
}
