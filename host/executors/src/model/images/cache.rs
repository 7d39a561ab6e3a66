//! Converts images on blocking threads, and caches the results, since every model call sends the images
//! again.

use std::panic::catch_unwind;
use std::sync::{Arc, LazyLock};

use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::convert::{DAMAGED, Verdict, convert};
use super::limits::Limits;
use crate::backend::BlobReader;

const MAX_VERDICTS: usize = 16_384;
const MAX_CONVERTED_BYTES: usize = 64 << 20;

/// An image's digest, and the limits that it was converted for.
type Key = (String, Limits);

static VERDICTS: LazyLock<Mutex<WeightedLru<Verdict>>> =
    LazyLock::new(|| WeightedLru::new(MAX_VERDICTS).into());
static CONVERTED: LazyLock<Mutex<WeightedLru<Arc<[u8]>>>> =
    LazyLock::new(|| WeightedLru::new(MAX_CONVERTED_BYTES).into());
/// Bounds the memory that decoded images take together.
static DECODERS: Semaphore = Semaphore::const_new(2);

/// One session's attachments, converted for one server. Each method returns `None` if the attachment cannot
/// be read.
pub(super) struct Attachments {
    pub blob: BlobReader,
    pub limits: Limits,
}

impl Attachments {
    pub async fn verdict(&self, digest: &str) -> Option<Verdict> {
        let known = VERDICTS.lock().get(&self.key(digest));
        match known {
            Some(verdict) => Some(verdict),
            None => Some(self.convert(digest).await?.0),
        }
    }

    pub async fn original(&self, digest: &str) -> Option<Arc<[u8]>> {
        let (blob, digest) = (Arc::clone(&self.blob), digest.to_owned());
        spawn_blocking(move || blob(&digest).map(Arc::from)).await.ok()?
    }

    pub async fn converted(&self, digest: &str) -> Option<Arc<[u8]>> {
        let known = CONVERTED.lock().get(&self.key(digest));
        match known {
            // Check that this session has the original, since all sessions share the cache.
            Some(file) => self.original(digest).await.and(Some(file)),
            None => self.convert(digest).await?.1,
        }
    }

    async fn convert(&self, digest: &str) -> Option<(Verdict, Option<Arc<[u8]>>)> {
        let permit = DECODERS.acquire().await.ok()?;
        let (blob, key) = (Arc::clone(&self.blob), self.key(digest));
        let work = move || {
            // Hold the permit here, since this keeps running if the model call is stopped.
            let (_permit, bytes) = (permit, blob(&key.0)?);
            let (verdict, file) =
                catch_unwind(|| convert(&bytes, &key.1)).unwrap_or_else(|_| (Err(DAMAGED.to_owned()), None));
            if let Some(file) = &file {
                CONVERTED.lock().put(key.clone(), Arc::clone(file), file.len().max(1024));
            }
            VERDICTS.lock().put(key, verdict.clone(), 1);
            Some((verdict, file))
        };
        spawn_blocking(work).await.ok()?
    }

    fn key(&self, digest: &str) -> Key {
        (digest.to_owned(), self.limits)
    }
}

/// A cache that evicts its least recently used entries once their total weight passes a limit.
struct WeightedLru<T> {
    /// Each value with its weight.
    entries: LruCache<Key, (T, usize)>,
    weight: usize,
    max_weight: usize,
}

impl<T: Clone> WeightedLru<T> {
    fn new(max_weight: usize) -> Self {
        Self { entries: LruCache::new_unbounded(), weight: 0, max_weight }
    }

    fn get(&mut self, key: &Key) -> Option<T> {
        self.entries.get(key).map(|(value, _)| value.clone())
    }

    fn put(&mut self, key: Key, value: T, weight: usize) {
        self.weight += weight;
        self.weight -= self.entries.insert(key, (value, weight)).map_or(0, |(_, replaced)| replaced);
        while self.weight > self.max_weight
            && let Some((_, (_, evicted))) = self.entries.remove_lru()
        {
            self.weight -= evicted;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::server::Server;

    #[test]
    fn what_was_used_longest_ago_is_forgotten() {
        let key = |digest: &str| (digest.to_owned(), Limits::of(Server::Other));
        let mut recent = WeightedLru::new(10);
        for digest in ["a", "b", "b", "c"] {
            recent.put(key(digest), digest, 3);
        }
        assert_eq!(recent.get(&key("a")), Some("a"));
        recent.put(key("d"), "d", 4);
        let kept = ["a", "b", "c", "d"].map(|digest| recent.get(&key(digest)));
        assert_eq!(kept, [Some("a"), None, Some("c"), Some("d")]);
    }
}
