//! Sets up one instance of a plugin: its grants, limits and wasmtime store.

use std::path::Path;
use std::sync::Arc;

use flatrun_kernel::limits;
use flatrun_sandbox::MemoryLimiter;
use wasmtime::Store;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::bindings::flatrun::plugin::{host, types};
use super::output::{Stream, Written};
use super::web::HttpAccess;
use super::{PluginSetup, arguments};
use crate::backend::{AttemptContext, Fallible};
use crate::guard::PathGuard;
use crate::input::failed;
use crate::off_limits::OffLimits;
use crate::shell::environment::secret_variables;

/// The limit on open files, streams and other resources. Many of them use a file descriptor, and the host has
/// few of those.
pub(super) const MAX_HANDLES: usize = 256;
/// A stop interrupts the guest by advancing the epoch. Yielding on fuel covers a stop that comes just as the
/// guest takes a new epoch deadline.
const FUEL_BETWEEN_YIELDS: u64 = 1 << 20;

pub(super) struct Guest {
    wasi: WasiCtx,
    table: ResourceTable,
    http: WasiHttpCtx,
    web: HttpAccess,
    memory: MemoryLimiter,
    written: Written,
    pub off_limits: OffLimits,
    pub guard: Arc<PathGuard>,
}

impl PluginSetup {
    /// The folders and variables that the config grants.
    pub(super) fn grants(&self, cx: &AttemptContext) -> Fallible<WasiCtxBuilder> {
        let mut wasi = WasiCtxBuilder::new();
        // Blocking is fine, since the call has a thread to itself.
        wasi.allow_blocking_current_thread(true)
            .arg(&self.name)
            .args(&arguments::for_call(&self.config, &cx.input)?);
        let mut variables = self.config.env.clone();
        variables.extend(secret_variables(&self.config.secrets, &self.secrets)?);
        wasi.envs(&Vec::from_iter(variables));
        let deny_list = self.off_limits.deny_list();
        let folders = self.config.opened_folders(&cx.cwd);
        for grant in &folders {
            let (host, guest) = (grant.host.for_session(&cx.cwd), grant.guest.for_session(&cx.cwd));
            deny_list.check_grant(&host)?;
            let access = if grant.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(&host, guest.to_string_lossy(), access).map_err(|error| {
                failed(format!("cannot open the granted folder {}: {error:#}", host.display()))
            })?;
        }
        if let Some(first) = folders.first() {
            wasi.initial_cwd(Path::new("/").join(first.guest.for_session(&cx.cwd)).to_string_lossy());
        }
        Ok(wasi)
    }

    pub(super) fn store(
        &self,
        mut wasi: WasiCtxBuilder,
        web: HttpAccess,
        written: Written,
        guard: PathGuard,
    ) -> wasmtime::Result<Store<Guest>> {
        // Sockets would bypass the `hosts` grant.
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(1 << 20);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let (memory, off_limits) = (MemoryLimiter::new(self.config.memory_mb), self.off_limits.clone());
        let wasi = wasi.stderr(Stream::Stderr(written.clone())).build();
        let (http, guard) = (WasiHttpCtx::new(), Arc::new(guard));
        let guest = Guest { wasi, table, http, web, memory, written, off_limits, guard };
        let mut store = Store::new(&self.code.engine, guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_fuel(self.config.fuel)?;
        store.fuel_async_yield_interval(Some(FUEL_BETWEEN_YIELDS))?;
        store.set_hostcall_fuel(limits::OUTCOME);
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        Ok(store)
    }

    pub(super) fn web(&self) -> HttpAccess {
        HttpAccess { hosts: self.config.hosts.clone(), client: Arc::clone(&self.client) }
    }
}

impl Guest {
    /// As if it were written to stderr.
    pub fn log(&self, text: &str) {
        let _never_too_much = Stream::Stderr(self.written.clone()).accept(text.as_bytes());
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.web, table: &mut self.table, ctx: &mut self.http }
    }
}

impl types::Host for Guest {}

impl host::Host for Guest {
    fn progress(&mut self, text: String) {
        self.written.show(&text);
    }
}
