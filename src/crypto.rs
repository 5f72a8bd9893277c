//! The cryptography of every TLS connection that the programs make or accept.

use rustls::{NamedGroup, crypto::CryptoProvider};

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but kube builds on it already")]
pub fn provider() -> CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // rustls begins with P-384, which adds 3 ms to a handshake. Go's clients begin with this one.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    provider
}

/// The authorities in `pem`, or without that the system's. Returns `None` if there is none.
#[cfg(feature = "server")]
pub fn trusted_roots(pem: Option<&[u8]>) -> Option<rustls::RootCertStore> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};
    let authorities = match pem {
        Some(pem) => CertificateDer::pem_slice_iter(pem).flatten().collect(),
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = rustls::RootCertStore::empty();
    (roots.add_parsable_certificates(authorities).0 > 0).then_some(roots)
}

/// Makes kube use [`provider`] too. A provider that is already installed stays.
pub fn install() {
    let _ = provider().install_default();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quickest_group_comes_first_and_none_is_lost() {
        let groups: Vec<_> = provider().kx_groups.iter().map(|group| group.name()).collect();
        assert_eq!(groups[0], NamedGroup::X25519);
        assert!(groups.contains(&NamedGroup::secp256r1) && groups.contains(&NamedGroup::secp384r1));
    }
}
