//! Compiles a foreign component in a process of its own, since nothing can bound a compile inside this one.
//!
//! That process is the host's own executable. An embedder's `main` knows nothing of this, so the compile is done
//! before `main`, by a function that the system calls as it loads the executable.

use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use wasmtime::component::Component;
use wasmtime::{Engine, Result};

use super::{engine, flat, wrap};

/// Set only for that process, to the kind of engine that the code is for.
const VARIABLE: &str = "FLATRUN_COMPILE_FOR";
const POOLED: &str = "pooled";

const SECONDS: u64 = 120;
const MEMORY_MB: u64 = 2048;
/// It has the lowest priority, so on a busy machine it may never use up its processor time.
const LONGEST: Duration = Duration::from_secs(600);
const MOST_COMPILED_BYTES: u64 = 128 << 20;
const MOST_REFUSAL_BYTES: usize = 4096;

/// The first byte of its answer, before the code or the reason.
const COMPILED: u8 = 0;
const REFUSED: u8 = 1;

#[used]
#[allow(unsafe_code)]
// SAFETY: the section holds pointers to functions that take nothing, and this one does not unwind.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = compile_if_asked;

extern "C" fn compile_if_asked() {
    let Some(kind) = std::env::var_os(VARIABLE) else { return };
    let answer = match compile_stdin(kind == POOLED) {
        Ok(code) => [&[COMPILED], &code[..]].concat(),
        Err(why) => [&[REFUSED], &why.as_bytes()[..why.floor_char_boundary(MOST_REFUSAL_BYTES)]].concat(),
    };
    let mut out = io::stdout();
    std::process::exit(out.write_all(&answer).and_then(|()| out.flush()).is_err().into());
}

fn compile_stdin(is_pooled: bool) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    bound_this_process()
        .and_then(|()| io::stdin().read_to_end(&mut bytes))
        .map_err(|error| format!("the compiler cannot start: {error}"))?;
    if wrap::is_core_module(&bytes).map_err(|why| why.to_string())? {
        bytes = wrap::into_component(&bytes).map_err(|why| why.to_string())?;
    }
    flat::check(&bytes).map_err(|why| why.to_string())?;
    let mut config = if is_pooled { engine::config() } else { engine::on_demand_config() };
    let engine = Engine::new(config.parallel_compilation(false));
    engine.and_then(|engine| engine.precompile_component(&bytes)).map_err(|error| format!("{error:#}"))
}

fn bound_this_process() -> io::Result<()> {
    for (resource, most) in [(Resource::Cpu, SECONDS), (Resource::As, MEMORY_MB << 20), (Resource::Core, 0)] {
        let most = rustix::process::getrlimit(resource).maximum.map_or(most, |already| already.min(most));
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })?;
    }
    rustix::process::nice(19)?;
    let end = || {
        std::thread::sleep(LONGEST);
        rustix::process::kill_process(rustix::process::getpid(), Signal::KILL)
    };
    std::thread::Builder::new().spawn(end).map(drop)
}

/// It blocks until that process has ended.
pub(super) fn compile(engine: &Engine, is_pooled: bool, bytes: &[u8]) -> Result<Component, String> {
    let (answer, signal) =
        ask(is_pooled, bytes).map_err(|error| format!("the compiler cannot start: {error}"))?;
    match (answer.split_first(), signal) {
        _ if answer.len() as u64 > MOST_COMPILED_BYTES => {
            Err(format!("its machine code is over the limit of {} MiB", MOST_COMPILED_BYTES >> 20))
        }
        (Some((&COMPILED, code)), None) => {
            // SAFETY: this same executable has just made these bytes, with the settings of `engine`.
            #[allow(unsafe_code)]
            let component = unsafe { Component::deserialize(engine, code) };
            component.map_err(|error| format!("it needs more than a foreign component may have: {error:#}"))
        }
        (Some((&REFUSED, why)), None) => Err(String::from_utf8_lossy(why).into_owned()),
        (_, Some(signal)) if signal == Signal::KILL.as_raw() || signal == Signal::XCPU.as_raw() => {
            Err(format!("compiling it takes more than the limit of {SECONDS} s"))
        }
        _ => {
            Err(format!("the compiler ended with no answer, as when it needs over {MEMORY_MB} MiB of memory"))
        }
    }
}

/// The answer, and the signal that ended the process.
fn ask(is_pooled: bool, bytes: &[u8]) -> io::Result<(Vec<u8>, Option<i32>)> {
    let mut input = tempfile::tempfile()?;
    input.write_all(bytes).and_then(|()| input.rewind())?;
    // On Linux this is the executable that is running, even after an upgrade has replaced its file.
    let executable =
        if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut command = Command::new(executable);
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
    command.env(VARIABLE, if is_pooled { POOLED } else { "on-demand" });
    let mut compiler = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut answer, out) = (Vec::new(), compiler.stdout.take());
    let read = out.map(|out| out.take(MOST_COMPILED_BYTES + 1).read_to_end(&mut answer));
    let status = compiler.wait()?;
    read.transpose().map(|_| (answer, status.signal()))
}
