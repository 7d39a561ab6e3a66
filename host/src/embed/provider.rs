//! Model providers that an embedder registers.

use std::sync::Arc;

use flatrun_executors::model::{CustomProvider, ModelAnswer, ModelRequest};
use flatrun_kernel::attempt::Attempt;

use super::Failure;

/// Answers the model calls of each model whose table has `provider = "custom"` and its `name`.
///
/// The host prepares the context, folds it when it is too long, counts usage and checks the answer, as it does
/// for its own providers. It tries a failed call up to five more times, unless the failure's kind is
/// `invalid-input` or `denied`. The kind `context-overflow` has it fold first.
///
/// ```
/// use flatrun::config::{Config, Mapper, Model};
/// use flatrun::records::Cell;
/// use flatrun::{Failure, Host, Message, ModelAnswer, ModelProvider, ModelRequest};
///
/// struct Shouter;
///
/// impl ModelProvider for Shouter {
///     async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelAnswer, Failure> {
///         let Some(Cell::User(said)) = request.cells().last() else {
///             return Err(Failure::new("invalid-input", "nobody has spoken"));
///         };
///         request.show(&said.text.to_uppercase());
///         Ok(ModelAnswer::new(said.text.to_uppercase()))
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let dir = tempfile::tempdir()?;
/// let config = Config::new(dir.path()).model(Model::custom("shouter")).mapper(Mapper::agent("agent"));
/// let host = Host::builder().with_config(config).model_provider("shouter", Shouter).open().await?;
/// assert_eq!(host.session("ada").send(Message::new("hello")).await?.reply, Some("HELLO".into()));
/// # Ok(host.close().await?)
/// # }
/// ```
pub trait ModelProvider: Send + Sync + 'static {
    /// Makes one attempt. The host cancels it by dropping the future.
    fn complete(
        &self,
        request: ModelRequest<'_>,
    ) -> impl Future<Output = Result<ModelAnswer, Failure>> + Send;
}

pub(super) fn registered(provider: impl ModelProvider) -> CustomProvider {
    let provider = Arc::new(provider);
    Arc::new(move |request| {
        let provider = Arc::clone(&provider);
        Box::pin(async move {
            provider.complete(request).await.map_err(|Failure(failure)| match failure.is_final() {
                true => Attempt::Failed(failure),
                false => Attempt::Transient { failure, wait_ms: None },
            })
        })
    })
}
