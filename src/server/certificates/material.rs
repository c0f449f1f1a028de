//! What the Secret holds, and when each part is replaced. No I/O and no clock.
//!
//! The four keys are a stored format: during an upgrade, replicas of two releases share the Secret.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
};
use rcgen::{KeyUsagePurpose, PublicKeyData};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use serde_json::{Value, json};

use super::served::{Identity, expiry, provider};

const fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}

const CA_LIFETIME: SignedDuration = days(3650);
/// More than a serving certificate's lifetime, so that none outlives its CA.
const CA_RENEWAL_MARGIN: SignedDuration = days(730);
const SERVING_LIFETIME: SignedDuration = days(365);
const SERVING_RENEWAL_MARGIN: SignedDuration = days(120);
/// How far the clocks of replicas and API servers may differ.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Whether the API servers are known to have the Secret's bundle.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    Established,
    Pending,
}

/// PEM text. What is missing or damaged is empty.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Material {
    /// `ca.crt`: every CA that has not expired. This is the `caBundle`.
    pub bundle: String,
    /// `ca.key`: the key of the CA that signs from now on.
    ca_key: String,
    /// `tls.crt`
    certificate: String,
    /// `tls.key`
    key: String,
}

impl Material {
    pub fn from_secret_data(data: &Value) -> Self {
        let text = |key: &str| {
            let bytes = BASE64_STANDARD.decode(data[key].as_str().unwrap_or_default());
            String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
        };
        Self {
            bundle: text("ca.crt"),
            ca_key: text("ca.key"),
            certificate: text("tls.crt"),
            key: text("tls.key"),
        }
    }

    pub fn to_secret_data(&self) -> Value {
        json!({
            "ca.crt": BASE64_STANDARD.encode(&self.bundle),
            "ca.key": BASE64_STANDARD.encode(&self.ca_key),
            "tls.crt": BASE64_STANDARD.encode(&self.certificate),
            "tls.key": BASE64_STANDARD.encode(&self.key),
        })
    }

    pub fn identity(&self) -> anyhow::Result<Identity> {
        Identity::from_pem(self.certificate.as_bytes(), self.key.as_bytes())
    }

    pub fn ca_expiry(&self) -> Option<Timestamp> {
        self.signer().map(|signer| signer.expiry)
    }

    /// The next step towards certificates for `host` with plenty of time left. It is the same
    /// material if no step is needed.
    ///
    /// A new CA first only joins the bundle. It signs once the API servers have this very bundle,
    /// or at once if there is no working certificate to protect.
    pub fn renewed(&self, host: &str, now: Timestamp, trust: Trust) -> anyhow::Result<Self> {
        let mut next = self.clone();
        if self.authorities().any(|authority| authority.expiry <= now) {
            next.bundle = self
                .authorities()
                .filter(|ca| ca.expiry > now)
                .map(|ca| ca.to_pem())
                .collect();
        }
        let signer = match next
            .signer()
            .filter(|signer| signer.expiry > now + CA_RENEWAL_MARGIN)
        {
            Some(signer) => signer,
            None => next.add_authority(now)?,
        };
        let may_switch = trust == Trust::Established && next.bundle == self.bundle;
        let margin = if may_switch {
            SERVING_RENEWAL_MARGIN
        } else {
            CLOCK_SKEW
        };
        if next.verify(host, now + margin).is_err() {
            next.issue(&signer, host, now)?;
        }
        Ok(next)
    }

    fn authorities(&self) -> impl Iterator<Item = Authority> {
        let certificates = CertificateDer::pem_slice_iter(self.bundle.as_bytes()).flatten();
        certificates.filter_map(|der| {
            Some(Authority {
                expiry: expiry(&der).ok()?,
                der,
            })
        })
    }

    fn signer(&self) -> Option<Authority> {
        let public_key = KeyPair::from_pem(&self.ca_key)
            .ok()?
            .subject_public_key_info();
        self.authorities().find(|authority| {
            x509_parser::parse_x509_certificate(&authority.der)
                .is_ok_and(|(_, ca)| ca.public_key().raw == public_key)
        })
    }

    /// Checks the serving certificate as the API server would at the time `at`.
    fn verify(&self, host: &str, at: Timestamp) -> anyhow::Result<()> {
        let mut roots = rustls::RootCertStore::empty();
        // Unlike Go, rustls does not look at the dates of a root.
        roots.add_parsable_certificates(
            self.authorities()
                .filter(|ca| ca.expiry > at)
                .map(|ca| ca.der),
        );
        let verifier =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider()).build()?;
        let chain = self.identity()?.key;
        let at = UnixTime::since_unix_epoch(at.as_duration().unsigned_abs());
        verifier.verify_server_cert(
            chain.end_entity_cert()?,
            &chain.cert[1..],
            &ServerName::try_from(host)?,
            &[],
            at,
        )?;
        Ok(())
    }

    fn add_authority(&mut self, now: Timestamp) -> anyhow::Result<Authority> {
        let mut params = dated(
            &format!("fixpoint CA {}", now.as_second()),
            now,
            CA_LIFETIME,
        )?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        let authority = Authority {
            der: params.self_signed(&key)?.der().clone(),
            expiry: now + CA_LIFETIME,
        };
        self.bundle = self
            .authorities()
            .map(|older| older.to_pem())
            .chain([authority.to_pem()])
            .collect();
        self.ca_key = key.serialize_pem();
        Ok(authority)
    }

    fn issue(&mut self, signer: &Authority, host: &str, now: Timestamp) -> anyhow::Result<()> {
        let mut params = dated("fixpoint", now, SERVING_LIFETIME)?;
        params.subject_alt_names = vec![rcgen::SanType::DnsName(host.try_into()?)];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::from_ca_cert_der(&signer.der, KeyPair::from_pem(&self.ca_key)?)?;
        let key = KeyPair::generate()?;
        self.certificate = params.signed_by(&key, &issuer)?.pem();
        self.key = key.serialize_pem();
        // If one that fails were stored, every replica would issue another, for ever.
        self.verify(host, now)
    }
}

struct Authority {
    der: CertificateDer<'static>,
    expiry: Timestamp,
}

impl Authority {
    fn to_pem(&self) -> String {
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        pem::encode_config(&pem::Pem::new("CERTIFICATE", self.der.to_vec()), config)
    }
}

fn dated(
    name: &str,
    now: Timestamp,
    lifetime: SignedDuration,
) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = time::OffsetDateTime::from_unix_timestamp((now - CLOCK_SKEW).as_second())?;
    params.not_after = time::OffsetDateTime::from_unix_timestamp((now + lifetime).as_second())?;
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "fixpoint.fixpoint-system.svc";

    fn day(number: i64) -> Timestamp {
        Timestamp::constant(1_800_000_000, 0) + days(number)
    }

    fn fresh() -> Material {
        Material::default()
            .renewed(HOST, day(0), Trust::Pending)
            .unwrap()
    }

    #[test]
    fn for_twenty_years_each_step_suits_whoever_is_one_step_behind() {
        let (mut stored, mut certificates, mut authorities) = (fresh(), 0, 0);
        for now in (0..7300).step_by(20).map(day) {
            let next = stored.renewed(HOST, now, Trust::Established).unwrap();
            let lagging_api_server = Material {
                bundle: stored.bundle.clone(),
                ..next.clone()
            };
            let lagging_replica = Material {
                bundle: next.bundle.clone(),
                ..stored.clone()
            };
            for view in [lagging_api_server, lagging_replica] {
                view.verify(HOST, now + days(60)).unwrap();
            }
            assert!(next.authorities().count() <= 2);
            certificates += usize::from(next.certificate != stored.certificate);
            authorities += usize::from(next.ca_key != stored.ca_key);
            stored = next;
        }
        assert_eq!((certificates, authorities), (28, 2));
    }

    #[test]
    fn a_working_certificate_stays_until_the_bundle_is_trusted() {
        let stored = fresh();
        assert!(stored.renewed(HOST, day(300), Trust::Pending).unwrap() == stored);
        assert!(
            stored
                .renewed(HOST, day(300), Trust::Established)
                .unwrap()
                .certificate
                != stored.certificate
        );
    }

    #[test]
    fn whatever_is_wrong_is_repaired_in_one_step() {
        let good = fresh();
        let garbage =
            || String::from("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
        for (what, stored, host, now) in [
            (
                "bundle",
                Material {
                    bundle: garbage(),
                    ..good.clone()
                },
                HOST,
                day(1),
            ),
            (
                "CA key",
                Material {
                    ca_key: garbage(),
                    ..good.clone()
                },
                HOST,
                day(1),
            ),
            (
                "certificate",
                Material {
                    certificate: garbage(),
                    ..good.clone()
                },
                HOST,
                day(1),
            ),
            (
                "another key",
                Material {
                    key: fresh().key,
                    ..good.clone()
                },
                HOST,
                day(1),
            ),
            (
                "another CA",
                Material {
                    bundle: fresh().bundle,
                    ..good.clone()
                },
                HOST,
                day(1),
            ),
            (
                "another Service",
                good.clone(),
                "other.elsewhere.svc",
                day(1),
            ),
            ("expired certificate", good.clone(), HOST, day(400)),
            ("expired CA", good.clone(), HOST, day(4000)),
        ] {
            let next = stored.renewed(host, now, Trust::Pending).unwrap();
            assert!(
                next.verify(host, now).is_ok() && next.signer().is_some(),
                "{what}"
            );
            assert!(
                next.renewed(host, now, Trust::Established).unwrap() == next,
                "{what}"
            );
        }
    }

    #[test]
    fn a_replica_whose_clock_is_behind_accepts_a_new_certificate() {
        let stored = fresh();
        assert!(
            stored
                .renewed(HOST, day(0) - SignedDuration::from_mins(90), Trust::Pending)
                .unwrap()
                == stored
        );
    }
}
