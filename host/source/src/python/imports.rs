//! What a Python file may import or read, judged from its text. It errs towards finding too much.

use std::collections::BTreeSet;
use std::path::PathBuf;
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

/// The paths that `source` may build from `__file__`, each as far as it is written out. They are the strings on
/// each line that has `__file__`, or has a name that was assigned from it with no string.
pub(super) fn data_files(source: &[u8]) -> BTreeSet<PathBuf> {
    static STRINGS: LazyLock<Regex> = LazyLock::new(|| {
        let string = r#"[fr]?(?:"[^"\\]*"|'[^'\\]*')"#;
        pattern(&format!(r"{string}(?:\s*[/,]\s*{string})*"))
    });
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'"#));
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(\w+)\s*(?::[^=]*)?="));
    let (mut roots, mut paths) = (BTreeSet::from([&b"__file__"[..]]), BTreeSet::new());
    for line in source.split(|byte| *byte == b'\n') {
        if !line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').any(|word| roots.contains(word))
        {
            continue;
        }
        if !STRINGS.is_match(line) {
            roots.extend(ASSIGNED.captures(line).and_then(|found| found.get(1)).map(|name| name.as_bytes()));
        }
        for run in STRINGS.find_iter(line) {
            let strings = STRING.find_iter(run.as_bytes()).map(|it| &it.as_bytes()[1..it.len() - 1]);
            let joined = String::from_utf8_lossy(&Vec::from_iter(strings).join(&b'/')).into_owned();
            let names = joined.split('/').filter(|name| !["", "."].contains(name));
            paths.insert(names.take_while(|name| !name.contains(['{', '*', '?', '[', '%'])).collect());
        }
    }
    paths.remove(&PathBuf::new());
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
            join(dirname(__file__), \"d\", 'e')\nHERE / 'f' / f'{g}.txt'\nHERE.glob('*.h')";
        assert_eq!(Vec::from_iter(data_files(source.as_bytes())), ["a.json", "d/e", "f"].map(PathBuf::from));
    }
}
