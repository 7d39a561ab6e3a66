//! Keeps the store's search indexes to those that the programs in force ask for.

use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_store::search::Index;
use tokio::time::sleep;

use super::Runtime;

const CONFIG_POLL: Duration = Duration::from_secs(1);
/// So that commits get the store between two pages.
const BETWEEN_PAGES: Duration = Duration::from_millis(1);

impl Runtime {
    /// Each a mapper's name and a key, in the config's order.
    pub fn indexed_keys(&self) -> Result<Vec<(String, String)>> {
        let deployment = self.deployer.current()?;
        let mappers = deployment.setup.mappers.iter();
        Ok(mappers
            .flat_map(|mapper| mapper.index.iter().map(|key| (mapper.name.clone(), key.clone())))
            .collect())
    }

    /// The indexes of `indexed_keys`. It first builds those that are not whole, which may take long.
    pub async fn built_indexes(self: &Arc<Self>) -> Result<Vec<Index>> {
        loop {
            let step = |runtime: &Arc<Self>| {
                let (wanted, stored) = (runtime.indexed_keys()?, runtime.store.indexes()?);
                let built = wanted
                    .iter()
                    .map(|(program, key)| stored.of(program, key).filter(|it| it.is_built()).cloned());
                match built.collect::<Option<Vec<_>>>() {
                    None => runtime.work_on_indexes().map(|_| None),
                    built => Ok(built),
                }
            };
            match self.read(step).await? {
                Some(built) => return Ok(built),
                None => sleep(BETWEEN_PAGES).await,
            }
        }
    }

    /// Says whether there was anything to do.
    fn work_on_indexes(&self) -> Result<bool> {
        self.health()?;
        self.catch_up()?;
        self.store.work_on_indexes(&self.indexed_keys()?)
    }
}

pub(super) async fn follow_indexes(runtime: Arc<Runtime>) {
    let mut reached = None;
    loop {
        let wanted = runtime.indexed_keys().ok();
        if wanted.is_some() && wanted != reached {
            match runtime.read(|runtime| runtime.work_on_indexes()).await {
                Ok(true) => {
                    sleep(BETWEEN_PAGES).await;
                    continue;
                }
                Err(Error::Closing | Error::Unavailable(_)) => {}
                ended => {
                    ended
                        .err()
                        .into_iter()
                        .for_each(|error| tracing::warn!("cannot build a search index: {error}"));
                    reached = wanted;
                }
            }
        }
        sleep(CONFIG_POLL).await;
    }
}
