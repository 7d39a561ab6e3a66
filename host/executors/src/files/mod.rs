//! `builtin:files`: the tools that let an agent work in the granted folders.
//!
//! It is configured like a plugin and follows the same rules, but is built into the host, because WASI can
//! neither lock a file nor copy a file's mode.

mod change;
mod diff;
mod disk;
mod find;
mod grants;
mod input;
mod read;
#[cfg(test)]
#[cfg(feature = "plugins")]
mod tests;
mod text;
mod tools;
mod undo;
mod walk;

use std::sync::Arc;

use flatrun_config::PluginConfig;
use flatrun_config::secrets::{Redactor, Secrets};
use flatrun_kernel::attempt::Attempt;

use futures_util::future::BoxFuture;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use self::grants::Grants;
pub use self::tools::TOOLS;
use self::tools::Tool;
pub use self::undo::Reversals;
use super::backend::{AttemptContext, ExecutorBackend, Fallible};
use super::input::failed;
use super::off_limits::OffLimits;

/// One `[plugin.NAME]` whose component is `builtin:files`.
pub struct Files {
    config: PluginConfig,
    secrets: Secrets,
    off_limits: OffLimits,
    /// Each write holds this for reading, so that a stop can wait for the writes that have already begun.
    writing: Arc<RwLock<()>>,
}

/// One call of a file tool.
struct Call {
    cx: AttemptContext,
    grants: Grants,
    redactor: Redactor,
    cancel: CancellationToken,
}

impl Files {
    pub fn new(config: PluginConfig, secrets: Secrets, off_limits: OffLimits) -> Self {
        Self { config, secrets, off_limits, writing: Arc::default() }
    }

    async fn call(&self, cx: AttemptContext) -> Fallible<Attempt> {
        let tool = TOOLS.into_iter().find(|tool| cx.executor.rsplit('_').next() == Some(tool.name()));
        let tool = tool.ok_or_else(|| failed(format!("there is no tool `{}`", cx.executor)))?;
        let (config, off_limits, cwd) = (self.config.clone(), self.off_limits.clone(), cx.cwd.clone());
        let grants = blocking(move || Ok(Grants::new(&config, &off_limits, &cwd))).await?;
        let (redactor, cancel) = (self.secrets.redactor_in(&cx.session), CancellationToken::new());
        let _ends_a_walk = cancel.clone().drop_guard();
        let call = Arc::new(Call { cx, grants, redactor, cancel });
        let text = match tool {
            Tool::Read => return read::read(call).await,
            Tool::Write | Tool::Edit => change::change(call, tool, &self.writing).await?,
            Tool::List => blocking(move || find::list(&call)).await?,
            Tool::Search => blocking(move || find::search(&call)).await?,
            Tool::Glob => blocking(move || find::glob(&call)).await?,
        };
        Ok(Attempt::Ok(text.as_str().into()))
    }
}

impl ExecutorBackend for Files {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async { self.call(cx).await.unwrap_or_else(|early| early) })
    }

    fn end_attempt<'a>(&'a self, _: &'a str, _: u64, _: u32) -> BoxFuture<'a, ()> {
        // Only a stuck disk takes this long, and it must not block a stop for ever.
        const MAX_WAIT: std::time::Duration = std::time::Duration::from_secs(5);
        Box::pin(async { drop(tokio::time::timeout(MAX_WAIT, self.writing.write()).await) })
    }
}

/// Runs `task` on a thread that may block on the disk.
async fn blocking<T: Send + 'static>(task: impl FnOnce() -> Fallible<T> + Send + 'static) -> Fallible<T> {
    tokio::task::spawn_blocking(task).await.map_err(|error| failed(error.to_string()))?
}
