//! Fills secrets into header templates, for `http`, models and MCP servers.

use flatrun_config::secrets::Secrets;
use flatrun_kernel::attempt::{Attempt, kind};

use crate::backend::Fallible;
use crate::input::invalid;

const OPENING: &str = "{{secret:";

/// Replaces each `{{secret:NAME}}`, and fails if `permit` refuses a name. Returns `None` if `template` names
/// no secret.
pub fn fill(
    template: &str,
    secrets: &Secrets,
    mut permit: impl FnMut(&str) -> Fallible<()>,
) -> Fallible<Option<String>> {
    let Some((start, rest)) = template.split_once(OPENING) else { return Ok(None) };
    let mut filled = start.to_owned();
    for piece in rest.split(OPENING) {
        let (name, after) = piece.split_once("}}").ok_or_else(|| invalid("`{{secret:` lacks its `}}`"))?;
        permit(name)?;
        filled += &secret(secrets, name)?;
        filled += after;
    }
    Ok(Some(filled))
}

/// The secret's value. Without one, the attempt ends and asks for it.
pub fn secret(secrets: &Secrets, name: &str) -> Fallible<String> {
    secrets.get(name).ok_or_else(|| Attempt::NeedCredential { secret: name.to_owned() })
}

pub fn not_granted(name: &str) -> Attempt {
    let message = format!("the secret `{name:.80}` is not granted by `secrets` in the config");
    Attempt::failed(kind::NOT_ALLOWED, message)
}
