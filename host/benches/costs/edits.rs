//! From saving a source file to the answer of the new code.

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde_json::json;

use crate::served::{Served, flatrun};
use crate::{percentile, scratch};

const SAVES: usize = 9;

/// The language, its entry, the folder of its packages, and a program that imports them and replies with `WORD`.
/// TypeScript drops an import that nothing uses, so they are used. The lines after the empty comment stand alone.
const LANGUAGES: [[&str; 4]; 2] = [
    [
        "js",
        "src/main.ts",
        "js/node_modules",
        "import { z } from 'zod';\nimport { DateTime } from 'luxon';\n\
         Object.assign(globalThis, { z, DateTime });\n\
         //\nexport const mapper = (cx: { reply(word: string): void }) => cx.reply('WORD');",
    ],
    [
        "python",
        "src/main.py",
        "python/.venv",
        "import dateutil.parser, jinja2, pydantic\n\
         #\nfrom flatrun_guest import mapper\n@mapper\ndef run(cx, event): cx.reply('WORD')",
    ],
];

pub async fn measure() {
    // The first use on a machine is measured too, so the cache starts empty.
    let cache = scratch();
    for [language, entry, packages, source] in LANGUAGES {
        let dir = scratch();
        let run = |args: &[&str]| {
            let ran = flatrun(dir.path()).env("FLATRUN_CACHE", cache.path()).args(args).output().unwrap();
            assert!(ran.status.success(), "{ran:?}");
            String::from_utf8(ran.stdout).unwrap()
        };
        run(&["new", language, "."]);
        let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/packages").join(packages);
        std::os::unix::fs::symlink(&installed, dir.path().join(installed.file_name().unwrap())).unwrap();
        let began = Instant::now();
        run(&["send", "s", "--data", r#"{"add": 1}"#]);
        println!("{language}: the first use on a machine takes {:.1?}", began.elapsed());

        let alone = source.split_once(['#', '/']).unwrap().1.split_once('\n').unwrap().1;
        for (kind, source) in [("alone", alone), ("with packages", source)] {
            let save = |word: &str| fs::write(dir.path().join(entry), source.replace("WORD", word)).unwrap();
            let label = |how| format!("{language}, {kind}, {how}");
            time(&label("`send`"), save, async |word| assert_eq!(run(&["send", "s", "?"]).trim(), word))
                .await;

            let served = Served::start_as(flatrun(dir.path()).env("FLATRUN_CACHE", cache.path()));
            let message = json!({ "body": "?", "wait": true });
            let ask = async |word: &str| assert_eq!(served.post("s", &message).await.1["reply"], word);
            time(&label("`serve`"), save, ask).await;
            drop(served);

            let config = dir.path().join("flatrun.toml");
            let for_source = fs::read_to_string(&config).unwrap();
            let built = for_source.lines().find_map(|line| line.strip_prefix("component = ")).unwrap();
            fs::write(&config, for_source.replace(&format!("\"{entry}\""), built)).unwrap();
            let build_and_ask = async |word: &str| {
                run(&["build"]);
                assert_eq!(run(&["send", "s", "?"]).trim(), word);
            };
            time(&label("`build` and `send`"), save, build_and_ask).await;
            fs::write(&config, for_source).unwrap();
        }
    }
}

/// Each save has a word that was never saved before, so no cache has its code.
async fn time(label: &str, save: impl Fn(&str), answer: impl AsyncFn(&str)) {
    let mut times = Vec::new();
    for _ in 0..SAVES {
        let (word, began) = (format!("word{}", fastrand::u64(..)), Instant::now());
        save(&word);
        answer(&word).await;
        times.push(began.elapsed());
    }
    println!("{label}: p50 {:.0?}, worst {:.0?}", percentile(&mut times, 50), percentile(&mut times, 100));
}
