//! Describes the session's folder in a model's prompt, if the call asks for that and its program can work there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_config::Source;
use flatrun_executors::backend::AttemptContext;
use flatrun_executors::linked::resolved;
use flatrun_executors::workspace::{Description, Workspace};
use flatrun_kernel::cell::bytes_for;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::executor::SHELL;
use flatrun_kernel::setup::{Approval, grants};
use serde::Deserialize;
use tokio::sync::OnceCell;

use crate::deploy::Deployer;
use crate::runtime::Actor;

/// The folder is described once per turn, so that the model's own edits do not change the start of its
/// prompt.
pub(in crate::runtime) type Described = Arc<OnceCell<Description>>;

pub(super) struct WorkspacePrompt {
    /// The program's instructions for working in the folder.
    guidance: String,
    workspace: Workspace,
    described: Described,
}

impl WorkspacePrompt {
    pub fn of(deployer: &Deployer, actor: &mut Actor, dispatch: &Dispatch, folder: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Asked {
            workspace: String,
            allow: Option<Vec<String>>,
        }
        let Asked { workspace: guidance, allow } = dispatch.cells.and_then(|_| dispatch.input.read().ok())?;
        let (setup, config) = (actor.session.setup(), &actor.local.deployment.config);
        let program = setup.program(&dispatch.program)?;
        let may = |name: &str| {
            actor.session.may(program, name)
                && allow.as_ref().is_none_or(|allow| grants(allow, name))
                && setup.rules(name).is_some_and(|it| it.approval != Approval::Deny)
        };
        let has_folder = |(granted, _): &(PathBuf, bool)| resolved(folder).starts_with(resolved(granted));
        let reads_folder = config.plugins.iter().any(|(name, table)| {
            table.component == Source::FILES
                && may(&format!("{name}_read"))
                && table.granted_paths(folder).iter().any(has_folder)
        });
        if !may(SHELL) && !reads_folder {
            return None;
        }
        let window = setup.window_or_default(actor.session.state().model());
        let workspace = Workspace {
            folder: folder.to_owned(),
            has_shell: may(SHELL),
            room: window.map_or(usize::MAX, |window| bytes_for(window / 8)),
            off_limits: deployer.toolboxes.off_limits.clone(),
            redactor: config.secrets.redactor_in(&actor.mailbox.id),
        };
        let occasion = (actor.session.state().turns(), workspace.has_shell);
        actor.local.described.take_if(|(of, _)| *of != occasion);
        let described =
            Arc::clone(&actor.local.described.get_or_insert_with(|| (occasion, Described::default())).1);
        Some(Self { guidance, workspace, described })
    }

    pub async fn add_to(self, cx: &mut AttemptContext) {
        let read =
            || async { tokio::task::spawn_blocking(|| self.workspace.describe()).await.unwrap_or_default() };
        let Description { paragraphs, notices } = self.described.get_or_init(read).await.clone();
        if let Some(context) = &mut cx.context {
            context.instructions.extend([self.guidance].into_iter().chain(paragraphs));
            context.notices.extend(notices);
        }
    }
}
