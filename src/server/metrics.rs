//! Prometheus metrics. No request can make the number of series grow without bound.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::certificates::Status;
use super::refusal::Refusals;
use crate::admission::{Answer, Mode, Subject};
use crate::sources::Health;
use crate::text::printable;

/// Kinds past this many are counted as `other`.
const MAX_KINDS: usize = 500;
const MAX_LABEL_CHARS: usize = 100;
const DECISION_BUCKETS: [f64; 12] = [
    25e-6, 5e-5, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 0.01, 0.025, 0.1, 0.5, 2.0,
];

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct KindLabels {
    group: Arc<str>,
    kind: Arc<str>,
}

pub(super) struct Metrics {
    registry: Registry,
    kinds: Mutex<HashSet<KindLabels>>,
    reviews: Family<(KindLabels, Labels<2>), Counter>,
    held_bytes: Family<KindLabels, Counter>,
    decisions: Histogram,
    expiry: Family<Labels<1>, Gauge>,
    policies: Family<Labels<2>, Gauge>,
    schema_kinds: Gauge,
    watches: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn new(refusals: &Refusals, dropped_log_lines: Counter) -> Self {
        let mut this = Self {
            registry: Registry::with_prefix("fixpoint"),
            kinds: Mutex::default(),
            reviews: Family::default(),
            held_bytes: Family::default(),
            decisions: Histogram::new(DECISION_BUCKETS),
            expiry: Family::default(),
            policies: Family::default(),
            schema_kinds: Gauge::default(),
            watches: Family::default(),
        };
        let registry = &mut this.registry;
        registry.register("reviews", "Writes reviewed", this.reviews.clone());
        registry.register(
            "held_bytes",
            "Size of the objects whose writes were held",
            this.held_bytes.clone(),
        );
        registry.register(
            "decision_duration_seconds",
            "Time from a review to its answer",
            this.decisions.clone(),
        );
        registry.register(
            "refused_requests",
            "Requests that got no verdict",
            refusals.counts.clone(),
        );
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "When a certificate expires",
            this.expiry.clone(),
        );
        registry.register("policies", "WritePolicies loaded", this.policies.clone());
        registry.register(
            "schema_kinds",
            "Kinds whose schema is known",
            this.schema_kinds.clone(),
        );
        registry.register(
            "watch_healthy",
            "Whether changes are being followed",
            this.watches.clone(),
        );
        registry.register(
            "dropped_log_lines",
            "Lines lost because standard error was stuck",
            dropped_log_lines,
        );
        let versioned =
            registry.sub_registry_with_label(("version".into(), env!("CARGO_PKG_VERSION").into()));
        versioned.register("build_info", "The running version", ConstGauge::new(1_i64));
        this
    }

    pub fn time_decision(&self, took: Duration) {
        self.decisions.observe(took.as_secs_f64());
    }

    pub fn count_review(&self, subject: &Subject<'_>, mode: Mode, answer: &Answer) {
        let kind = self.labels_for(subject.group, subject.kind);
        if answer.held_bytes > 0 && !subject.dry_run {
            self.held_bytes
                .get_or_create(&kind)
                .inc_by(answer.held_bytes as u64);
        }
        self.reviews
            .get_or_create(&(
                kind,
                [
                    ("mode", mode.as_str()),
                    ("verdict", answer.outcome.as_str()),
                ],
            ))
            .inc();
    }

    fn labels_for(&self, group: &str, kind: &str) -> KindLabels {
        let [group, kind] = [group, kind].map(|text| printable(text, MAX_LABEL_CHARS).into());
        let labels = KindLabels { group, kind };
        let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        if !kinds.contains(&labels) {
            if kinds.len() >= MAX_KINDS {
                return KindLabels {
                    group: "other".into(),
                    kind: "other".into(),
                };
            }
            kinds.insert(labels.clone());
        }
        labels
    }

    pub fn render(&self, rules: &Health, certificates: &Status) -> String {
        for (source, state, count) in [
            ("file", "valid", rules.file_policies),
            ("file", "invalid", rules.invalid_file_policies),
            ("cluster", "valid", rules.cluster_policies),
            ("cluster", "invalid", rules.invalid_cluster_policies),
        ] {
            self.policies
                .get_or_create(&[("source", source), ("state", state)])
                .set(count as i64);
        }
        self.schema_kinds.set(rules.schema_kinds as i64);
        for &(watch, healthy) in rules
            .watches
            .iter()
            .chain([&("certificates", certificates.trouble.is_none())])
        {
            self.watches
                .get_or_create(&[("watch", watch)])
                .set(healthy.into());
        }
        for (certificate, expiry) in [
            ("serving", certificates.serving_expiry),
            ("ca", certificates.ca_expiry),
        ] {
            if let Some(expiry) = expiry {
                self.expiry
                    .get_or_create(&[("certificate", certificate)])
                    .set(expiry.as_second());
            }
        }
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut page, &self.registry);
        page
    }
}
