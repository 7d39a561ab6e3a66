//! The certificate with which a host proves who it is to the database.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::CertifiedKey;
use rustls::{InconsistentKeys, SignatureScheme};

use super::pem::{certificates, read_pem, unusable};

#[derive(Clone, Debug)]
pub(super) struct IdentityFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// Reads its files for each connection, so that they can be renewed while the host runs.
#[derive(Debug)]
pub(super) struct Identity {
    files: IdentityFiles,
    provider: Arc<CryptoProvider>,
    /// What the files held when the host joined, for use while they are half replaced.
    known: Arc<CertifiedKey>,
}

impl IdentityFiles {
    fn read(&self, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>, String> {
        let bad_key = |why: &str| unusable("sslkey", &self.key, why);
        let key = PrivateKeyDer::from_pem_slice(read_pem("sslkey", &self.key)?.as_bytes())
            .map_err(|_| bad_key("it holds no private key in PEM, or one with a passphrase"))?;
        let key = provider.key_provider.load_private_key(key).map_err(|why| bad_key(&why.to_string()))?;
        let both = CertifiedKey::new(certificates("sslcert", &self.certificate)?, key);
        // Any other failure is left to the server, which reads more kinds of certificate than rustls.
        if both.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(bad_key("it is not the key of the `sslcert`"));
        }
        Ok(Arc::new(both))
    }
}

impl Identity {
    pub fn new(files: IdentityFiles, provider: Arc<CryptoProvider>) -> Result<Self, String> {
        Ok(Self { known: files.read(&provider)?, files, provider })
    }
}

impl ResolvesClientCert for Identity {
    fn resolve(&self, _issuers: &[&[u8]], _schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.files.read(&self.provider).unwrap_or_else(|_| Arc::clone(&self.known)))
    }

    fn has_certs(&self) -> bool {
        true
    }
}
