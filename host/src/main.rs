//! The `flatrun` command.

// Sessions move between threads, and the system's allocator is slow to free what another thread took.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    flatrun::cli::main()
}
