//! `flatrun token`.

use anyhow::Result;
use flatrun::http::wire::TokenTerms;
use flatrun::{NewToken, Token};

use crate::cli::args::TokenArgs;
use crate::cli::exit::Exit;
use crate::cli::link::{Link, Route};
use crate::cli::output::{Output, one_line, time};

pub(in crate::cli) async fn run(link: &Link, args: TokenArgs, out: Output) -> Result<Exit> {
    let TokenArgs { identity, session: sessions, can, expires, revoke, .. } = args;
    match (identity, revoke) {
        // A program reads this more often than a person, so it is JSON either way.
        (Some(identity), _) => {
            let terms = TokenTerms { identity, sessions, can, expires };
            out.value(&link.post::<NewToken>(Route::host("tokens"), &terms).await?)?;
        }
        (_, Some(id)) => {
            let token: Token = link.delete(Route::host("tokens").then(&id)).await?;
            out.either(&token, one_line(&format!("Revoked a token of {}.", token.identity)))?;
        }
        _ => list(link, out).await?,
    }
    Ok(Exit::Done)
}

async fn list(link: &Link, out: Output) -> Result<()> {
    let mut tokens = Vec::<Token>::new();
    loop {
        let page: Vec<Token> =
            link.get(Route::host("tokens").with("after", tokens.last().map(|it| &it.id))).await?;
        if page.is_empty() {
            break;
        }
        tokens.extend(page);
    }
    if out.json {
        return Ok(tokens.iter().try_for_each(|token| out.value(token))?);
    }
    let row = |Token { id, identity, sessions, can, expires_at, .. }| {
        let can = Vec::from_iter(can.iter().map(ToString::to_string)).join(",");
        [id, identity, can, sessions.join(" "), expires_at.map_or("never".to_owned(), time)]
    };
    Ok(out.table(["ID", "IDENTITY", "CAN", "SESSIONS", "EXPIRES"], tokens.into_iter().map(row))?)
}
