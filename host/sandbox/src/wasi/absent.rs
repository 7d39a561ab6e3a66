//! What a program does not have: an environment, an exit, terminals, files and a network.

use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Lower};

use super::{Handle, Interface, func, open};
use crate::guest::charge_fuel;
use crate::halt::fault;

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "only a guest makes these")]
enum AddressFamily {
    #[component(name = "ipv4")]
    Ipv4,
    #[component(name = "ipv6")]
    Ipv6,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "the cases of WASI's type")]
enum SocketError {
    #[component(name = "unknown")]
    Unknown,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "not-supported")]
    NotSupported,
    #[component(name = "invalid-argument")]
    InvalidArgument,
    #[component(name = "out-of-memory")]
    OutOfMemory,
    #[component(name = "timeout")]
    Timeout,
    #[component(name = "concurrency-conflict")]
    ConcurrencyConflict,
    #[component(name = "not-in-progress")]
    NotInProgress,
    #[component(name = "would-block")]
    WouldBlock,
    #[component(name = "invalid-state")]
    InvalidState,
    #[component(name = "new-socket-limit")]
    NewSocketLimit,
    #[component(name = "address-not-bindable")]
    AddressNotBindable,
    #[component(name = "address-in-use")]
    AddressInUse,
    #[component(name = "remote-unreachable")]
    RemoteUnreachable,
    #[component(name = "connection-refused")]
    ConnectionRefused,
    #[component(name = "connection-reset")]
    ConnectionReset,
    #[component(name = "connection-aborted")]
    ConnectionAborted,
    #[component(name = "datagram-too-large")]
    DatagramTooLarge,
    #[component(name = "name-unresolvable")]
    NameUnresolvable,
    #[component(name = "temporary-resolver-failure")]
    TemporaryResolverFailure,
    #[component(name = "permanent-resolver-failure")]
    PermanentResolverFailure,
}

pub(super) fn environment(cli: &mut Interface<'_>) -> Result<()> {
    func(cli, "get-environment", |_, ()| Ok((Vec::<(String, String)>::new(),)))?;
    func(cli, "get-arguments", |_, ()| Ok((Vec::<String>::new(),)))?;
    func(cli, "initial-cwd", |_, ()| Ok((None::<String>,)))
}

pub(super) fn exit(cli: &mut Interface<'_>) -> Result<()> {
    func(cli, "exit", |_, (status,): (Result<(), ()>,)| exited(status.is_err().into()))?;
    func(cli, "exit-with-code", |_, (status,): (u8,)| exited(status))
}

pub(super) fn terminals(cli: &mut Interface<'_>) -> Result<()> {
    for stream in ["stdin", "stdout", "stderr"] {
        func(cli, &format!("get-terminal-{stream}"), |_, ()| Ok((None::<Handle>,)))?;
    }
    Ok(())
}

pub(super) fn preopens(filesystem: &mut Interface<'_>) -> Result<()> {
    func(filesystem, "get-directories", |_, ()| Ok((Vec::<(Handle, String)>::new(),)))
}

pub(super) fn sockets(sockets: &mut Interface<'_>) -> Result<()> {
    func(sockets, "instance-network", |context, ()| open(context, 0))?;
    func(sockets, "resolve-addresses", |context, (_, name): (Handle, String)| {
        charge_fuel(context, name.len() as u64)?;
        denied()
    })?;
    func(sockets, "create-tcp-socket", |_, _: (AddressFamily,)| denied())?;
    func(sockets, "create-udp-socket", |_, _: (AddressFamily,)| denied())
}

fn exited(status: u8) -> Result<()> {
    Err(fault(format!("the program exited with status {status} and returned no outcome")))
}

fn denied() -> Result<(Result<Handle, SocketError>,)> {
    Ok((Err(SocketError::AccessDenied),))
}
