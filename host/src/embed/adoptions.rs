//! Code that sessions run in place of a replaceable mapper's own.

use std::sync::Arc;

use flatrun_kernel::adoptions::Adoption;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::setup::any_matches;
use flatrun_runtime::history::{self, Adopted, Code, Proposed, Replayed};
use flatrun_runtime::runtime::Runtime;

use super::{Host, Permission};

/// What [`Host::adopt_code`] is to do.
#[derive(Clone, Debug)]
#[must_use]
pub struct Adopt {
    program: String,
    sessions: String,
    code: Code,
    force: bool,
    dry_run: bool,
}

impl Adopt {
    /// `program` is a replaceable mapper's name. `sessions` is an id, or a pattern in which `*` stands for any text.
    pub fn new(program: &str, sessions: &str, code: Code) -> Self {
        Self {
            program: program.to_owned(),
            sessions: sessions.to_owned(),
            code,
            force: false,
            dry_run: false,
        }
    }

    /// Adopts it with no trial.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Only tries it.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

impl Host {
    /// Tries the code on the past and the open work of the sessions, and puts it in force unless it would fault.
    /// A handle that [acts for a token](Host::acting_for) needs `deploy`, and the code is then held to that
    /// token's sessions and bounds.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the code does not load. Code that would fault is no error: see [`Adopted::status`].
    pub async fn adopt_code(&self, adopt: Adopt) -> Result<Adopted> {
        let Adopt { program, sessions, code, force, dry_run } = adopt;
        self.check_pattern(&sessions)?;
        self.deployed(true).await?;
        let (actor, token) =
            (self.actor.clone(), self.token().map(|it| (it.identity.clone(), it.sessions.clone())));
        let proposed = Proposed { program: program.clone(), sessions, code, force, dry_run, actor, token };
        let mut adopted = history::adopt(self.history_tasks(), proposed).await?;
        if !self.may(&Permission::Inspect) {
            adopted.report.iter_mut().for_each(|report| hide_other_programs(report, &program));
        }
        Ok(adopted)
    }

    /// The adoptions, in order of mapper and sessions. A token is shown those that it could have made.
    pub async fn adoptions(&self) -> Result<Vec<Adoption>> {
        self.check(&Permission::Deploy)?;
        let host = self.clone();
        let list = move |runtime: &Arc<Runtime>| {
            runtime.deployer.adoptions.catch_up(&*runtime.store)?;
            let all = runtime.deployer.adoptions.get();
            Ok(Vec::from_iter(
                all.iter().filter(|it| host.covers(&it.sessions)).map(|it| host.shown_adoption(it)),
            ))
        };
        let mut shown = self.runtime().read(list).await?;
        shown.sort_by(|a, b| (&a.program, &a.sessions).cmp(&(&b.program, &b.sessions)));
        Ok(shown)
    }

    /// The source or the component that was adopted for exactly these `sessions`.
    pub async fn adopted_code(&self, program: &str, sessions: &str) -> Result<Vec<u8>> {
        self.check_pattern(sessions)?;
        let (program, sessions) = (program.to_owned(), sessions.to_owned());
        let read = move |runtime: &Arc<Runtime>| {
            runtime.deployer.adoptions.catch_up(&*runtime.store)?;
            let digest =
                runtime.deployer.adoptions.get().get(&program, &sessions).map(|it| it.digest.clone());
            let none = || {
                Error::NotFound(format!(
                    "no code has been adopted as `{program:.80}` for exactly `{sessions:.256}`; give the id or the pattern as the list of adoptions has it"
                ))
            };
            runtime.store.blob(&digest.ok_or_else(none)?)?.ok_or_else(none)
        };
        self.runtime().read(read).await
    }

    fn check_pattern(&self, sessions: &str) -> Result<()> {
        self.check(&Permission::Deploy)?;
        match self.covers(sessions) {
            true => Ok(()),
            false => Err(Error::Forbidden("the token does not reach all of those sessions".to_owned())),
        }
    }

    /// A `*` in `sessions` can be matched only by one in the token's pattern, which then matches all that it stands for.
    fn covers(&self, sessions: &str) -> bool {
        self.token().is_none_or(|token| any_matches(&token.sessions, sessions))
    }

    /// Another token's patterns may name sessions that this one is not to know of.
    fn shown_adoption(&self, adoption: &Adoption) -> Adoption {
        let is_shown = self.token().is_none_or(|token| adoption.owner.as_ref() == Some(&token.identity));
        Adoption { posts_to: adoption.posts_to.clone().filter(|_| is_shown), ..adoption.clone() }
    }
}

/// What the reducer does is the operator's business.
fn hide_other_programs(report: &mut Replayed, program: &str) {
    report.differences.retain(|difference| difference.program == program);
    report.findings.retain(|finding| finding.program == program || finding.kind.is_failure());
    for finding in report.findings.iter_mut().filter(|finding| finding.program != program) {
        (finding.what, finding.example) = ("it fails on what the new code proposes".to_owned(), None);
    }
}
