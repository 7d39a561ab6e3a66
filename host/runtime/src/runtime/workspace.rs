//! Adds to a model call where it is, if it asks for that and can work there.

use std::path::Path;
use std::sync::Arc;

use flatrun_config::Source;
use flatrun_executors::backend::AttemptContext;
use flatrun_executors::linked::resolved;
use flatrun_executors::workspace::{Description, Workspace};
use flatrun_kernel::cell::bytes_for;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::Approval;
use flatrun_kernel::setup::executor::SHELL;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::Runtime;
use super::actor::Actor;

/// Read once in a turn, so that the model's own edits do not change the start of its prompt.
pub(super) type Described = Arc<OnceCell<Description>>;

pub(super) struct Whereabouts {
    /// The program's own words on how to work there.
    guidance: String,
    workspace: Workspace,
    described: Described,
}

impl Actor {
    pub(super) fn whereabouts(
        &mut self,
        runtime: &Runtime,
        dispatch: &Dispatch,
        folder: &Path,
    ) -> Option<Whereabouts> {
        #[derive(Deserialize)]
        struct Asked {
            workspace: String,
        }
        let Asked { workspace: guidance } = dispatch.cells.and_then(|_| dispatch.input.read().ok())?;
        let (setup, config) = (self.session.setup(), &self.deployment.config);
        let program = setup.program(&dispatch.program)?;
        let may = |name: &str| {
            self.session.may(program, name)
                && setup.rules(name).is_some_and(|it| it.approval != Approval::Deny)
        };
        let reads_folder = config.plugins.iter().any(|(name, table)| {
            table.component == Source::FILES
                && may(&format!("{name}_read"))
                && table
                    .granted_paths(folder)
                    .iter()
                    .any(|(granted, _)| resolved(folder).starts_with(resolved(granted)))
        });
        if !may(SHELL) && !reads_folder {
            return None;
        }
        let workspace = Workspace {
            folder: folder.to_owned(),
            has_shell: may(SHELL),
            room: setup
                .window_or_default(self.session.state().model())
                .map_or(usize::MAX, |window| bytes_for(window / 8)),
            off_limits: runtime.deployer.toolboxes.off_limits.clone(),
            redactor: config.secrets.redactor_in(&self.slot.id),
        };
        let turn = self.session.state().turns();
        self.described.take_if(|(of, _)| *of != turn);
        let described = Arc::clone(&self.described.get_or_insert_with(|| (turn, Described::default())).1);
        Some(Whereabouts { guidance, workspace, described })
    }
}

impl Whereabouts {
    pub async fn add_to(self, job: &mut AttemptContext) {
        let read =
            || async { tokio::task::spawn_blocking(|| self.workspace.describe()).await.unwrap_or_default() };
        let Description { paragraphs, notices } = self.described.get_or_init(read).await.clone();
        if let Some(context) = &mut job.context {
            context.instructions.extend([self.guidance].into_iter().chain(paragraphs));
            context.notices.extend(notices);
        }
    }
}
