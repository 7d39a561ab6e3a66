//! Loads foreign code as sessions need it, and keeps what has been used lately.

use std::sync::Arc;
use std::thread;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::limits::{FOREIGN_COMPONENT, FOREIGN_SOURCE};
use flatrun_kernel::setup::Program;
use flatrun_sandbox::{Loaded, Sandbox};
use flatrun_store::Store;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use tokio::sync::{Semaphore, oneshot};

use super::Component;

const KEPT_BYTES: u64 = 256 << 20;
const USUAL_COUNT: usize = 10_000;
/// What a loaded source takes beside its text.
const SOURCE_OVERHEAD: usize = 2048;
/// Each component holds open files, so a small one counts for this much.
const LEAST_COMPILED: usize = 1 << 20;
/// The bundler runs on the thread's stack.
const STACK: usize = 8 << 20;

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, (Arc<Component>, usize)> for ByBytes {
    fn weight(&self, _: &String, (_, bytes): &(Arc<Component>, usize)) -> u64 {
        *bytes as u64
    }
}

pub struct ForeignCode {
    sandbox: Arc<Sandbox>,
    store: Arc<dyn Store>,
    /// By digest.
    kept: Mutex<Cache<String, (Arc<Component>, usize), ByBytes>>,
    /// A compile may take minutes, so no other load waits behind one.
    quick_loads: Arc<Semaphore>,
    compiles: Arc<Semaphore>,
}

/// Where the bytes of foreign code are.
#[derive(Clone)]
pub enum Bytes {
    Given(Arc<[u8]>),
    Stored,
}

impl Bytes {
    pub fn of(program: &Program) -> Self {
        let source = program.foreign.as_ref().and_then(|foreign| foreign.source.clone());
        source.map_or(Self::Stored, |source| Self::Given(source.into()))
    }
}

fn is_wasm(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm")
}

/// The checks that take no time.
pub fn check_foreign(bytes: &[u8]) -> Result<()> {
    let (what, most) =
        if is_wasm(bytes) { ("component", FOREIGN_COMPONENT) } else { ("source", FOREIGN_SOURCE) };
    if bytes.len() > most {
        return Err(Error::TooLarge(format!(
            "a {what} of {} bytes is over the limit of {most}",
            bytes.len()
        )));
    }
    match is_wasm(bytes) || (str::from_utf8(bytes).is_ok() && !bytes.starts_with(b"\0")) {
        true => Ok(()),
        false => Err(Error::Invalid("the code is neither WebAssembly nor text in UTF-8".to_owned())),
    }
}

impl ForeignCode {
    pub(super) fn new(sandbox: Arc<Sandbox>, store: Arc<dyn Store>) -> Arc<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let [quick_loads, compiles] =
            [cores.max(2), cores.div_ceil(4)].map(|count| Arc::new(Semaphore::new(count)));
        let kept = Mutex::new(Cache::with_weighter(USUAL_COUNT, KEPT_BYTES, ByBytes));
        Arc::new(Self { sandbox, store, kept, quick_loads, compiles })
    }

    pub fn loaded(&self, digest: &str) -> Option<Arc<Component>> {
        self.kept.lock().get(digest).map(|(component, _)| Arc::clone(component))
    }

    /// Code that does not load gives a component that says why. It needs no tokio runtime.
    pub async fn load(self: &Arc<Self>, digest: &str, bytes: &Bytes) -> Result<Arc<Component>> {
        for (places, may_compile) in [(&self.quick_loads, false), (&self.compiles, true)] {
            if let Some(loaded) = self.loaded(digest) {
                return Ok(loaded);
            }
            let place = Arc::clone(places).acquire_owned().await;
            let ((sender, receiver), code) = (oneshot::channel(), Arc::clone(self));
            let (digest, bytes) = (digest.to_owned(), bytes.clone());
            let load = move || {
                lower_priority();
                let loaded = code.load_here(&digest, &bytes, may_compile);
                drop((code, place));
                let _may_be_cancelled = sender.send(loaded);
            };
            let thread = thread::Builder::new().name("flatrun-load".into()).stack_size(STACK).spawn(load);
            thread.map_err(|error| Error::Store(format!("cannot start a thread: {error}")))?;
            if let Ok(Some(loaded)) = receiver.await.map(Result::transpose) {
                return loaded;
            }
        }
        Err(flatrun_kernel::driver::panicked())
    }

    /// As `load`, on this thread. There is none if it would have to be compiled, and may not.
    pub fn load_here(
        &self,
        digest: &str,
        bytes: &Bytes,
        may_compile: bool,
    ) -> Result<Option<Arc<Component>>> {
        if let Some(loaded) = self.loaded(digest) {
            return Ok(Some(loaded));
        }
        let missing = || Error::damaged(format_args!("the code {digest} is missing"));
        let bytes = match bytes {
            Bytes::Given(bytes) => Arc::clone(bytes),
            Bytes::Stored => self.store.blob(digest)?.ok_or_else(missing)?.into(),
        };
        let loaded = match is_wasm(&bytes) {
            true if !may_compile && !self.sandbox.has_compiled_foreign(digest) => return Ok(None),
            true => self.sandbox.load_foreign_component(&bytes),
            false => self.load_source(digest, &bytes),
        };
        let weight = match loaded.as_ref().map_or(0, Loaded::compiled_bytes) {
            0 => SOURCE_OVERHEAD + bytes.len(),
            compiled => compiled.max(LEAST_COMPILED),
        };
        // A failure is not kept, since its cause may be the machine's.
        let (is_loaded, component) = (loaded.is_ok(), Arc::new(Component::of(loaded)));
        if is_loaded {
            self.kept.lock().insert(digest.to_owned(), (Arc::clone(&component), weight));
        }
        Ok(Some(component))
    }

    fn load_source(&self, digest: &str, source: &[u8]) -> Result<Loaded, String> {
        let script = flatrun_source::make_from_text(&self.sandbox.interpreters, source)?;
        self.sandbox.load_foreign_script(&script, digest.to_owned())
    }
}

/// For this thread, below that of the threads which run short steps and handle stops.
pub(crate) fn lower_priority() {
    // Elsewhere it would be the whole process's.
    #[cfg(target_os = "linux")]
    let _only_a_hint = rustix::process::nice(10);
}
