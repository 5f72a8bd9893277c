//! Reads the archive's Secret: where the database is, and how far its certificate is checked.
//!
//! No message here quotes the URL, since any part of a malformed one may be a part of the password.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Secret;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

const MALFORMED: &str = "has a url that is not like postgres://USER:PASSWORD@HOST:5432/DATABASE, or has an unknown \
                         option; special characters in a password must be percent-encoded";

pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// The error says what is wrong with the Secret.
    pub fn of(secret: Option<Secret>) -> Result<Self, &'static str> {
        let data = secret.ok_or("does not exist in the server's namespace")?.data.unwrap_or_default();
        let url = str::from_utf8(&data.get("url").ok_or("has no key url")?.0).map_err(|_| MALFORMED)?;
        Self::new(url.trim(), data.get("ca.crt").map(|pem| pem.0.clone()))
    }

    pub fn new(url: &str, authority: Option<Vec<u8>>) -> Result<Self, &'static str> {
        let (mut config, options) = parse(url).ok_or(MALFORMED)?;
        let authority = match options.get("sslrootcert").filter(|path| *path != "system") {
            Some(path) if authority.is_none() => Some(
                std::fs::read(path)
                    .map_err(|_| "has a url whose sslrootcert cannot be read; use the key ca.crt")?,
            ),
            _ => authority,
        };
        // The modes mean what they do in PostgreSQL's own clients. Only the default is stricter.
        let mode = options.get("sslmode").map_or("verify-full", String::as_str);
        let (encryption, checks_authority) = match mode {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" => (SslMode::Prefer, false),
            "require" => (SslMode::Require, authority.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => {
                return Err(
                    "has a url whose sslmode is none of disable, prefer, require, verify-ca and verify-full",
                );
            }
        };
        config.ssl_mode(encryption);
        if config.get_application_name().is_none() {
            config.application_name("kube-operations");
        }
        let provider = crate::crypto::provider();
        let verifier = Verifier {
            roots: checks_authority.then(|| roots(authority.as_deref())).transpose()?,
            checks_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let tls = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let tls = tls.map_err(|_| "cannot be used, since TLS is unavailable")?.dangerous();
        let tls = tls.with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

/// Parses a URL, and returns apart the options for TLS, which the library does not know in full.
fn parse(url: &str) -> Option<(Config, BTreeMap<String, String>)> {
    let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
    // With a second "@", a part of the password would be taken for the host, and looked up in DNS.
    if !is_url || url.matches('@').count() > 1 {
        return None;
    }
    let host_starts = url.find('@').unwrap_or(0);
    let (base, query) = url.split_at(url[host_starts..].find('?').map_or(url.len(), |at| host_starts + at));
    let is_for_tls = |option: &&str| option.starts_with("sslmode=") || option.starts_with("sslrootcert=");
    let (for_tls, others): (Vec<_>, Vec<_>) = query.trim_start_matches('?').split('&').partition(is_for_tls);
    let config: Config = format!("{base}?{}", others.join("&")).parse().ok()?;
    let options = form_urlencoded::parse(for_tls.join("&").as_bytes()).into_owned().collect();
    (!config.get_hosts().is_empty()).then_some((config, options))
}

fn roots(authority: Option<&[u8]>) -> Result<RootCertStore, &'static str> {
    crate::crypto::trusted_roots(authority)
        .ok_or("needs a key ca.crt with a PEM certificate, since no authority is known")
}

/// Checks as much of the database's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    /// With `None`, any certificate is accepted.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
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
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
