//! `[hook.NAME]`.

use std::collections::BTreeMap;
use std::time::Duration;

use flatrun_kernel::json::Json;
use flatrun_kernel::limits::VALUE;
use flatrun_kernel::names::{CHILD_MARK, DEFAULT_TOPIC, check_name, check_session};

use super::age::parse_age;
use super::error::Mistake;
use super::field::{Field, Table};
use super::spelling::advice;
use super::template::{Template, text_at};

/// What each vendor's own library allows.
const TOLERANCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct HookConfig {
    pub signer: Signer,
    /// Names in `Secrets`. A signature by any of them is good.
    pub secrets: Vec<String>,
    session: Template,
    topic: Template,
    /// What makes a delivery the same as an earlier one, in place of the sender's own id.
    id: Option<Template>,
    /// How far a signed time may be from the host's.
    pub tolerance: Duration,
    pub max_bytes: usize,
}

/// Whose way of signing a hook expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signer {
    GitHub,
    Stripe,
    Slack,
    StandardWebhooks,
}

impl HookConfig {
    /// The session and the topic for a request, or why it has none. `header` is given a name in lower case.
    pub fn route(
        &self,
        body: &Json,
        header: &dyn Fn(&str) -> Option<String>,
    ) -> Result<(String, String), String> {
        let (session, topic) = (self.session.fill(body, header)?, self.topic.fill(body, header)?);
        if session.contains(CHILD_MARK) {
            return Err(format!("`{CHILD_MARK}` in a session id is kept for child sessions"));
        }
        check_session(&session).and(check_name("a topic", &topic)).map(|()| (session, topic))
    }

    /// What stays the same when the request is delivered again, if it has that.
    pub fn delivery_id(
        &self,
        body: &Json,
        header: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<String>, String> {
        let id = match (&self.id, self.signer) {
            (Some(id), _) => Some(id.fill(body, header)?),
            (None, Signer::GitHub) => header("x-github-delivery"),
            (None, Signer::Stripe) => text_at(body, "/id"),
            (None, Signer::Slack) => text_at(body, "/event_id"),
            (None, Signer::StandardWebhooks) => header("webhook-id"),
        };
        Ok(id.filter(|id| !id.is_empty()))
    }
}

pub(super) fn read(root: &Table) -> Result<BTreeMap<String, HookConfig>, Mistake> {
    let known = Vec::from_iter(root.table("secrets")?.fields.iter().map(|field| field.key));
    root.table("hook")?
        .fields
        .iter()
        .map(|field| Ok((field.identifier()?, hook(&field.table()?, &known)?)))
        .collect()
}

fn hook(table: &Table, known: &[&str]) -> Result<HookConfig, Mistake> {
    table.only(&["verify", "secret", "session", "topic", "id", "tolerance", "max_bytes"])?;
    use Signer::*;
    let signers =
        [("github", GitHub), ("stripe", Stripe), ("slack", Slack), ("standard-webhooks", StandardWebhooks)];
    let signer = table.required("verify")?.choice(&signers)?;
    // A wrong value is never quoted, since people paste the secret itself here.
    let name = |field: &Field| match field.text()? {
        name if known.contains(&name) => Ok(name.to_owned()),
        name => Err(field.mistake(format_args!(
            "must be a name in [secrets], and not the secret itself; {}",
            advice(name, known)
        ))),
    };
    let secret = table.required("secret")?;
    let secrets = if secret.is_list() { secret.list(name)? } else { vec![name(secret)?] };
    if secrets.is_empty() {
        return Err(secret.mistake("must name at least one secret"));
    }
    let template = |field: &Field| Template::parse(field.text()?).map_err(|why| field.mistake(why));
    let session = table.required("session")?;
    if template(session)?.fixed_text().contains(CHILD_MARK) {
        return Err(
            session.mistake(format_args!("cannot hold `{CHILD_MARK}`, which is kept for child sessions"))
        );
    }
    let id = table.optional("id", |field| match template(field)? {
        id if id.is_fixed() => {
            Err(field.mistake("needs a part in braces, or only the first delivery would be taken"))
        }
        id => Ok(id),
    })?;
    let tolerance = table.optional("tolerance", |field| match signer {
        GitHub => Err(field.mistake("does not go with \"github\", which signs no time")),
        _ => parse_age(field.text()?).map_err(|why| field.mistake(why)),
    })?;
    Ok(HookConfig {
        signer,
        secrets,
        session: template(session)?,
        topic: table.optional("topic", template)?.unwrap_or_else(|| Template::fixed(DEFAULT_TOPIC)),
        id,
        tolerance: tolerance.unwrap_or(TOLERANCE),
        max_bytes: table.integer("max_bytes", 1..=VALUE)?.unwrap_or(VALUE),
    })
}
