//! Makes, finds and revokes scoped tokens. The store keeps each under its id, with a digest of its secret.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::names::{check_name, is_identity};
use flatrun_kernel::record::Record;
use flatrun_kernel::state::Tables;
use flatrun_runtime::runtime::{Runtime, now_ms};
use flatrun_store::{HOST, Store};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::sleep;

use super::{Event, Events, Host, Permission};

/// The namespace in the host's own KV.
const TOKENS: &str = "tokens";
const PREFIX: &str = "frt_";
/// An id starts with its expiry in this many hex digits, so that the expired tokens are the first in the store.
const EXPIRY_DIGITS: usize = 12;
const NEVER: u64 = (1 << (4 * EXPIRY_DIGITS)) - 1;
const ID_BYTES: usize = EXPIRY_DIGITS + 16;
/// The expired tokens that each new one removes.
const PRUNED_AT_ONCE: usize = 16;
const PAGE: usize = 1000;
const MOST_PATTERNS: usize = 64;
/// A request that is over by then is never watched for a revocation.
const WATCH_AFTER: Duration = Duration::from_millis(100);
const AFTER_AN_ERROR: Duration = Duration::from_millis(500);
/// The wall clock may jump, so an expiry is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// What a scoped token allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Token {
    /// What to revoke it by. It is no secret.
    pub id: String,
    /// The sender of its messages, and the actor of its controls.
    pub identity: String,
    /// Patterns of the sessions that it reaches, in which `*` stands for any text.
    pub sessions: Vec<String>,
    /// Its permissions.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub can: Vec<Permission>,
    /// In Unix milliseconds. With none, it lasts until it is revoked.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub expires_at: Option<u64>,
}

/// A token that has just been made.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct NewToken {
    /// What to revoke it by.
    pub id: String,
    /// The secret, which the host cannot show again.
    pub token: String,
    /// In Unix milliseconds.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub expires_at: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    token: Token,
    sha256: String,
}

/// Changes whenever any host revokes a token.
#[derive(Default)]
pub(super) struct Revocations(OnceLock<watch::Receiver<()>>);

impl Host {
    /// Makes a scoped token for the HTTP API. With no `lifetime` it never expires.
    ///
    /// ```
    #[doc = include_str!("example.md")]
    /// use flatrun::Permission::{Read, Send};
    ///
    /// let hour = std::time::Duration::from_secs(3600);
    /// let made = host.create_token("ada", &["ada/*"], &[Send, Read], Some(hour)).await?;
    /// assert_eq!(host.find_token(&made.token).await?.map(|it| it.identity).as_deref(), Some("ada"));
    /// host.revoke_token(&made.id).await?;
    /// assert!(host.find_token(&made.token).await?.is_none());
    /// # Ok(host.close().await?)
    /// # }
    /// ```
    pub async fn create_token(
        &self,
        identity: &str,
        sessions: &[impl AsRef<str>],
        can: &[Permission],
        lifetime: Option<Duration>,
    ) -> Result<NewToken> {
        let lifetime = lifetime.map(|it| u64::try_from(it.as_millis()).unwrap_or(u64::MAX));
        let expires_at = lifetime.map(|ms| now_ms().saturating_add(ms).min(NEVER - 1));
        let id =
            format!("{:0EXPIRY_DIGITS$x}{:.16}", expires_at.unwrap_or(NEVER), flatrun_system::random::id());
        let secret = format!("{PREFIX}{id}_{}", flatrun_kernel::digest(&flatrun_system::random::key()));
        let sessions = sessions.iter().map(|pattern| pattern.as_ref().to_owned()).collect();
        let token =
            Token { id: id.clone(), identity: identity.to_owned(), sessions, can: can.to_vec(), expires_at };
        check(&token).map_err(Error::Invalid)?;
        let stored = Stored { token, sha256: flatrun_kernel::digest(secret.as_bytes()) };
        let store = move |runtime: &Arc<Runtime>| {
            let oldest = runtime.store.scan(HOST, TOKENS, "", None, PRUNED_AT_ONCE)?.into_iter();
            let mut rows =
                BTreeMap::from_iter(oldest.filter(|(id, _)| *id < unexpired()).map(|(id, _)| (id, None)));
            rows.insert(stored.token.id.clone(), Some(Json::of(&stored)));
            runtime.deployer.journal.append(&[], tables(rows))
        };
        self.health()?;
        self.runtime().read(store).await?;
        Ok(NewToken { id, token: secret, expires_at })
    }

    /// A page of the tokens that stand, after the one with the id `after`. Those that expire first come first.
    pub async fn tokens(&self, after: Option<&str>) -> Result<Vec<Token>> {
        let after = format!("{:.ID_BYTES$}", after.unwrap_or_default()).max(unexpired());
        let page = move |runtime: &Arc<Runtime>| {
            let rows = runtime.store.scan(HOST, TOKENS, "", Some(&after), PAGE)?;
            rows.iter().map(|(_, row)| Ok(row.read::<Stored>().map_err(Error::damaged)?.token)).collect()
        };
        self.runtime().read(page).await
    }

    /// Ends a token on every host, with its open streams. It fails with [`Error::NotFound`] if none has this id.
    pub async fn revoke_token(&self, id: &str) -> Result<Token> {
        let (id, actor) = (id.to_owned(), self.actor.clone());
        let revoke = move |runtime: &Arc<Runtime>| {
            let missing =
                || Error::NotFound("no token has that id; it may have expired or been revoked".to_owned());
            let Stored { token, .. } = read(&*runtime.store, &id)?.ok_or_else(missing)?;
            let record = Record::TokenRevoked { id: id.clone(), identity: token.identity.clone(), actor };
            runtime.deployer.journal.append(&[record], tables([(id, None)].into())).map(|()| token)
        };
        self.runtime().read(revoke).await
    }

    /// The token that has this secret, unless it has expired or is revoked.
    pub async fn find_token(&self, secret: &str) -> Result<Option<Token>> {
        let Some((id, _)) = secret.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_')) else {
            return Ok(None);
        };
        // Digests are compared, so the time that it takes tells nothing of the secret.
        let sha256 = flatrun_kernel::digest(secret.as_bytes());
        Ok(self.stored_token(id).await?.filter(|stored| stored.sha256 == sha256).map(|stored| stored.token))
    }

    /// Waits until the token expires or is revoked.
    pub async fn token_ended(&self, token: &Token) {
        sleep(WATCH_AFTER).await;
        let mut revocations =
            self.shared.revocations.0.get_or_init(|| watch_revocations(self.runtime())).clone();
        let revoked = async {
            loop {
                revocations.mark_unchanged();
                match self.stored_token(&token.id).await {
                    Ok(None) => return,
                    Ok(Some(_)) if revocations.changed().await.is_ok() => {}
                    _ => sleep(AFTER_AN_ERROR).await,
                }
            }
        };
        let expired = async {
            while let left @ 1.. = token.expires_at.unwrap_or(NEVER).saturating_sub(now_ms()) {
                sleep(Duration::from_millis(left).min(LONGEST_SLEEP)).await;
            }
        };
        tokio::select! { () = revoked => {}, () = expired => {} }
    }

    async fn stored_token(&self, id: &str) -> Result<Option<Stored>> {
        let (runtime, id) = (self.runtime(), id.to_owned());
        // A folder's store answers from memory, sooner than another thread could be woken.
        match runtime.is_shared() {
            true => runtime.read(move |runtime| read(&*runtime.store, &id)).await,
            false if runtime.over().is_cancelled() => Err(runtime.why_over()),
            false => read(&*runtime.store, &id),
        }
    }
}

fn check(Token { identity, sessions, can, .. }: &Token) -> Result<(), String> {
    check_name("an identity", identity)?;
    sessions.iter().try_for_each(|pattern| check_name("a pattern of sessions", pattern))?;
    if !is_identity(identity) {
        Err(format!(
            "`{identity}` cannot be an identity, which has no colon and is not `host`, `policy` or `library`"
        ))
    } else if can.is_empty() {
        Err("a token needs at least one permission".to_owned())
    } else if sessions.len().max(can.len()) > MOST_PATTERNS {
        Err(format!("a token has at most {MOST_PATTERNS} patterns, and as many permissions"))
    } else if let Some(lone) = can.iter().find(|it| it.is_about_sessions() && sessions.is_empty()) {
        Err(format!("`{lone}` needs a pattern of the sessions that it is for, or `*` for all"))
    } else if !sessions.is_empty() && !can.iter().any(Permission::is_about_sessions) && *sessions != ["*"] {
        Err("`work` and `metrics` reach every session, so they take no pattern".to_owned())
    } else {
        Ok(())
    }
}

/// The ids of the tokens that have not expired come after this text.
fn unexpired() -> String {
    format!("{:0EXPIRY_DIGITS$x}", now_ms() + 1)
}

fn read(store: &dyn Store, id: &str) -> Result<Option<Stored>> {
    if id.len() != ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) || *id < *unexpired() {
        return Ok(None);
    }
    store.get(HOST, TOKENS, id)?.map(|row| row.read().map_err(Error::damaged)).transpose()
}

fn tables(rows: BTreeMap<String, Option<Json>>) -> Tables {
    Tables { kv: [(TOKENS.to_owned(), rows)].into(), ..Tables::default() }
}

/// One task follows the host's journal for all who wait.
fn watch_revocations(runtime: &Arc<Runtime>) -> watch::Receiver<()> {
    let ((tell, revocations), over, runtime) =
        (watch::channel(()), runtime.over().clone(), Arc::clone(runtime));
    let follow = async move || -> Result<std::convert::Infallible> {
        let newest = runtime.read(|runtime| runtime.store.head(HOST)).await?.map_or(0, |head| head.seq);
        let mut events = Events::new(&runtime, HOST, newest);
        // A token may have been revoked before `newest`.
        tell.send_replace(());
        loop {
            if matches!(events.next().await?, Event::Record(record) if record.kind == "token-revoked") {
                tell.send_replace(());
            }
        }
    };
    tokio::spawn(over.run_until_cancelled_owned(async move {
        loop {
            let _tried_again = follow().await;
            sleep(AFTER_AN_ERROR).await;
        }
    }));
    revocations
}
