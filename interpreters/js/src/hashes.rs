use hmac::digest::core_api::BlockSizeUser;
use hmac::digest::{Digest, Mac};

use crate::Bytes;

/// Writes the digest of `data`, or its HMAC if there is a key. Returns its length, or 0 for an unknown name.
#[unsafe(no_mangle)]
pub extern "C" fn flatrun_hash(name: &Bytes, data: &Bytes, key: Option<&Bytes>, out: &mut [u8; 64]) -> usize {
    let hash = match name.get() {
        b"md5" => hash::<md5::Md5>,
        b"sha1" => hash::<sha1::Sha1>,
        b"sha224" => hash::<sha2::Sha224>,
        b"sha256" => hash::<sha2::Sha256>,
        b"sha384" => hash::<sha2::Sha384>,
        b"sha512" => hash::<sha2::Sha512>,
        _ => return 0,
    };
    hash(data.get(), key.map(Bytes::get), out)
}

fn hash<D: Digest + BlockSizeUser>(data: &[u8], key: Option<&[u8]>, out: &mut [u8]) -> usize {
    let digest = match key {
        None => D::digest(data),
        Some(key) => {
            let mac = hmac::SimpleHmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length");
            mac.chain_update(data).finalize().into_bytes()
        }
    };
    out[..digest.len()].copy_from_slice(&digest);
    digest.len()
}
