//! Checks each vendor's signature, which is an HMAC-SHA256 of a few headers and the raw body.

use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use flatrun_config::Signer;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

/// What a request's headers claim.
pub(super) struct Signature {
    signer: Signer,
    /// What is signed ahead of the body.
    prefix: String,
    /// Any one of them will do, since a sender that is changing its key signs with both.
    given: Vec<String>,
}

impl Signature {
    /// It needs no body, so a request with no signature or a stale one is refused before that is read.
    pub fn read(
        signer: Signer,
        header: &dyn Fn(&str) -> Option<String>,
        now_ms: u64,
        tolerance: Duration,
    ) -> Result<Self, String> {
        let header = |name: &str| header(name).ok_or_else(|| format!("the header `{name}` is missing"));
        let values = |list: &str, separator: char, start: &str| -> Vec<String> {
            list.split(separator)
                .filter_map(|item| item.trim().strip_prefix(start))
                .map(str::to_owned)
                .collect()
        };
        let fresh = |time: String| match time.parse::<u64>() {
            Ok(seconds) if seconds.abs_diff(now_ms / 1000) <= tolerance.as_secs() => Ok(time),
            Ok(_) => Err(format!("the signed time is more than {} s from the host's", tolerance.as_secs())),
            Err(_) => Err("the signed time is not in Unix seconds".to_owned()),
        };
        let (prefix, given) = match signer {
            Signer::GitHub => (String::new(), values(&header("x-hub-signature-256")?, ',', "sha256=")),
            Signer::Stripe => {
                let list = header("stripe-signature")?;
                let time = fresh(values(&list, ',', "t=").pop().unwrap_or_default())?;
                (format!("{time}."), values(&list, ',', "v1="))
            }
            Signer::Slack => {
                let given = values(&header("x-slack-signature")?, ',', "v0=");
                (format!("v0:{}:", fresh(header("x-slack-request-timestamp")?)?), given)
            }
            Signer::StandardWebhooks => {
                let given = values(&header("webhook-signature")?, ' ', "v1,");
                (format!("{}.{}.", header("webhook-id")?, fresh(header("webhook-timestamp")?)?), given)
            }
        };
        if given.is_empty() {
            return Err("the request has no signature of a known version".to_owned());
        }
        Ok(Self { signer, prefix, given })
    }

    pub fn is_by(&self, key: &[u8], body: &[u8]) -> bool {
        let Ok(mac) = Hmac::<Sha256>::new_from_slice(key) else { return false };
        let mac = mac.chain_update(&self.prefix).chain_update(body).finalize().into_bytes();
        let right = match self.signer {
            Signer::StandardWebhooks => BASE64_STANDARD.encode(mac),
            _ => format!("{mac:x}"),
        };
        self.given.iter().any(|given| given.as_bytes().ct_eq(right.as_bytes()).into())
    }
}

/// There is none if the secret is empty, or is not of the form that the vendor gives out.
pub(super) fn key(signer: Signer, secret: &str) -> Option<Vec<u8>> {
    let key = match signer {
        Signer::StandardWebhooks => BASE64_STANDARD_NO_PAD
            .decode(secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('='))
            .ok()?,
        _ => secret.into(),
    };
    Some(key).filter(|key| !key.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example that the vendor publishes, at its own time.
    fn holds(signer: Signer, secret: &str, headers: &[(&str, &str)], seconds: u64, body: &str) -> bool {
        let header = |name: &str| headers.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let signature = Signature::read(signer, &header, seconds * 1000, Duration::from_secs(300)).unwrap();
        let is_by = |body: &str| signature.is_by(&key(signer, secret).unwrap(), body.as_bytes());
        is_by(body) && !is_by(&format!("{body}\n"))
    }

    #[test]
    fn the_published_examples_hold() {
        let github = [(
            "x-hub-signature-256",
            "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
        )];
        assert!(holds(Signer::GitHub, "It's a Secret to Everybody", &github, 0, "Hello, World!"));
        let standard = [
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            ("webhook-signature", "v1a,other v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
        ];
        let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
        assert!(holds(Signer::StandardWebhooks, secret, &standard, 1_614_265_330, r#"{"test": 2432232314}"#));
    }
}
