//! The context's size and the session's cost, as a client shows them.

use agent_client_protocol_schema::{SessionUpdate, UsageUpdate};
use flatrun::{Cost, Status};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Usage {
    used: u64,
    size: u64,
    cost: Option<Cost>,
}

impl Usage {
    /// Returns `None` if there is no default model, since the protocol requires the window's size.
    pub fn of(status: &Status) -> Option<Self> {
        Some(Self { used: status.context_tokens, size: status.context_window?, cost: status.cost })
    }

    pub fn update(self) -> Value {
        let mut update = json!(SessionUpdate::UsageUpdate(UsageUpdate::new(self.used, self.size)));
        // The schema crate's `Cost` has no `_meta`.
        if let Some(cost) = self.cost {
            let meta = json!({ "unpriced_tokens": cost.unpriced_tokens });
            update["cost"] = json!({ "amount": cost.usd, "currency": "USD", "_meta": meta });
        }
        update
    }

    pub fn cost_is_partial(self) -> bool {
        self.cost.is_some_and(|cost| cost.unpriced_tokens > 0)
    }
}
