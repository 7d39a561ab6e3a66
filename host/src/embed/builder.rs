//! Opens a host.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_config::Config;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::check_name;
use flatrun_kernel::setup::executor::is_reserved;
use flatrun_runtime::deploy::{Additions, Agreement, Deployer, HostJournal, Processes};
use flatrun_runtime::runtime::{Feeds, Runtime, run_slots};
use flatrun_sandbox::Sandbox;

use super::Host;
use super::executor::{self, Executor};
use super::provider::{self, ModelProvider};

/// Says how to open a [`Host`].
///
/// One host holds a folder at a time, and the next goes on where it left off:
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let dir = tempfile::tempdir()?;
/// # let file = dir.path().join("flatrun.toml");
/// # std::fs::write(dir.path().join("script.jsonl"), r#"{"text": "Hello."}"#)?;
/// # std::fs::write(&file, r#"model = { provider = "script", file = "script.jsonl" }
/// # mapper = [{ name = "agent", component = "builtin:agent", allow = ["model"] }]"#)?;
/// use flatrun::{Error, Host, Message};
///
/// let builder = Host::builder().config(file);
/// let host = builder.clone().open().await?;
/// host.session("ada").send(Message::new("hello")).await?;
/// assert!(matches!(builder.clone().open().await, Err(Error::StoreBusy(_))));
/// host.close().await?;
///
/// let host = builder.open().await?;
/// assert_eq!(host.session("ada").transcript().await?.len(), 2);
/// # Ok(host.close().await?)
/// # }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    file: Option<PathBuf>,
    given: Option<Given>,
    additions: Additions,
    only_when_asked: bool,
    is_for_one_command: bool,
}

/// A config that is in no file.
#[derive(Clone)]
enum Given {
    Text(String, PathBuf),
    Built(crate::config::Config),
}

impl Host {
    /// The way to open one.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// The config file, which the host follows as it changes. Without one, `FLATRUN_CONFIG` names
    /// it, or it is the nearest `flatrun.toml` upward from the working folder.
    pub fn config(mut self, file: impl Into<PathBuf>) -> Self {
        (self.file, self.given) = (Some(file.into()), None);
        self
    }

    /// The config as text, with its paths relative to `dir`. The host follows its components.
    pub fn config_text(mut self, toml: impl Into<String>, dir: impl Into<PathBuf>) -> Self {
        self.given = Some(Given::Text(toml.into(), dir.into()));
        self
    }

    /// A config that is built in code. The host follows its components.
    pub fn with_config(mut self, config: crate::config::Config) -> Self {
        self.given = Some(Given::Built(config));
        self
    }

    /// Has `provider` answer for each model whose table has `provider = "custom"` and this `name`.
    pub fn model_provider(mut self, name: &str, provider: impl ModelProvider) -> Self {
        self.additions.providers.insert(name.to_owned(), provider::registered(provider));
        self
    }

    /// Lets programs whose `allow` has `name` spawn work for `executor`.
    pub fn executor(mut self, name: &str, executor: impl Executor) -> Self {
        self.additions.executors.push((name.to_owned(), executor::entry(name, executor)));
        self
    }

    /// Drives only the sessions that are sent something, and those that they set going. By
    /// default the host also takes up every stored session that has work or a timer.
    pub fn only_when_asked(mut self) -> Self {
        self.only_when_asked = true;
        self
    }

    /// For a host that lives only as long as one short command. On a shared store it leaves the programs
    /// of running hosts in force, since a command may be run from any checkout. It also tracks which
    /// sessions send to which, for [`Session::quiesce`](crate::Session::quiesce).
    pub fn for_one_command(mut self) -> Self {
        self.is_for_one_command = true;
        self
    }

    /// The file that [`Builder::config`] named.
    pub fn config_file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Takes the store and loads the programs. It must be called within a tokio runtime.
    ///
    /// # Errors
    ///
    /// [`Error::StoreBusy`] while another host holds the store's folder, [`Error::Unavailable`] while
    /// its database is away, [`Error::Config`] if the config or a program does not load, and
    /// [`Error::Invalid`] if an executor's name is taken.
    pub async fn open(self) -> Result<Host> {
        let drives_all = !self.only_when_asked;
        let host = self.open_store().await?;
        let mut started = host.load_programs().await;
        if started.is_ok() && drives_all {
            started = host.drive_all().await;
        }
        if started.is_err() {
            host.close().await?;
        }
        started.map(|()| host)
    }

    /// The first step of [`Builder::open`]: takes the store, and ends any processes that a crashed host
    /// left. Programs are loaded when a call needs them, and only sessions that are sent something are driven.
    pub async fn open_store(self) -> Result<Host> {
        let is_for_one_command = self.is_for_one_command;
        let (runtime, folders) =
            tokio::task::spawn_blocking(move || self.assemble()).await.map_err(|_| Error::Closing)??;
        let host = Host::new(Arc::clone(&runtime));
        if runtime.deployer.processes.were_started() {
            runtime.deployer.processes.end_all().await;
        }
        for folder in folders.iter().filter(|folder| *folder != runtime.folder.path()) {
            Processes::end_if_orphaned(folder).await;
        }
        if is_for_one_command {
            runtime.track_recipients();
        }
        Ok(host)
    }

    pub(crate) fn read_config(&self) -> Result<(Config, Option<PathBuf>)> {
        match &self.given {
            Some(Given::Text(text, dir)) => Config::parse(text, dir).map(|config| (config, None)),
            // A line of the text that it is turned into would mean nothing to its author.
            Some(Given::Built(built)) => {
                let config = Config::parse(&built.to_toml()?, built.dir());
                return config.map(|config| (config, None)).map_err(|error| Error::Config(error.cause));
            }
            None => {
                Config::find(self.file.as_deref()).and_then(|file| Ok((Config::read(&file)?, Some(file))))
            }
        }
        .map_err(Error::config)
    }

    /// Starts the runtime. Also returns the folders that hosts of this config may hold.
    fn assemble(self) -> Result<(Arc<Runtime>, Vec<PathBuf>)> {
        for (at, (name, _)) in self.additions.executors.iter().enumerate() {
            check_name("an executor's name", name).map_err(Error::Invalid)?;
            if is_reserved(name) || self.additions.executors[..at].iter().any(|(earlier, _)| earlier == name)
            {
                return Err(Error::Invalid(format!("the executor name `{name}` is taken")));
            }
        }
        let (config, file) = self.read_config()?;
        let (folder, store) = flatrun_store::open(&config)?;
        let feeds = Arc::new(Feeds::default());
        let journal = HostJournal::new(Arc::clone(&store), {
            let feeds = Arc::clone(&feeds);
            move |seq| feeds.publish(flatrun_store::HOST, || flatrun_runtime::runtime::Update::Committed(seq))
        });
        let (folders, mut agreement) = (flatrun_store::folders(&config)?, None);
        if let Some(cluster) = Arc::clone(&store).into_cluster() {
            // Several configs may share the folder.
            let named = std::path::absolute(file.as_deref().unwrap_or(&config.dir)).map_err(Error::config)?;
            let name = format!("seen-{:.16}", flatrun_kernel::digest(named.as_os_str().as_encoded_bytes()));
            agreement = Some(Agreement::new(cluster, folders[0].join(name), self.is_for_one_command));
        } else {
            flatrun_runtime::history::undo_unfinished(&*store, &journal)?;
        }
        let processes = Processes::new(folder.id(), folder.path());
        let slots = run_slots(config.database.as_ref());
        let sandbox = sandbox_with(&config.store, slots)?;
        let deployer = Deployer::new(
            (config, file),
            Arc::clone(&store),
            sandbox,
            journal,
            processes,
            self.additions,
            agreement,
        );
        if !self.is_for_one_command {
            deployer.watch_writers();
        }
        Ok((Runtime::start(folder, store, deployer, feeds, slots)?, folders))
    }
}

/// Compiled code is kept in `FLATRUN_CACHE`. Without that, interpreters are kept in the user's cache folder, and
/// all else under `folder`.
pub(crate) fn sandbox(folder: &Path) -> Result<Sandbox> {
    sandbox_with(folder, run_slots(None))
}

fn sandbox_with(folder: &Path, (pass_threads, long_runs): (usize, usize)) -> Result<Sandbox> {
    let named = |variable| std::env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let users = named("XDG_CACHE_HOME").or_else(|| Some(named("HOME")?.join(".cache")));
    let users = users.filter(|dir| dir.is_absolute()).map(|dir| dir.join("flatrun"));
    let (cache, shared) = named("FLATRUN_CACHE").map_or((folder.join("cache"), users), |cache| (cache, None));
    Sandbox::sharing(cache, shared, (pass_threads + long_runs) as u32 + flatrun_sandbox::SPARE_SLOTS)
        .map_err(Error::Config)
}
