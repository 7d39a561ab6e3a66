//! Turns a webhook's own request into a message.

mod body;
mod signature;

use flatrun_config::{HookConfig, Signer, text_at};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::names::hook_message_id;
use flatrun_runtime::runtime::now_ms;

use self::signature::Signature;
use super::{Host, Message, Receipt};

/// A request to a hook whose headers are in order. Its body is yet to be checked.
pub struct HookRequest {
    host: Host,
    name: String,
    config: HookConfig,
    /// Each name is in lower case.
    headers: Vec<(String, String)>,
    signature: Signature,
    keys: Vec<Vec<u8>>,
}

/// What came of a request to a hook. The sender is to be told 200 in any case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HookReply {
    /// The stored message. There is none if the sender was only testing the address.
    pub receipt: Option<Receipt>,
    /// The JSON to answer with, or nothing. Slack would show any other answer to its user.
    pub body: Option<Json>,
}

impl Host {
    /// Begins a request to the config's `[hook.NAME]`. Read the body only once this has passed, and no more of it than
    /// [`HookRequest::max_bytes`].
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if there is no such hook, and [`Error::BadSignature`] if the signature is missing or stale.
    pub async fn hook(
        &self,
        name: &str,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<HookRequest> {
        let headers = headers
            .into_iter()
            .map(|(name, value)| (name.as_ref().to_lowercase(), value.as_ref().to_owned()));
        let headers = Vec::from_iter(headers);
        self.deployed(true).await?;
        let deployment = self.runtime().deployer.current()?;
        let config = deployment
            .config
            .hooks
            .get(name)
            .ok_or_else(|| Error::NotFound("there is no such hook".to_owned()))?;
        let signature =
            Signature::read(config.signer, &|name| header(&headers, name), now_ms(), config.tolerance);
        let signature = signature.map_err(Error::BadSignature)?;
        let key = |secret: &String| signature::key(config.signer, &deployment.config.secrets.get(secret)?);
        let keys = Vec::from_iter(config.secrets.iter().filter_map(key));
        if keys.is_empty() {
            let form = if config.signer == Signer::StandardWebhooks {
                ", or is not `whsec_` and base64"
            } else {
                ""
            };
            return Err(Error::Config(format!(
                "the secret `{}` of the hook `{name}` is not set{form}",
                config.secrets[0]
            )));
        }
        let (host, name, config) = (self.acting_through("hook", name), name.to_owned(), config.clone());
        Ok(HookRequest { host, name, config, headers, signature, keys })
    }
}

impl HookRequest {
    /// The largest body that the hook takes.
    pub fn max_bytes(&self) -> usize {
        self.config.max_bytes
    }

    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes > self.max_bytes() {
            return Err(Error::TooLarge(format!(
                "the body is over the hook's limit of {} bytes",
                self.max_bytes()
            )));
        }
        Ok(())
    }

    /// Checks the signature against the bytes exactly as they came, and returns once the message is stored.
    ///
    /// # Errors
    ///
    /// [`Error::BadSignature`], [`Error::TooLarge`], [`Error::Invalid`] for a body that is neither JSON nor a form, and
    /// [`Error::Unroutable`]. None of them stores anything.
    pub async fn deliver(self, bytes: &[u8]) -> Result<HookReply> {
        self.check_size(bytes.len())?;
        if !self.keys.iter().any(|key| self.signature.is_by(key, bytes)) {
            return Err(Error::BadSignature(
                "the signature does not match the body and the hook's secret".to_owned(),
            ));
        }
        let header = &|name: &str| header(&self.headers, name);
        let body = body::read(bytes, header("content-type").as_deref()).map_err(Error::Invalid)?;
        if let Some(body) = self.answer_to_a_test(&body) {
            return Ok(HookReply { receipt: None, body });
        }
        let (session, topic) = self.config.route(&body, header).map_err(Error::Unroutable)?;
        let delivery = self.config.delivery_id(&body, header).map_err(Error::Unroutable)?;
        let id = hook_message_id(&self.name, &delivery.unwrap_or_else(|| flatrun_kernel::digest(bytes)));
        let session = self.host.session(session);
        if self.host.runtime().deployer.current()?.setup.lead_for(&topic).is_none() {
            session.read(|_, _| Ok(())).await.map_err(|error| match error {
                Error::UnknownSession(id) => Error::Unroutable(format!(
                    "no mapper takes the topic `{topic}`, and there is no session `{id}` to wait for it"
                )),
                error => error,
            })?;
        }
        let receipt = match session.submit(Message::new(body).topic(topic).id(&id)).await {
            // A sender may write a redelivery anew, as Stripe does.
            Err(Error::Conflict(_)) => {
                Receipt { session: session.id.clone(), id, duplicate: true, warning: None }
            }
            receipt => receipt?,
        };
        let body = (self.config.signer != Signer::Slack).then(|| Json::of(&receipt));
        Ok(HookReply { receipt: Some(receipt), body })
    }

    /// The body to answer with, if the request only tests the address.
    fn answer_to_a_test(&self, body: &Json) -> Option<Option<Json>> {
        let text = |pointer| text_at(body, pointer);
        match self.config.signer {
            Signer::Slack if text("/type").as_deref() == Some("url_verification") => {
                Some(Some(serde_json::json!({ "challenge": text("/challenge") }).into()))
            }
            Signer::Slack => text("/ssl_check").map(|_| None),
            Signer::GitHub => (header(&self.headers, "x-github-event")? == "ping").then_some(None),
            Signer::Stripe | Signer::StandardWebhooks => None,
        }
    }
}

fn header(headers: &[(String, String)], name: &str) -> Option<String> {
    headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.clone())
}
