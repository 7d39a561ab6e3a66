//! The sandbox wall. Only this module knows the generated bindings.

mod lift;
mod lower;
#[cfg(target_os = "unknown")]
pub(crate) mod stderr;

use bindings::flatrun::program::{snapshot, types as wit};

use crate::context::Env;
use crate::{Cell, Context, Json, Program};

#[allow(missing_docs, unsafe_code, clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit/program.wit", world: "program", pub_export_macro: true });
}

#[allow(unsafe_code, clippy::all)]
mod entropy {
    wit_bindgen::generate!({ path: "wit/random.wit", world: "entropy", generate_all });
}

/// Carries out the world's one export.
pub fn run(program: &Program, env: wit::Env) -> wit::Outcome {
    // With WASI the standard library reports panics itself.
    #[cfg(target_os = "unknown")]
    std::panic::set_hook(Box::new(|panic| crate::log!("{panic}")));

    let wit::Env { session, now_ms, seed, settings, views, call, extra } = env;
    let (settings, views, extra) = (Json(settings), lift::views(views), Json(extra));
    let cx = Context::new(Env { session, now_ms, seed, settings, views, extra }, Host);
    lower::outcome(program.run(cx, lift::call(call)))
}

pub(crate) struct Host;

impl Host {
    pub fn get(&self, key: &str) -> Option<Json> {
        snapshot::get(key).map(Json)
    }

    pub fn scan(&self, prefix: &str, after: Option<&str>, limit: u32) -> Vec<(String, Json)> {
        all(snapshot::scan(prefix, after, limit), |entry| (entry.key, Json(entry.value)))
    }

    pub fn cells(&self, start: u64, limit: u32) -> Vec<Cell> {
        all(snapshot::cells(start, limit), lift::cell)
    }

    pub fn blob(&self, digest: &str, offset: u64, length: u32) -> Option<Vec<u8>> {
        snapshot::blob(digest, offset, length)
    }

    pub fn fill_random(&self, buffer: &mut [u8]) {
        buffer.copy_from_slice(&entropy::wasi::random::random::get_random_bytes(buffer.len() as u64));
    }
}

fn all<A, B>(items: Vec<A>, convert: impl FnMut(A) -> B) -> Vec<B> {
    items.into_iter().map(convert).collect()
}
