//! A plugin that makes the WASI call that a test names, and reports what came of it.
//!
//! Its one tool, `try`, takes `{"do": [verb, arguments…]}`. Paths are within the first granted folder.
#![cfg(target_family = "wasm")]

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use wasip2::clocks::monotonic_clock;
use wasip2::filesystem::types::{DescriptorFlags, ErrorCode, NewTimestamp, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::sockets::network::IpAddressFamily;
use wasip2::sockets::{tcp_create_socket, udp_create_socket};

use self::bindings::flatrun::plugin::host::progress;
use self::bindings::flatrun::plugin::types::Attachment;
use self::bindings::{Failure, Guest, Output, Request, Tool};

#[allow(missing_docs, unsafe_code, clippy::all)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit/plugin", world: "plugin" });
    use super::Probe;
    export!(Probe);
}

static CALLS: AtomicU32 = AtomicU32::new(0);

struct Probe;

impl Guest for Probe {
    fn tools() -> Vec<Tool> {
        let (description, parameters) = ("Tries a thing.".into(), json!({"type": "object"}).to_string());
        vec![Tool { name: "try".into(), description, parameters, regeneratable: false, extra: "{}".into() }]
    }

    fn call(request: Request) -> Result<Output, Failure> {
        let input: Value = serde_json::from_str(&request.input).unwrap_or_default();
        let words = input["do"].as_array().ok_or_else(|| Failure::InvalidInput("no `do`".into()))?;
        let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
        let image = || Attachment { media_type: "image/png".into(), bytes: b"pixels".into() };
        let attachments = (words == ["draw"]).then(image).into_iter().collect();
        Ok(Output { value: attempt(&words).map_err(Failure::Error)?.to_string(), attachments })
    }
}

fn attempt(words: &[&str]) -> Result<Value, String> {
    progress("started");
    Ok(match words {
        ["draw"] => json!("drawn"),
        ["count"] => json!(CALLS.fetch_add(1, Ordering::Relaxed) + 1),
        ["env"] => Value::from_iter(wasip2::cli::environment::get_environment()),
        ["spin"] => loop {
            black_box(());
        },
        ["churn"] => loop {
            wasip2::random::random::get_random_bytes(1 << 20).clear();
        },
        ["sleep"] => json!(monotonic_clock::subscribe_duration(u64::MAX / 4).block()),
        ["hoard"] => json!(black_box(vec![1u8; 64 << 20]).len()),
        ["handles"] => {
            json!(Vec::from_iter((0..100_000).map(|_| monotonic_clock::subscribe_duration(0))).len())
        }
        ["panic"] => panic!(),
        ["sockets"] => json!([
            tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).is_ok(),
            udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).is_ok(),
        ]),
        ["post", authority, path, body] => post(authority, path, body)?,
        _ => on_disk(words).map_err(|code| code.name())?,
    })
}

fn on_disk(words: &[&str]) -> Result<Value, ErrorCode> {
    let (folder, _) =
        wasip2::filesystem::preopens::get_directories().into_iter().next().ok_or(ErrorCode::NoDevice)?;
    let (follow, now) = (PathFlags::SYMLINK_FOLLOW, NewTimestamp::Now);
    match words {
        ["read", path] => {
            let (bytes, _) =
                folder.open_at(follow, path, OpenFlags::empty(), DescriptorFlags::READ)?.read(99, 0)?;
            return Ok(json!(String::from_utf8_lossy(&bytes)));
        }
        ["write", path] => {
            let how = OpenFlags::CREATE | OpenFlags::TRUNCATE;
            folder.open_at(follow, path, how, DescriptorFlags::WRITE)?.write(b"written", 0)?;
        }
        ["enter", path] => drop(folder.open_at(follow, path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?),
        ["stat", path] => drop(folder.stat_at(follow, path)?),
        ["touch", path] => folder.set_times_at(follow, path, now, now)?,
        ["mkdir", path] => folder.create_directory_at(path)?,
        ["rmdir", path] => folder.remove_directory_at(path)?,
        ["unlink", path] => folder.unlink_file_at(path)?,
        ["rename", from, to] => folder.rename_at(from, &folder, to)?,
        ["link", from, to] => folder.link_at(PathFlags::empty(), from, &folder, to)?,
        ["symlink", target, path] => folder.symlink_at(target, path)?,
        _ => return Err(ErrorCode::Unsupported),
    }
    Ok(Value::Null)
}

/// The status and the body.
fn post(authority: &str, path: &str, text: &str) -> Result<Value, String> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_method(&Method::Post).map_err(debug)?;
    request.set_scheme(Some(&Scheme::Http)).map_err(debug)?;
    request.set_authority(Some(authority)).map_err(debug)?;
    request.set_path_with_query(Some(path)).map_err(debug)?;
    let body = request.body().map_err(debug)?;
    let pending = outgoing_handler::handle(request, None).map_err(debug)?;
    // A refusal closes the body, and the response says why.
    let _sent = body.write().map_err(debug)?.blocking_write_and_flush(text.as_bytes());
    let _finished = OutgoingBody::finish(body, None);
    pending.subscribe().block();
    let response = pending.get().ok_or("not ready")?.map_err(debug)?.map_err(debug)?;
    let body = response.consume().map_err(debug)?;
    let (stream, mut bytes) = (body.stream().map_err(debug)?, Vec::new());
    while let Ok(chunk) = stream.blocking_read(4096) {
        bytes.extend(chunk);
    }
    Ok(json!([response.status(), String::from_utf8_lossy(&bytes)]))
}

fn debug(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}
