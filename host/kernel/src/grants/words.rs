//! Splits a command line into its simple commands, where no shell could read it another way.

/// A program and its arguments, with the quotes taken off.
pub(super) struct Part {
    pub words: Vec<String>,
    /// Whether it reads what the part before it prints.
    pub is_piped: bool,
}

/// These only choose where output is shown.
const HARMLESS_REDIRECTS: [&str; 5] = ["2>&1", "2>/dev/null", "2> /dev/null", ">/dev/null", "> /dev/null"];
/// Longer ones first.
const SEPARATORS: [&str; 6] = ["&&", "||", "|", "&", ";", "\n"];

/// `None` if the line has any other syntax, such as a variable, a glob, a subshell or a redirect to a file.
pub(super) fn split(line: &str) -> Option<Vec<Part>> {
    let ends_word = |rest: &str| rest.is_empty() || rest.starts_with([' ', '\t', '\n', ';', '&', '|']);
    let (mut parts, mut rest) = (vec![Part { words: Vec::new(), is_piped: false }], line);
    loop {
        rest = rest.trim_start_matches([' ', '\t']);
        let part = parts.last_mut()?;
        if rest.is_empty() {
            parts.retain(|part| !part.words.is_empty());
            return (!parts.is_empty()).then_some(parts);
        } else if let Some(after) =
            HARMLESS_REDIRECTS.iter().filter_map(|it| rest.strip_prefix(it)).find(|after| ends_word(after))
        {
            rest = after;
        } else if let Some(separator) = SEPARATORS.iter().find(|it| rest.starts_with(**it)) {
            // A pipe goes on past a line's end, and past `&` in bash's `|&`.
            let is_piped = *separator == "|" || (part.is_piped && part.words.is_empty());
            parts.push(Part { words: Vec::new(), is_piped });
            rest = &rest[separator.len()..];
        } else {
            let mut word = String::new();
            while !ends_word(rest) {
                rest = take_piece(rest, &mut word)?;
            }
            part.words.push(word);
        }
    }
}

/// Moves one quoted run or one character to `word`.
fn take_piece<'a>(text: &'a str, word: &mut String) -> Option<&'a str> {
    let first = text.chars().next()?;
    let rest = &text[first.len_utf8()..];
    if first != '\'' && first != '"' {
        word.push(first);
        return (first.is_alphanumeric() || "_-./:,+@=".contains(first)).then_some(rest);
    }
    let (quoted, rest) = rest.split_once(first)?;
    word.push_str(quoted);
    (first == '\'' || !quoted.contains(['$', '`', '\\'])).then_some(rest)
}
