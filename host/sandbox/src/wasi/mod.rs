//! An inert WASI 0.2: enough for a language runtime to start, and no way out.

mod absent;
mod clocks;
mod io;
mod random;

use wasmtime::component::types::{ComponentInstance, ComponentItem};
use wasmtime::component::{ComponentNamedList, Lift, LinkerInstance, Lower, Resource, ResourceType};
use wasmtime::{Engine, Result};

pub(super) use self::random::bytes as random_bytes;
use super::guest::{Context, Guest, WasiState, charge_fuel};
use super::halt::fault;
use super::world::version_numbers;

const CALL_FUEL: u64 = 100;

/// Open handles are limited, since wasmtime's record of each is outside the guest's memory limit.
const MAX_HANDLES: u32 = 100_000;

type Interface<'a> = LinkerInstance<'a, Guest>;
type Define = fn(&mut Interface<'_>) -> Result<()>;

/// The one host type of every WASI resource. None has state beyond its number, and the guest's own types
/// keep the kinds apart.
type Handle = Resource<WasiState>;

/// How to define the interface that an import names, if programs may have it.
pub(super) fn interface(import: &str) -> Option<Define> {
    let (name, version) = import.strip_prefix("wasi:")?.split_once('@')?;
    let [0, 2, _] = version_numbers(version)?[..] else { return None };
    Some(match name {
        "cli/environment" => absent::environment,
        "cli/exit" => absent::exit,
        "cli/stdin" | "cli/stdout" | "cli/stderr" => io::stdio,
        "cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr" => absent::terminals,
        "clocks/monotonic-clock" => clocks::monotonic,
        "clocks/wall-clock" => clocks::wall,
        "clocks/timezone" => clocks::timezone,
        "filesystem/preopens" => absent::preopens,
        "io/poll" => io::poll,
        "io/streams" => io::streams,
        "random/random" | "random/insecure" | "random/insecure-seed" => random::define,
        "sockets/instance-network"
        | "sockets/ip-name-lookup"
        | "sockets/tcp-create-socket"
        | "sockets/udp-create-socket" => absent::sockets,
        // Each of their functions takes a resource that no program can get.
        "cli/terminal-input"
        | "cli/terminal-output"
        | "filesystem/types"
        | "io/error"
        | "sockets/network"
        | "sockets/tcp"
        | "sockets/udp" => |_| Ok(()),
        // Language runtimes import these for a `fetch` that a program need never call.
        "http/types" | "http/outgoing-handler" => |_| Ok(()),
        _ => return None,
    })
}

/// Defines each resource that the guest expects, and each function as one that faults.
/// The functions that do something then replace their stubs.
pub(super) fn stub(
    interface: &mut Interface<'_>,
    import: &str,
    wanted: &ComponentInstance,
    engine: &Engine,
) -> Result<()> {
    let work = if import.starts_with("wasi:http/") { "`http` work" } else { "work" };
    for (name, export) in wanted.exports(engine) {
        match export.ty {
            ComponentItem::Resource(_) => {
                interface.resource(name, ResourceType::host::<WasiState>(), |mut context, _| {
                    let wasi = &mut context.data_mut().wasi;
                    wasi.handles = wasi.handles.saturating_sub(1);
                    Ok(())
                })?;
            }
            ComponentItem::ComponentFunc(_) => {
                let why = format!(
                    "the program called `{name}` of {import}, which is inert here: spawn {work} instead"
                );
                interface.func_new(name, move |_, _, _, _| Err(fault(&why)))?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Defines a function that costs fuel.
fn func<Params, Results>(
    interface: &mut Interface<'_>,
    name: &str,
    body: impl Fn(&mut Context<'_>, Params) -> Result<Results> + Send + Sync + 'static,
) -> Result<()>
where
    Params: ComponentNamedList + Lift + 'static,
    Results: ComponentNamedList + Lower + 'static,
{
    interface.func_wrap(name, move |mut context, params| {
        charge_fuel(&mut context, CALL_FUEL)?;
        body(&mut context, params)
    })
}

/// Hands the guest a new handle.
fn open(context: &mut Context<'_>, number: u32) -> Result<(Handle,)> {
    let wasi = &mut context.data_mut().wasi;
    if wasi.handles == MAX_HANDLES {
        return Err(fault(format!("the program passed the limit of {MAX_HANDLES} open WASI handles")));
    }
    wasi.handles += 1;
    Ok((Handle::new_own(number),))
}
