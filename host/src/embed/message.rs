//! A message to send, and the receipt for it.

use flatrun_kernel::json::Json;
use flatrun_kernel::names::DEFAULT_TOPIC;
use flatrun_kernel::program::Delivery;
use flatrun_kernel::session::Incoming;
use serde::{Deserialize, Serialize};

/// A message for a session's inbox.
///
/// ```
/// use flatrun::{Delivery, Message};
///
/// let order = Message::new(serde_json::json!({ "item": "tea" })).topic("orders").id("order-17");
/// let hint = Message::new("Use this logo.").attach("image/svg+xml", "<svg/>").delivery(Delivery::Steer);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Message {
    pub(super) incoming: Incoming,
    pub(super) cwd: Option<String>,
}

/// A message is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Receipt {
    /// The session's id.
    pub session: String,
    /// The message's id.
    pub id: String,
    /// Whether the session had taken a message with this id before, and so ignored this one.
    pub duplicate: bool,
    /// Present if no mapper takes its topic and no work waits on it. It says what has become of the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Message {
    /// A message on the topic `chat`. The body is text or a `serde_json::Value`.
    pub fn new(body: impl Into<Json>) -> Self {
        let incoming = Incoming {
            id: flatrun_system::random::id(),
            sender: String::new(),
            topic: DEFAULT_TOPIC.to_owned(),
            body: body.into(),
            attachments: Vec::new(),
            delivery: None,
            depth: 0,
        };
        Self { incoming, cwd: None }
    }

    /// Which mappers, or which `inbox` work, it is for.
    pub fn topic(mut self, topic: impl Into<String>) -> Self {
        self.incoming.topic = topic.into();
        self
    }

    /// A session takes each id once, and gives every sender of it the same answer.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.incoming.id = id.into();
        self
    }

    /// What becomes of it during a turn, in place of the config's `delivery`.
    pub fn delivery(self, delivery: Delivery) -> Self {
        self.delivery_named(delivery.name())
    }

    /// As [`Message::delivery`], by its name in the config. Sending fails with
    /// [`Error::UnknownDelivery`](crate::Error::UnknownDelivery) if there is none of that name.
    pub fn delivery_named(mut self, name: impl Into<String>) -> Self {
        self.incoming.delivery = Some(name.into());
        self
    }

    /// Adds bytes, such as an image.
    pub fn attach(mut self, media_type: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.incoming.attachments.push((media_type.into(), bytes.into()));
        self
    }

    /// The session's folder, if this message opens the session. By default it is the config's.
    pub fn cwd(mut self, folder: impl AsRef<std::path::Path>) -> Self {
        self.cwd = Some(folder.as_ref().display().to_string());
        self
    }
}
