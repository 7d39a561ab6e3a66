//! A request's body, which can be sent more than once.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use flatrun::Json;
use reqwest::Body;

const CHUNK: usize = 256 * 1024;

#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    None,
    Json(&'a Json),
    /// Streamed from its start.
    File(&'a File),
}

impl Payload<'_> {
    pub fn open(self) -> io::Result<Body> {
        let file = match self {
            Self::None => return Ok(String::new().into()),
            Self::Json(json) => return Ok(json.to_string().into()),
            Self::File(file) => file.try_clone()?,
        };
        // Read at explicit offsets, since an earlier request may still be reading the same file.
        let chunks = futures_util::stream::try_unfold((file, 0), async |(file, at)| {
            let mut chunk = vec![0; CHUNK];
            let read = file.read_at(&mut chunk, at)?;
            chunk.truncate(read);
            io::Result::Ok((read > 0).then_some((chunk, (file, at + read as u64))))
        });
        Ok(Body::wrap_stream(chunks))
    }
}
