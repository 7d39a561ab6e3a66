//! What a Python file may import or read, judged from its text. It errs towards finding too much.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The first parts of the absolute names that `source` imports, at its top level or anywhere else.
pub(super) fn modules(source: &[u8]) -> BTreeSet<String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?m-u)(?:^(?:\xEF\xBB\xBF)?|[:;\r])[ \t]*";
        let statement = r"(?:from[ \t]+([\w\x80-\xFF]+)[\w.\x80-\xFF]*[ \t\\\r\n]+import\b|import[ \t]+((?:\\\r?\n|[^\r\n#;])+))";
        pattern(&format!(r#"{start}{statement}|(?:import_module|__import__)\(\s*["'](\w+)"#))
    });
    let lists = IMPORT.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
    let mut names = BTreeSet::new();
    for list in lists {
        for name in String::from_utf8_lossy(list.as_bytes()).split(',') {
            let mut words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
            names.extend(words.find(|word| !word.is_empty()).map(str::to_owned));
        }
    }
    names
}

/// The paths that `source` may build from `__file__`: the strings on each line that has it, or has a name that
/// was assigned on such a line.
pub(super) fn data_files(source: &[u8]) -> BTreeSet<String> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"\\]+)"|'([^'\\]+)'"#));
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(\w+)\s*(?::[^=]*)?="));
    let (mut roots, mut paths) = (BTreeSet::from([&b"__file__"[..]]), BTreeSet::new());
    for line in source.split(|byte| *byte == b'\n') {
        if !line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').any(|word| roots.contains(word))
        {
            continue;
        }
        let strings = STRING.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2)));
        let strings = Vec::from_iter(strings.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned()));
        if strings.is_empty() {
            roots.extend(ASSIGNED.captures(line).and_then(|found| found.get(1)).map(|name| name.as_bytes()));
        }
        paths.extend(strings);
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_in_every_form() {
        let source = "\u{feff}import a.x as y, b\r\nfrom c.d import (e,\n f)\nfrom . import g\nfrom .h import i\n\
            def f():\n\timport j, \\\n  k # l, m\ntry: import n; import größe\nimport_module('o.p')\nx = 'import'";
        assert_eq!(Vec::from_iter(modules(source.as_bytes())), ["a", "b", "c", "größe", "j", "k", "n", "o"]);
    }

    #[test]
    fn only_paths_that_start_from_the_file_are_data() {
        let source = "HERE = Path(__file__).parent\nA = (HERE / 'a.json').read_text()\nopen('b')\nprint(A, 'c')\n\
            join(dirname(__file__), \"d/e\")";
        assert_eq!(Vec::from_iter(data_files(source.as_bytes())), ["a.json", "d/e"]);
    }
}
