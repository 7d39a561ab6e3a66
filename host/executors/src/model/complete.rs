//! Gets one completion from one model: adapts the context, sends the request, and seals the answer.

use std::collections::BTreeMap;

use flatrun_config::{ModelConfig, Provider};
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::Json;
use flatrun_kernel::shapes::Remarks;

use super::answer::{Completion, Finish};
use super::anthropic::Anthropic;
use super::call::{Call, Input};
use super::omissions::{Omissions, leave_out_unanswered};
use super::openai::OpenAi;
use super::refusals::{RefusalSearch, Refuser};
use super::remote::ModelClient;
use super::responses::Responses;
use super::{CustomProviders, Fallible, ModelContext, custom, images, invalid, output, script, tools};
use crate::backend::AttemptContext;

/// Tokens that are enough to tell an answer from a refusal.
const SHORT_ANSWER: u64 = 256;

/// One model, and the attempt that is calling it.
#[derive(Clone, Copy)]
pub(super) struct Completer<'a> {
    pub remote: &'a ModelClient,
    pub custom: &'a CustomProviders,
    pub cx: &'a AttemptContext,
    pub input: &'a Input,
    /// The name of `config`; none for the default.
    pub model: Option<&'a str>,
    pub config: &'a ModelConfig,
}

pub(super) async fn complete(completer: Completer<'_>) -> Fallible<Json> {
    let Completer { cx, input, config, .. } = completer;
    let given = cx.context.as_ref().ok_or_else(|| invalid("`model` work came with no context"))?;
    let mut context = given.clone();
    images::fit(&mut context, config).await;
    tools::fit(&mut context, config);
    output::instruct(&mut context, input)?;
    introduce_cards(&mut context);
    let known = Omissions::known(&context, config);
    if !known.is_empty() {
        context = known.apply(&context);
    }

    // Only a transcript may have cells left out. Cells that a program passes in are its question, and an
    // answer to part of them would be wrong.
    let can_omit = !context.indexes.is_empty();
    let mut omissions = Omissions::default();
    let mut answer = completer.ask(&context).await;
    if can_omit && !matches!(config.provider, Provider::Script | Provider::Custom) {
        let search = |refuser| RefusalSearch { completer, context: &context, refuser };
        match &answer {
            Err(Attempt::Failed(failure)) if failure.kind == kind::INVALID_INPUT => {
                omissions = search(Refuser::Provider).find_omissions(failure).await?;
                answer = completer.ask(&omissions.apply(&context)).await;
            }
            // Search only if there is no text. A model that had begun to answer was stopped for its own
            // words, not for the context.
            Ok(completion) if is_refusal(completion) && completion.text.is_empty() => {
                omissions = search(Refuser::Model).omit_older_cells().await;
                if !omissions.is_empty() {
                    answer = completer.ask(&omissions.apply(&context)).await;
                }
            }
            _ => {}
        }
    }
    let completion = answer?;
    let seal = match omissions.is_empty() {
        true => completion.seal(&completer.call(&context)?)?,
        false => completion.seal(&completer.call(&omissions.apply(&context))?)?,
    };
    let mut trimmed = Vec::from_iter((!omissions.is_empty()).then(|| omissions.record(&context, config)));
    trimmed.extend((can_omit && is_refusal(&completion)).then(|| leave_out_unanswered(given)));
    let notices = [context.notices, omissions.notices].concat();
    Ok(with_remarks(seal, Remarks { trimmed, notices }, cx))
}

impl<'a> Completer<'a> {
    fn call(&self, context: &'a ModelContext) -> Fallible<Call<'a>> {
        Call::new(self.cx, self.input, context, self.model, self.config)
    }

    async fn ask(&self, context: &ModelContext) -> Fallible<Completion> {
        let call = self.call(context)?;
        match self.config.provider {
            Provider::OpenAi => self.remote.complete::<OpenAi>(&call).await,
            Provider::Responses => self.remote.complete::<Responses>(&call).await,
            Provider::Anthropic => self.remote.complete::<Anthropic>(&call).await,
            Provider::Script => script::complete(&call).await,
            Provider::Custom => custom::complete(self.custom, &call).await,
        }
    }

    /// Whether the provider accepts the request. It hangs up as soon as that is known.
    pub async fn is_accepted(&self, context: &ModelContext) -> Fallible<bool> {
        let call = self.call(context)?;
        let taken = match self.config.provider {
            Provider::OpenAi => self.remote.accepts::<OpenAi>(&call).await,
            Provider::Responses => self.remote.accepts::<Responses>(&call).await,
            Provider::Anthropic => self.remote.accepts::<Anthropic>(&call).await,
            Provider::Script | Provider::Custom => Ok(()),
        };
        match taken {
            Err(Attempt::Failed(failure)) if failure.kind == kind::INVALID_INPUT => Ok(false),
            taken => taken.map(|()| true),
        }
    }

    /// Whether the model answers the request and does not refuse. Nobody is shown the answer.
    pub async fn is_answered(&self, context: &ModelContext) -> Fallible<bool> {
        let cx =
            AttemptContext::unwatched(&self.cx.session, &self.cx.executor, Json::null(), self.cx.cwd.clone());
        let mut config = self.config.clone();
        // Keep the limit if there is a thinking budget, since the budget must stay below it.
        if !self.call(context)?.options.contains_key("thinking") {
            config.max_tokens = Some(SHORT_ANSWER);
        }
        Ok(!is_refusal(&Completer { cx: &cx, config: &config, ..*self }.ask(context).await?))
    }
}

fn is_refusal(completion: &Completion) -> bool {
    matches!(completion.finish, Finish::Refusal(_))
}

/// A card goes to the provider as user text, so it has to say what it is.
fn introduce_cards(context: &mut ModelContext) {
    let recall = match context.tools.iter().any(|tool| tool.name == "recall") {
        true => " The `recall` tool searches and reads all that was left out.",
        false => "",
    };
    for cell in &mut context.cells {
        if let Cell::Card(card) = cell {
            *card = format!(
                "[The start of this conversation was folded away to make room. This summary stands for it, \
                 and is not a message from the person.{recall}]\n{card}\n[End of the summary.]"
            );
        }
    }
}

/// Adds notices for people to a seal.
pub(super) fn with_notices(seal: Json, notices: &[String], cx: &AttemptContext) -> Json {
    let mut remarks: Remarks = seal.read().unwrap_or_default();
    remarks.notices.splice(..0, notices.iter().cloned());
    with_remarks(seal, remarks, cx)
}

/// Adds remarks to a seal, without the notices that people have already been given.
fn with_remarks(seal: Json, mut remarks: Remarks, cx: &AttemptContext) -> Json {
    let mut told: Vec<&String> = cx.context.iter().flat_map(|context| &context.told).collect();
    let notices = std::mem::take(&mut remarks.notices);
    for notice in &notices {
        if !told.contains(&notice) {
            told.push(notice);
            remarks.notices.push(notice.clone());
        }
    }
    if remarks.trimmed.is_empty() && remarks.notices.is_empty() {
        return seal;
    }
    let fields = |json: &Json| json.read::<BTreeMap<String, Json>>().unwrap_or_default();
    Json::of(&BTreeMap::from_iter(fields(&seal).into_iter().chain(fields(&Json::of(&remarks)))))
}
