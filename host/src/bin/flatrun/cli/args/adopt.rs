//! The flags of `flatrun adopt`.

use clap::Args;

#[derive(Args)]
pub(in crate::cli) struct AdoptArgs {
    /// Give this session, or all that match this pattern, code of their own for a replaceable mapper
    #[arg(long, value_name = "ID", requires = "code")]
    pub session: Option<String>,
    /// The mapper's name, and a TypeScript or JavaScript source or a component. With no FILE, the code is taken back
    #[arg(value_name = "NAME=FILE", value_parser = parse_code, requires = "session")]
    pub code: Option<(String, String)>,
    /// With NAME=, go back to the code that these sessions were given before
    #[arg(long, requires = "session")]
    pub previous: bool,
    /// Adopt it with no trial
    #[arg(long, requires = "session")]
    pub force: bool,
    /// Only try it
    #[arg(long, requires = "session")]
    pub dry_run: bool,
}

fn parse_code(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, file) = parts.ok_or("give a mapper's name, then `=`, then a file or nothing")?;
    Ok((name.to_owned(), file.to_owned()))
}
