//! Programs and plugins that are source files.

mod caching;
mod editing;
#[cfg(feature = "plugins")]
mod protecting;
mod python;
mod storing;

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// One small program, which replies with a word from the file that it imports.
pub(crate) struct Language {
    pub main: &'static str,
    pub source: &'static str,
    pub imported: &'static str,
    /// The imported file, with `WORD` for the word.
    word: &'static str,
    /// A line that throws `oops`.
    throws: &'static str,
    /// A line that never ends.
    spins: &'static str,
    /// A plugin whose tool `word` gives the word.
    plugin: &'static str,
}

pub(crate) const TYPESCRIPT: Language = Language {
    main: "main.ts",
    source: "import type { Mapper } from 'flatrun-guest';\nimport { word } from './word';\n\
             export const mapper: Mapper = (cx) => { cx.reply(word); };\n",
    imported: "word.ts",
    word: "// The word.\nexport const word: string = 'WORD';\n",
    throws: "throw new Error('oops');\n",
    spins: "for (;;);\n",
    plugin: "import { word } from './word';\n\
             export const tools = { word: { description: 'd', parameters: {}, call: () => word } };\n",
};

pub(crate) const PYTHON: Language = Language {
    main: "main.py",
    source: "from flatrun_guest import mapper\nimport json, word\n@mapper\ndef run(cx, event): cx.reply(word.word)\n",
    imported: "word.py",
    word: "# The word.\nword = 'WORD'\n",
    throws: "raise ValueError('oops')\n",
    spins: "while True: pass\n",
    plugin: "from typing import TypedDict\nfrom flatrun_guest.plugin import tool\nimport word as given\n\
             class Nothing(TypedDict): pass\n@tool()\ndef word(_: Nothing): return given.word\n",
};

/// Makes a test for each language of each function named.
macro_rules! in_both_languages {
    ($($check:ident),+ $(,)?) => {$(
        mod $check {
            #[test]
            fn typescript() { super::$check(&super::TYPESCRIPT) }
            #[test]
            fn python() { super::$check(&super::PYTHON) }
        }
    )+};
}
use in_both_languages;

impl Language {
    pub fn saying(&self, word: &str) -> String {
        self.word.replace("WORD", word)
    }

    pub fn table(&self) -> String {
        format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\n", self.main)
    }

    /// A project whose mapper says "one". Its interpreter is in the cache that the tests share.
    pub fn project(&self) -> Project {
        let project = Project::new(&self.table());
        project.write(self.main, self.source);
        project.write(self.imported, self.saying("one"));
        once_per_run(&format!("compile-{}", self.main), || {
            let checked = project.command(&["check", self.main]).output().unwrap();
            assert!(checked.status.success(), "{checked:?}");
        });
        project
    }
}

#[track_caller]
pub(crate) fn ask(project: &Project) -> Value {
    project.run(&["send", "s", "what?"]).reply()
}

#[track_caller]
fn digest(project: &Project, file: &str) -> String {
    project.run(&["check", file]).exits(0).line()["sha256"].as_str().unwrap().to_owned()
}

/// Writes each file, and the folders that it is in.
fn write_all(project: &Project, files: &[(&str, &str)]) {
    for (name, text) in files {
        fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
        project.write(name, text);
    }
}
