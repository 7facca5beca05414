//! The client's side of TLS.

pub mod jks;
pub(super) mod stores;
#[cfg(test)]
mod tests;
mod verify;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, Error, InconsistentKeys, RootCertStore};
use secrecy::ExposeSecret;
use tokio_rustls::rustls;

use crate::spec::{Secret, Tls};
use crate::storage::shown;
use stores::{Certificate, Identity};
pub(super) use verify::Names;
use verify::Verifier;

const MOST_MIB: u64 = 16;

/// `base` is the folder that the settings' paths are relative to. A node's certificate may have
/// one of `aliases` in place of its address.
pub fn client(
    tls: &Tls,
    base: &Path,
    aliases: Vec<ServerName<'static>>,
) -> Result<Arc<ClientConfig>> {
    let names = match (&tls.server_name, tls.verify_address) {
        (_, Some(false)) => Names::Unchecked,
        (Some(name), _) => {
            let name = ServerName::try_from(name.clone());
            Names::Only(vec![name.context("`server_name` is no host name")?])
        }
        (None, _) => Names::DialledOr(aliases),
    };
    let reveal = |secret: &Option<Secret>| secret.as_ref().map(|it| it.reveal(base)).transpose();
    let trusted = match (&tls.ca, &tls.truststore) {
        (Some(path), _) => load("ca", path, base, stores::pem_certificates)?,
        (_, Some(path)) => {
            let password = reveal(&tls.truststore_password)?;
            let password = password.as_ref().map(ExposeSecret::expose_secret);
            load("truststore", path, base, |it| {
                stores::authorities(it, password)
            })?
        }
        _ => Vec::new(),
    };
    let identity = match (&tls.cert, &tls.key, &tls.keystore) {
        (Some(cert), Some(key), _) => Some(Identity {
            chain: load("cert", cert, base, stores::pem_certificates)?,
            key: load("key", key, base, stores::pem_key)?,
        }),
        (None, None, Some(path)) => {
            let password = reveal(&tls.keystore_password)?;
            let password = password.as_ref().map(ExposeSecret::expose_secret);
            Some(load("keystore", path, base, |it| {
                stores::identity(it, password)
            })?)
        }
        (None, None, None) => None,
        _ => bail!("`cert` and `key` go together"),
    };
    config(trusted, identity, names)
}

fn load<T>(
    setting: &str,
    path: &Path,
    base: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    let attempt = || parse(&read_small(std::fs::File::open(base.join(path))?)?);
    attempt().with_context(|| format!("cannot use {} as `{setting}`", shown(path)))
}

/// All of a file of certificates or keys.
pub(super) fn read_small(file: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = file.take((MOST_MIB << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(
        length as u64 <= MOST_MIB << 20,
        "it is larger than {MOST_MIB} MiB"
    );
    Ok(bytes)
}

pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Without `trusted` certificates, the system's apply.
pub(super) fn config(
    trusted: Vec<Certificate>,
    identity: Option<Identity>,
    names: Names,
) -> Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    if trusted.is_empty() {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        ensure!(
            !roots.is_empty(),
            "this machine has no trusted authorities; set `tls.ca`"
        );
    } else {
        roots.add_parsable_certificates(trusted.iter().cloned());
        ensure!(
            !roots.is_empty(),
            "the authorities' certificates are damaged"
        );
    }
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            chains,
            trusted,
            names,
        }));
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(signer(identity)?)),
        None => builder.with_no_client_auth(),
    };
    // Behind a proxy or a tunnel many nodes share a name, and a session belongs to one of them.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

fn signer(Identity { chain, key }: Identity) -> Result<SingleCertAndKey> {
    ensure!(!chain.is_empty(), "the client's key has no certificate");
    let key = provider().key_provider.load_private_key(key).ok();
    let key = key.context("the client's key must be RSA of 2048 bits or more, ECDSA or Ed25519")?;
    let pair = CertifiedKey::new(chain, key);
    // Whether it takes a certificate that rustls cannot parse, as of version 1, is the node's matter.
    let mismatch = Error::InconsistentKeys(InconsistentKeys::KeyMismatch);
    ensure!(
        pair.keys_match() != Err(mismatch),
        "the client's `key` does not fit its `cert`"
    );
    Ok(pair.into())
}
