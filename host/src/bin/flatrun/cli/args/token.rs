//! The arguments of `flatrun token`.

use clap::{ArgGroup, Args};

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true).args(["identity", "revoke", "list"])))]
pub(in crate::cli) struct TokenArgs {
    /// Make a token for this person or worker, who is then the sender of its messages
    #[arg(long = "as", value_name = "IDENTITY", requires = "can")]
    pub identity: Option<String>,
    /// The sessions that it reaches, where * stands for any text; it may be repeated
    #[arg(long, value_name = "PATTERN", requires = "identity")]
    pub session: Vec<String>,
    /// Any of send, read, stop, answer, approve, inspect, deploy, metrics and work:NAME
    #[arg(long, value_name = "PERMISSIONS", value_delimiter = ',', requires = "identity")]
    pub can: Vec<String>,
    /// How long it lasts, such as 15m or 30d, or never [default: 1d]
    #[arg(long, value_name = "AGE", requires = "identity")]
    pub expires: Option<String>,
    /// End the token with this id, on every host
    #[arg(long, value_name = "ID")]
    pub revoke: Option<String>,
    /// List the tokens that stand
    #[arg(long)]
    pub list: bool,
}
