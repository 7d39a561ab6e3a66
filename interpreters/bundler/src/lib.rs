//! Finds the files of a JavaScript or TypeScript program, and makes each one plain JavaScript.
//!
//! They stay separate modules. A manifest says where each import leads, and guest-sdk/js/runtime/boot.js
//! loads them by it.

mod abi;
mod disk;
mod graph;
mod link;
mod resolve;
mod scan;
mod source;
mod strip;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const MANIFEST: &str = "modules.json";

#[derive(Deserialize)]
struct Request {
    entry: PathBuf,
    root: PathBuf,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Ok { entry: &'static str, files: BTreeMap<String, String> },
    Error(String),
}

fn call(name: &str, argument: &str) -> String {
    let files = match name {
        "bundle" => serde_json::from_str(argument).map_err(|error| error.to_string()).and_then(bundle),
        _ => Err(format!("the bundler has no call `{name}`")),
    };
    to_json(&files.map_or_else(Answer::Error, |files| Answer::Ok { entry: MANIFEST, files }))
}

/// The manifest, and each module's text under its index there. The entry comes first.
fn bundle(Request { entry, root }: Request) -> Result<BTreeMap<String, String>, String> {
    let modules = graph::modules(&entry, &root)?;
    let (mut files, mut manifest) = (BTreeMap::new(), Vec::new());
    for (index, module) in modules.iter().enumerate() {
        let (text, listed) = link::link(module, &modules)?;
        files.insert(index.to_string(), text);
        manifest.push(listed);
    }
    files.insert(MANIFEST.to_owned(), to_json(&manifest));
    Ok(files)
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}
