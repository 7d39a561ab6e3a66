//! The `flatrun` command.

fn main() -> std::process::ExitCode {
    flatrun::cli::main()
}
