//! One rule, checked and ready to use.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::mask::Mask;
use super::{Rule, TreatAs};
use crate::value::{Decimal, parse_duration};

/// Where rules come from, lowest rank first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Tier {
    Default,
    Schema,
    Catalog,
    Policy,
}

/// The policy, catalog entry or schema that a rule belongs to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Source {
    pub tier: Tier,
    /// Such as `built-in/condition-times`, `policy/widgets` or `schema`.
    pub name: String,
    pub reason: Option<String>,
    /// What the author of a controller can do about writes that the rule holds.
    pub fix: Option<String>,
}

impl Source {
    pub(crate) fn named(tier: Tier, name: String) -> Arc<Self> {
        Arc::new(Self {
            tier,
            name,
            reason: None,
            fix: None,
        })
    }
}

/// How long a volatile value may be held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Staleness {
    After(Duration),
    Never,
}

impl Staleness {
    const DEFAULT: Self = Self::After(Duration::from_secs(60));
}

/// Which changes a `volatile` rule covers.
#[derive(Debug)]
pub(crate) enum Change {
    Any,
    BetweenTimestamps,
    WithinPercent(Decimal),
    Inside(Mask),
}

#[derive(Debug)]
pub(crate) struct Volatility {
    pub change: Change,
    max_staleness: Option<Staleness>,
}

#[derive(Debug)]
pub(crate) struct Delimiters {
    pub prefix: String,
    pub separator: String,
}

#[derive(Debug)]
pub(crate) enum Treatment {
    Unordered,
    Ordered,
    Quantity,
    Duration,
    Json,
    Delimited(Box<Delimiters>),
    Volatile(Box<Volatility>),
    Significant,
    // Only built-in entries can ask for the rest.
    /// Another order is volatile.
    Permutable,
    /// A real write stores the order sent, whatever the schema says.
    SentOrder,
    EmptyIsAbsent,
    /// The API server puts the stored value back when a write leaves it out.
    ServerFills,
    /// A string that holds an object of the same kind.
    EmbeddedObject,
}

/// A rule in force. It displays as its treatment and options.
#[derive(Debug)]
pub struct CompiledRule {
    pub(super) path: Box<str>,
    pub(crate) treatment: Treatment,
    pub(crate) rewrite: Option<bool>,
    pub(super) source: Arc<Source>,
}

impl CompiledRule {
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// `None` unless the rule makes something volatile.
    pub fn max_staleness(&self) -> Option<Staleness> {
        match &self.treatment {
            Treatment::Volatile(volatility) => {
                Some(volatility.max_staleness.unwrap_or(Staleness::DEFAULT))
            }
            Treatment::Permutable => Some(Staleness::DEFAULT),
            _ => None,
        }
    }

    pub(crate) fn has_staleness_from_user(&self) -> bool {
        self.source.tier == Tier::Policy
            && matches!(&self.treatment, Treatment::Volatile(volatility) if volatility.max_staleness.is_some())
    }

    pub(crate) fn change(&self) -> Option<&Change> {
        if let Treatment::Volatile(volatility) = &self.treatment {
            Some(&volatility.change)
        } else {
            None
        }
    }
}

impl Treatment {
    /// Checks that the rule's options suit its `treatAs`: one that was ignored would hold more than its author meant.
    pub(super) fn of(rule: &Rule) -> Result<Self, String> {
        let options = [
            (
                "maxStaleness",
                rule.max_staleness.is_some(),
                rule.treat_as == TreatAs::Volatile,
                "volatile",
            ),
            (
                "tolerance",
                rule.tolerance.is_some(),
                rule.treat_as == TreatAs::Volatile,
                "volatile",
            ),
            (
                "mask",
                rule.mask.is_some(),
                rule.treat_as == TreatAs::Volatile,
                "volatile",
            ),
            (
                "separator",
                rule.separator.is_some(),
                rule.treat_as == TreatAs::Delimited,
                "delimited",
            ),
            (
                "prefix",
                rule.prefix.is_some(),
                rule.treat_as == TreatAs::Delimited,
                "delimited",
            ),
            (
                "rewrite: true",
                rule.rewrite == Some(true),
                matches!(rule.treat_as, TreatAs::Unordered | TreatAs::Quantity),
                "unordered or quantity",
            ),
        ];
        if let Some((option, _, _, needed)) = options
            .iter()
            .find(|(_, is_set, is_allowed, _)| *is_set && !is_allowed)
        {
            return Err(format!("{option} needs treatAs: {needed}"));
        }
        Ok(match rule.treat_as {
            TreatAs::Unordered => Self::Unordered,
            TreatAs::Ordered => Self::Ordered,
            TreatAs::Quantity => Self::Quantity,
            TreatAs::Duration => Self::Duration,
            TreatAs::Json => Self::Json,
            TreatAs::Significant => Self::Significant,
            TreatAs::Delimited => Self::Delimited(Box::new(Delimiters {
                prefix: rule.prefix.clone().unwrap_or_default(),
                separator: rule
                    .separator
                    .clone()
                    .filter(|text| !text.is_empty())
                    .ok_or("treatAs: delimited needs a separator")?,
            })),
            TreatAs::Volatile => Self::Volatile(Box::new(Volatility {
                change: match (&rule.tolerance, &rule.mask) {
                    (None, None) => Change::Any,
                    (Some(tolerance), None) => Change::WithinPercent(parse_tolerance(tolerance)?),
                    (None, Some(mask)) => {
                        Change::Inside(Mask::new(mask).map_err(|cause| format!("mask: {cause}"))?)
                    }
                    (Some(_), Some(_)) => {
                        return Err(
                            "tolerance is for numbers and mask for text; a rule takes one of them"
                                .into(),
                        );
                    }
                },
                max_staleness: rule
                    .max_staleness
                    .as_deref()
                    .map(parse_staleness)
                    .transpose()?,
            })),
        })
    }
}

fn parse_tolerance(text: &str) -> Result<Decimal, String> {
    let percent = text
        .strip_suffix('%')
        .and_then(|number| Decimal::parse(number.trim()));
    percent
        .filter(|percent| percent.parts().0 > 0)
        .ok_or_else(|| format!("tolerance: {text:?} is no percentage above zero, such as 5%"))
}

fn parse_staleness(text: &str) -> Result<Staleness, String> {
    let staleness = if text == "never" {
        Some(Staleness::Never)
    } else {
        parse_duration(text).map(Staleness::After)
    };
    staleness.ok_or_else(|| {
        format!("maxStaleness: {text:?} is neither never nor a duration such as 30s, 5m or 1h30m")
    })
}

impl fmt::Display for CompiledRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.treatment {
            Treatment::Unordered => f.write_str("unordered"),
            Treatment::Ordered => f.write_str("ordered"),
            Treatment::Quantity => f.write_str("quantity"),
            Treatment::Duration => f.write_str("duration"),
            Treatment::Json => f.write_str("json"),
            Treatment::Significant => f.write_str("significant"),
            Treatment::Delimited(by) if by.prefix.is_empty() => {
                write!(f, "delimited by {:?}", by.separator)
            }
            Treatment::Delimited(by) => {
                write!(f, "delimited by {:?} after {:?}", by.separator, by.prefix)
            }
            Treatment::Volatile(volatility) => match &volatility.change {
                Change::Any => f.write_str("volatile"),
                Change::BetweenTimestamps => f.write_str("volatile as a timestamp"),
                Change::WithinPercent(percent) => write!(f, "volatile within {percent}%"),
                Change::Inside(mask) => write!(f, "volatile inside /{}/", mask.pattern()),
            },
            Treatment::Permutable => f.write_str("volatile in order"),
            Treatment::SentOrder => f.write_str("stored in the order sent"),
            Treatment::EmptyIsAbsent => f.write_str("empty is absent"),
            Treatment::ServerFills => f.write_str("kept by the API server when left out"),
            Treatment::EmbeddedObject => f.write_str("judged as the object it holds"),
        }?;
        match self.max_staleness() {
            Some(Staleness::After(limit)) => write!(
                f,
                ", due after {:#}",
                jiff::SignedDuration::try_from(limit).unwrap_or_default()
            )?,
            Some(Staleness::Never) => f.write_str(", never due")?,
            None => {}
        }
        self.rewrite.map_or(Ok(()), |rewrite| {
            f.write_str(if rewrite {
                ", always rewritten"
            } else {
                ", compare only"
            })
        })
    }
}
