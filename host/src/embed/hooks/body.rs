//! A request's JSON or form, as the body of a message.

use std::collections::BTreeMap;

use flatrun_kernel::json::Json;

const FORM: &str = "application/x-www-form-urlencoded";

pub(super) fn read(bytes: &[u8], content_type: Option<&str>) -> Result<Json, String> {
    let text =
        str::from_utf8(bytes).map_err(|_| "the body is not UTF-8 text")?.trim_start_matches('\u{feff}');
    let is_form = content_type
        .and_then(|it| it.split(';').next())
        .is_some_and(|it| it.trim().eq_ignore_ascii_case(FORM));
    // The type is not signed, and curl calls any body a form. So JSON is read as JSON whatever the type says.
    if !is_form || text.trim_start().starts_with(['{', '[']) {
        return Json::parse(text).map_err(|why| format!("the body is {why}"));
    }
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    form_urlencoded::parse(text.as_bytes())
        .for_each(|(name, value)| fields.entry(name).or_default().push(value));
    // GitHub and Slack both wrap JSON in this way.
    if let (1, Some([payload])) = (fields.len(), fields.get("payload").map(Vec::as_slice))
        && let Ok(json) = Json::parse(payload)
    {
        return Ok(json);
    }
    let members = fields.iter().map(|(name, values)| match &values[..] {
        [only] => (name, Json::of(only)),
        several => (name, Json::of(several)),
    });
    Ok(Json::of(&BTreeMap::from_iter(members)))
}
