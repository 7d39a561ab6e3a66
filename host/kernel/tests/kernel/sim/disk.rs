//! The store that the hosts have, with reads that can fail and, if it is shared, leases.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use flatrun_kernel::context::{Cutoff, StoredCell};
use flatrun_kernel::driver::{Census, Claim, HostId, Leases, Parcel, Storage};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::stored::{Checkpoints, Due, Head};
use parking_lot::{Mutex, MutexGuard};

use super::world::Member;
use crate::driver::*;

/// The text of every fault that the simulator causes.
pub const FAULT: &str = "a simulated fault";

pub struct Disk {
    pub members: Stores<Member>,
    pub is_unreadable: bool,
    pub shared: Option<Arc<Mutex<Shared>>>,
}

/// What PostgreSQL's tables of hosts, owners and mail hold.
#[derive(Default)]
pub struct Shared {
    /// Each with its unread mail.
    hosts: BTreeMap<HostId, VecDeque<Parcel>>,
    /// Hosts whose leases have run out. They keep their claims until a census.
    lapsed: Vec<HostId>,
    owners: BTreeMap<String, HostId>,
    pub heads: BTreeMap<String, Head>,
    departures: u64,
    joined: HostId,
}

impl Shared {
    pub fn owner(&self, session: &str) -> Option<HostId> {
        self.owners.get(session).copied().filter(|host| self.hosts.contains_key(host))
    }

    fn remove(&mut self, host: HostId) {
        self.departures += u64::from(self.hosts.remove(&host).is_some());
    }
}

impl Disk {
    pub fn new(is_shared: bool) -> Self {
        Self { members: Stores::default(), is_unreadable: false, shared: is_shared.then(Arc::default) }
    }

    fn read(&self) -> Result<&Stores<Member>> {
        if self.is_unreadable { Err(Error::Store(FAULT.into())) } else { Ok(&self.members) }
    }
}

impl Storage for Disk {
    fn head(&self, session: &str) -> Result<Option<Head>> {
        self.read()?.head(session)
    }

    fn load(&self, session: &str) -> Result<(State, Checkpoints)> {
        self.read()?.load(session)
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.read()?.journal(session, after, bytes)
    }

    fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>> {
        self.read()?.ended(session, id)
    }

    fn live_cells(&self, session: &str, cutoff: Option<&Cutoff>, end: u64) -> Result<Vec<StoredCell>> {
        self.read()?.live_cells(session, cutoff, end)
    }

    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>> {
        let mut due = self.read()?.due(after, until, limit)?;
        due.retain(|(_, id)| self.shared.as_ref().is_none_or(|shared| shared.lock().owner(id).is_none()));
        Ok(due)
    }

    fn queued(&self, ranges: &[std::ops::Range<Vec<u8>>], limit: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        self.read()?.queued(ranges, limit)
    }
}

/// One host's connection to the shared store.
pub struct Lease {
    shared: Arc<Mutex<Shared>>,
    id: AtomicI64,
    is_over: AtomicBool,
}

impl Lease {
    pub fn join(shared: &Arc<Mutex<Shared>>) -> Arc<Self> {
        let lease =
            Self { shared: Arc::clone(shared), id: AtomicI64::new(0), is_over: AtomicBool::new(true) };
        lease.rejoin().unwrap();
        Arc::new(lease)
    }

    pub fn id(&self) -> HostId {
        self.id.load(Relaxed)
    }

    fn tables(&self) -> Result<MutexGuard<'_, Shared>> {
        self.lease().map(|()| self.shared.lock())
    }
}

impl Leases for Lease {
    fn claim(&self, session: &str) -> Result<Claim> {
        let mut shared = self.tables()?;
        let (host, head) = (shared.owner(session).unwrap_or(self.id()), shared.heads.get(session).cloned());
        shared.owners.insert(session.into(), host);
        Ok(match host == self.id() {
            true => Claim::Mine(head),
            false => Claim::Elsewhere { host, seq: head.map_or(0, |head| head.seq) },
        })
    }

    fn claim_each(&self, sessions: &[String]) -> Result<Vec<Claim>> {
        sessions.iter().map(|session| self.claim(session)).collect()
    }

    fn release(&self, sessions: &[String], urgently: bool) -> Result<()> {
        let mut shared = self.tables()?;
        shared.owners.retain(|session, host| *host != self.id() || !sessions.contains(session));
        shared.departures += u64::from(urgently);
        Ok(())
    }

    fn send(&self, parcels: &[Parcel]) -> Result<()> {
        let mut shared = self.tables()?;
        for (to, bytes) in parcels {
            shared.hosts.entry(*to).and_modify(|mail| mail.push_back((self.id(), bytes.clone())));
        }
        Ok(())
    }

    fn receive(&self) -> Result<Vec<Parcel>> {
        Ok(Vec::from_iter(self.tables()?.hosts.get_mut(&self.id()).unwrap().pop_front()))
    }

    fn census(&self) -> Result<Census> {
        let mut shared = self.tables()?;
        std::mem::take(&mut shared.lapsed).into_iter().for_each(|host| shared.remove(host));
        let peers = shared.hosts.keys().copied().filter(|host| *host != self.id()).collect();
        Ok(Census { peers, departures: shared.departures })
    }

    fn lease(&self) -> Result<()> {
        if self.is_over.load(Relaxed) { Err(Error::Unavailable(FAULT.into())) } else { Ok(()) }
    }

    fn reachable(&self) -> Result<()> {
        self.lease()
    }

    fn resign(&self, _: &Error) {
        self.retire();
    }

    fn rejoin(&self) -> Result<()> {
        let mut shared = self.shared.lock();
        shared.remove(self.id());
        shared.joined += 1;
        self.id.store(shared.joined, Relaxed);
        shared.hosts.insert(self.id(), VecDeque::new());
        self.is_over.store(false, Relaxed);
        Ok(())
    }

    fn retire(&self) {
        self.is_over.store(true, Relaxed);
        self.shared.lock().lapsed.push(self.id());
    }
}
