//! Certificate authorities whose files live in the sandbox's folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};

/// A certificate and its key, as PEM files.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// The certificate.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

/// A certificate authority.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    cert: PathBuf,
}

impl Authority {
    /// Makes an authority, and writes its certificate to `NAME.crt` in `dir`.
    pub fn create(dir: &Path, name: &str) -> Result<Self> {
        let mut params = params(name, &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = new_key()?;
        let cert = dir.join(format!("{name}.crt"));
        std::fs::write(&cert, params.self_signed(&key)?.pem())?;
        Ok(Self { issuer: Issuer::new(params, key), cert })
    }

    /// The authority's own certificate, as a PEM file.
    pub fn cert(&self) -> &Path {
        &self.cert
    }

    /// Issues a client certificate.
    pub fn client(&self, common_name: &str) -> Result<Certificate> {
        self.issue(params(common_name, &[])?, ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// Issues a serving certificate for DNS names and IP addresses.
    pub fn server(&self, hosts: &[&str]) -> Result<Certificate> {
        self.issue(params("server", hosts)?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    fn issue(&self, mut params: CertificateParams, usage: ExtendedKeyUsagePurpose) -> Result<Certificate> {
        params.extended_key_usages = vec![usage];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let stem = self.cert.with_file_name(format!("issued-{:016x}", rand::random::<u64>()));
        let issued = Certificate { cert: stem.with_extension("crt"), key: stem.with_extension("key") };
        std::fs::write(&issued.cert, params.signed_by(&key, &self.issuer)?.pem())?;
        std::fs::write(&issued.key, key.serialize_pem())?;
        Ok(issued)
    }
}

/// rcgen's default is P-384, which clusters do not use and which adds milliseconds to each handshake.
pub(crate) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn params(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(|&host| host.to_owned()).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
