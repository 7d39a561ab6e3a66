//! Each server's limits on images. Sizes are in bytes of the file, which Base64 makes a third larger.

use crate::model::server::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Limits {
    pub shortest_side: u32,
    pub longest_side: u32,
    /// Every server takes PNG and JPEG.
    pub takes_gif_and_webp: bool,
    pub image_bytes: usize,
    /// Images in one request.
    pub count: usize,
    /// The size of all the images in one request. It leaves room for a full window of text.
    pub total_bytes: usize,
}

impl Limits {
    pub fn of(server: Server) -> Self {
        let anthropic = Self {
            shortest_side: 1,
            // Anthropic accepts 8,000 pixels only up to 20 images in a request, and an image must not change
            // when the 21st arrives.
            longest_side: 2000,
            takes_gif_and_webp: true,
            image_bytes: 3_750_000,
            count: 100,
            total_bytes: 15_000_000,
        };
        let openai = Self {
            // A square of this side has just under 30,000 patches of 32 pixels.
            longest_side: 5500,
            image_bytes: 6_000_000,
            count: 500,
            total_bytes: 30_000_000,
            ..anthropic
        };
        // A gateway may pass images on to Anthropic. Qwen's servers fail on small ones, and llama.cpp on WebP.
        let other = Self { shortest_side: 32, takes_gif_and_webp: false, count: 50, ..anthropic };
        match server {
            Server::Anthropic => anthropic,
            Server::OpenAi => openai,
            Server::Azure => Self { count: 50, ..openai },
            Server::Mistral => Self { count: 8, ..other },
            Server::Groq => Self { count: 5, image_bytes: 3_000_000, ..other },
            Server::Other => other,
        }
    }

    /// Whether images of these sizes fit in `1 / part` of one request's limits.
    fn holds(&self, sizes: &[usize], part: usize) -> bool {
        sizes.len() <= self.count / part && sizes.iter().sum::<usize>() <= self.total_bytes / part
    }

    /// How many of the oldest images to leave out. Each of `groups` has the sizes of the images that arrived
    /// together.
    ///
    /// Leaving one out changes the start of the request, and so loses the prompt cache. To make that rare,
    /// older images are left out until half of the room is free.
    pub fn left_out(&self, groups: &[Vec<usize>]) -> usize {
        let (mut sizes, mut first) = (Vec::new(), 0);
        for group in groups {
            let older = sizes.len();
            sizes.extend(group);
            if !self.holds(&sizes[first..], 1) {
                while !self.holds(&sizes[first..], if first < older { 2 } else { 1 }) {
                    first += 1;
                }
            }
        }
        first
    }
}
