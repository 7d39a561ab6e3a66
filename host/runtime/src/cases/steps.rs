//! What each kind of step does.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use flatrun_executors::backend::AttemptContext;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::driver::{Clock, Mail, Reply};
use flatrun_kernel::error::Error;
use flatrun_kernel::json::Json;
use flatrun_kernel::names::HOOK;
use flatrun_kernel::session::{Command, Dispatch, Incoming, Request};
use flatrun_kernel::setup::by_name;
use flatrun_kernel::setup::executor::MODEL;

use super::case::{Action, CaseStep};
use super::mock;
use super::world::World;

const ACTOR: &str = "test";

impl World<'_> {
    /// Performs the step and all that follows from it. An error says why the step cannot be performed.
    pub async fn take(&mut self, step: &CaseStep) -> Result<(), String> {
        let seq = self.look_at(&step.session, |session| session.state().seq())?;
        // This id is unique in the session, and does not depend on the layout of the case's file.
        let id = format!("test-{seq}");
        match &step.action {
            Some(Action::Send { body, topic, delivery, hook, id: of_delivery }) => {
                let id = of_delivery.clone().unwrap_or(id);
                let sender = hook.as_ref().map_or(ACTOR.into(), |hook| format!("{HOOK}{hook}"));
                let (body, topic, delivery) = (body.clone(), topic.clone(), delivery.clone());
                let message =
                    Incoming { id, sender, topic, body, attachments: Vec::new(), delivery, depth: 0 };
                let cwd = Some(self.host.deployment.config.dir.display().to_string());
                self.ask(&step.session, |admitted| Mail::Message { message, cwd, admitted, answer: None })
            }
            Some(Action::Seal { executor, index, result }) => self.seal(executor, *index, result.clone()),
            Some(Action::Wait { ms, until: None }) => self.wait(*ms),
            Some(Action::Wait { ms, until: Some(executor) }) => self.wait_for(executor, *ms),
            Some(Action::Control(_)) if seq == 0 => {
                Err(format!("the session `{}` has had no message", step.session))
            }
            Some(Action::Control(command)) => {
                let command = match command.clone() {
                    Command::Compact { focus, stored, .. } => Command::Compact { id, focus, stored },
                    command => command,
                };
                let request = Request { actor: ACTOR.into(), command };
                self.ask(&step.session, |reply| Mail::Control { request, reply })
            }
            Some(Action::Call { tool, input }) => {
                self.seen.called = Some(self.call(&step.session, tool, input.clone()).await?);
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Sends the firings that are due.
    pub fn fire_schedules(&mut self) -> Result<(), String> {
        let (host, now) = (self.host, self.clock.now_ms());
        for (at, schedule) in host.deployment.config.schedules.iter().enumerate() {
            let progress = self.schedules[at].clone();
            if schedule.next(&progress).is_none_or(|next| next > now) {
                continue;
            }
            let firings =
                self.look_at(&schedule.session, |session| schedule.fire(&progress, now, session.state()))?;
            if let Some(command) = firings.first {
                let request = Request { actor: schedule.sender(), command };
                self.ask(&schedule.session, |reply| Mail::Control { request, reply })?;
            }
            for message in firings.messages {
                self.ask(&schedule.session, |admitted| Mail::Message {
                    message,
                    cwd: None,
                    admitted,
                    answer: None,
                })?;
            }
            self.schedules[at] = firings.progress;
        }
        Ok(())
    }

    /// Fails if the mail is refused.
    fn ask<T: Send + 'static>(
        &mut self,
        session: &str,
        mail: impl FnOnce(Reply<T>) -> Mail,
    ) -> Result<(), String> {
        let (sender, replies) = mpsc::channel();
        let mail = mail(Reply::new(move |result| drop(sender.send(result))));
        let is_message = matches!(mail, Mail::Message { .. });
        self.post(session, mail)?;
        replies.try_iter().flatten().try_for_each(|result| match result {
            // A redelivery may have another body.
            Err(Error::Conflict(_)) if is_message => Ok(()),
            result => result.map(drop).map_err(|why| why.to_string()),
        })
    }

    /// Waits until a new attempt of `executor` starts. A fixed wait would not do: jitter hides when a retry
    /// starts, and waiting too long could time the attempt out.
    fn wait_for(&mut self, executor: &str, ms: u64) -> Result<(), String> {
        let attempts = |world: &Self| -> BTreeSet<_> {
            let started = world.started.iter().filter(|(_, work)| work.executor == executor);
            started.map(|(session, work)| (session.clone(), work.work, work.attempt)).collect()
        };
        let is_answered = |world: &Self| world.seen.answered.iter().any(|work| work.executor == executor);
        let (before, end) = (attempts(self), self.clock.now_ms().saturating_add(ms));
        while attempts(self).is_subset(&before) && !is_answered(self) {
            let Some(at) = self.next_time().filter(|at| *at <= end) else {
                return Err(format!("no `{executor}` work started within {ms} ms"));
            };
            self.wait(at.saturating_sub(self.clock.now_ms()))?;
        }
        Ok(())
    }

    fn seal(&mut self, executor: &str, index: usize, result: Attempt) -> Result<(), String> {
        // Otherwise a rate in the config would need a wait in every case.
        while self.started.iter().filter(|(_, work)| work.executor == executor).count() <= index
            && let Some(at) = self.next_permit_for(executor)
        {
            self.wait(at.saturating_sub(self.clock.now_ms()))?;
        }
        let executors: Vec<&str> = self.started.iter().map(|(_, work)| work.executor.as_str()).collect();
        let Some(at) = (0..executors.len()).filter(|at| executors[*at] == executor).nth(index) else {
            let waiting = if executors.is_empty() { "none".to_owned() } else { executors.join(", ") };
            let missing = String::from_iter(
                self.missing_queues
                    .iter()
                    .map(|it| format!("; work waits for the queue `{it}`, which the config lacks")),
            );
            return Err(format!(
                "there is no `{executor}` work at index {index} to seal; started work: {waiting}{missing}"
            ));
        };
        let (session, Dispatch { work, attempt, input, .. }) = self.started.remove(at);
        let result = if executor == MODEL { mock::with_output(result, &input) } else { result };
        self.post(&session, Mail::Attempted { work, attempt, result, seen: None })
    }

    /// Calls a plugin's tool, within the plugin's grants. This is the only work that a case really executes.
    async fn call(&self, session: &str, tool: &str, input: Json) -> Result<Attempt, String> {
        let deployment = &self.host.deployment;
        let of_a_plugin = |name: &&String| {
            let mut plugins = deployment.config.plugins.keys();
            plugins.any(|plugin| format!("{name}_").starts_with(&format!("{plugin}_")))
        };
        let tools: Vec<&str> = deployment.executors.keys().filter(of_a_plugin).map(String::as_str).collect();
        let entry = by_name(&deployment.executors, tool).filter(|_| tools.contains(&tool));
        let Some((backend, rules)) = entry.and_then(|entry| Some((entry.backend.as_ref()?, entry.rules)))
        else {
            let tools = if tools.is_empty() { "none".to_owned() } else { tools.join(", ") };
            return Err(format!("no plugin has the tool `{tool}`; the plugins' tools: {tools}"));
        };
        let cx = AttemptContext::unwatched(session, tool, input, deployment.config.dir.clone());
        let timeout = rules.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        let timed_out = |_| Attempt::failed(kind::TIMEOUT, "it passed its `timeout_ms`");
        let attempt = tokio::time::timeout(timeout, backend.run(cx)).await.unwrap_or_else(timed_out);
        Ok(crate::runtime::redact(attempt, &deployment.config.secrets.redactor()))
    }
}
