// What each case of `refused.md` includes.

use flatrun_guest::executor::*;
use flatrun_guest::*;

#[step]
fn fetched(_: &mut Context, _: HttpResponse, _url: String) {}

#[step]
fn listed(_: &mut Context, _: Vec<u64>) {}

#[step]
fn raced(_: &mut Context, _: Winner<Received>) {}

#[on_message("a")]
fn take(_: &mut Context, _: Json) {}

fn get() -> Http {
    Http::new("GET", "")
}

fn compact(_: &mut Context, _: Fold) -> Result {
    Ok(())
}
