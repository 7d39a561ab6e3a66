//! How much of the server's certificate is checked, as libpq's `sslmode` has it.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::identity::{Identity, IdentityFiles};
use super::pem::certificates;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// What the client offers.
pub(super) struct Handshake {
    pub versions: Vec<&'static SupportedProtocolVersion>,
    /// Whether it names the host that it wants (SNI).
    pub sends_name: bool,
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    roots: RootCertStore,
    /// The certificates in `sslrootcert`. A server with a self-signed certificate presents one of these.
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// If `roots` is `None`, the system's root certificates are used.
pub(super) fn connector(
    check: Check,
    roots: Option<&Path>,
    identity: Option<IdentityFiles>,
    handshake: &Handshake,
) -> Result<MakeRustlsConnect, String> {
    let (mut store, mut pinned) = (RootCertStore::empty(), Vec::new());
    if let Some(file) = roots {
        pinned = certificates("sslrootcert", file)?;
        store.add_parsable_certificates(pinned.clone());
    } else if check > Check::Nothing {
        store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    flatrun_system::install_tls();
    let provider = CryptoProvider::get_default().ok_or("there is no provider for TLS")?;
    let verifier =
        Verifier { check, roots: store, pinned, algorithms: provider.signature_verification_algorithms };
    let config =
        ClientConfig::builder_with_provider(Arc::clone(provider)).with_protocol_versions(&handshake.versions);
    let config = config.map_err(|why| why.to_string())?;
    let config = config.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(files) => {
            config.with_client_cert_resolver(Arc::new(Identity::new(files, Arc::clone(provider))?))
        }
        None => config.with_no_client_auth(),
    };
    config.enable_sni = handshake.sends_name;
    // A server refuses `sslnegotiation=direct` without it, and libpq always offers it.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _stapled: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check > Check::Nothing && !self.pinned.contains(certificate) {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
            if self.check == Check::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        // rustls reads only X.509 version 3, and the steps in PostgreSQL's manual can make version 1.
        let key = Certificate::from_der(certificate)
            .and_then(|it| it.tbs_certificate.subject_public_key_info.to_der());
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
