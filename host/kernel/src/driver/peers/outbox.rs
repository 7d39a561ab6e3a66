//! Messages for other hosts that are yet to be sent, in order.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Parcel, PeerMessage};
use crate::driver::{Clock, Duty, HostId, take_up_to};
use crate::json::Json;

/// About how many bytes one send holds.
const BATCH: usize = 16 << 20;

pub(super) struct Outbox {
    clock: Arc<dyn Clock>,
    parcels: Mutex<Vec<Parcel>>,
}

impl Outbox {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, parcels: Mutex::default() }
    }

    pub fn push(&self, host: HostId, message: &PeerMessage) {
        let bytes = Json::of(message).as_str().as_bytes().to_vec();
        self.parcels.lock().push((host, bytes));
        self.clock.wake(Duty::SendToPeers);
    }

    pub fn len(&self) -> usize {
        self.parcels.lock().len()
    }

    pub fn next_batch(&self) -> Vec<Parcel> {
        take_up_to(&mut self.parcels.lock(), BATCH, |(_, bytes)| bytes.len())
    }

    pub fn clear(&self) {
        self.parcels.lock().clear();
    }
}
