//! Mutated modules and components, given to the checks that come before wasmtime's own.

use wasmparser::{Parser, Payload};

use super::*;
use crate::mutate::{self, fuzz, pick};

/// Most edits keep the length, or the sections would never add up.
fn mutated(rng: &mut fastrand::Rng, good: &[u8]) -> Vec<u8> {
    if rng.u8(..8) == 0 {
        return mutate::bytes(rng, good);
    }
    let mut bytes = good.to_vec();
    for _ in 0..pick(rng, &[1, 1, 2, 4]) {
        let at = rng.usize(..bytes.len());
        let choices = [0, 0x7f, 0xff, bytes[at].wrapping_add(1), bytes[at].wrapping_sub(1), rng.u8(..)];
        bytes[at] = pick(rng, &choices);
    }
    bytes
}

fn imported_by(component: &[u8]) -> Vec<String> {
    let (mut depth, mut names) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(component) {
        match payload.unwrap() {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                let imports = imports.into_iter().map(Result::unwrap);
                let instances =
                    imports.filter(|each| matches!(each.ty, wasmparser::ComponentTypeRef::Instance(_)));
                names.extend(instances.map(|each| each.name.name.to_owned()));
            }
            _ => {}
        }
    }
    names
}

#[test]
fn a_file_is_refused_with_a_reason_or_imports_only_what_is_offered() {
    let module = module("", "(call $say (i64.const 7))");
    let good = [wrap::into_component(&module).unwrap(), module];
    fuzz(1000, |rng| {
        let good = rng.choice(&good).unwrap();
        let bytes = mutated(rng, good);
        let checked = wrap::is_core_module(&bytes)
            .and_then(|is_core| if is_core { wrap::into_component(&bytes) } else { Ok(bytes.clone()) })
            .and_then(|component| flat::check(&component).map(|()| component));
        match &checked {
            Ok(component) => {
                let offered =
                    |name: &String| name.starts_with("flatrun:program/") || name.starts_with("wasi:");
                assert!(imported_by(component).iter().all(offered));
                // Compiling is slow, so only a few go all the way.
                if rng.u8(..32) == 0
                    && let Ok(loaded) = SANDBOX.load(&bytes)
                {
                    let ran = run_within(&loaded, &Bounds { fuel: 1_000_000, ..BOUNDS });
                    assert!(matches!(ran, Ran::Finished { .. } | Ran::OutOfFuel { .. }), "{ran:?}");
                }
            }
            Err(error) => assert!(!error.to_string().is_empty()),
        }
        checked.is_ok()
    });
}
