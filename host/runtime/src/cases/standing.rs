//! A case's `[[always]]`: a result that every matching attempt gets at once, so that a long wait needs no step for each.

use std::path::Path;

use flatrun_config::{Field, Mistake};
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::session::Dispatch;
use flatrun_kernel::setup::executor::MODEL;

use super::normal::normalized;
use super::pattern::Pattern;
use super::{matching, mock};

pub(super) struct Standing {
    executor: String,
    input: Option<Pattern>,
    result: Attempt,
}

impl Standing {
    pub fn read(field: &Field, dir: &Path) -> Result<Self, Mistake> {
        let table = field.table()?;
        table.only(&["seal", "input", "ok", "failed", "attachment"])?;
        let seal = table.required("seal")?;
        let input = table.optional("input", Pattern::read)?;
        Ok(Self { executor: seal.short_name()?, input, result: mock::attempt(seal, &table, dir)? })
    }

    pub fn result_for(&self, Dispatch { executor, input, .. }: &Dispatch) -> Option<Attempt> {
        let fits = |pattern| matching::differences("input", pattern, Some(&normalized(input))).is_empty();
        let result = (*executor == self.executor && self.input.as_ref().is_none_or(fits))
            .then(|| self.result.clone())?;
        Some(if executor == MODEL { mock::with_output(result, input) } else { result })
    }
}
