//! When one object is woken.
//!
//! The first wake comes 5 seconds after the last held write, and each next wait is twice as long,
//! up to 5 minutes. A controller that polls by wakes thus sees an event that took T seconds to come
//! within 2T + 6.

use std::sync::Arc;
use std::time::Duration;

use super::moment::Moment;
use crate::client::KnownKind;

const FIRST_WAIT: Duration = Duration::from_secs(5);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// An object's waits are longer by up to this share, so that objects which were held together are
/// not woken together. The share is fixed for the object, or the waits would no longer double.
const MOST_JITTER: f64 = 0.2;
/// A wake that the API server refuses this often is given up. That takes at least 20 minutes.
const MAX_ATTEMPTS: u8 = 10;

/// What a reviewed write means for the wakes of its object.
pub enum Sequel {
    /// A status write was held. `content` is the digest of the stored significant content.
    Held { write: HeldWrite, content: u64 },
    /// It is stored without a real change, so it wakes its writer by itself.
    Stored,
    /// A real change is stored.
    Changed,
    /// It was held, and needs no wake.
    Nothing,
}

/// A held status write. Each number is a digest.
#[derive(Clone, Debug)]
pub struct HeldWrite {
    pub kind: Arc<KnownKind>,
    /// The stored object's `resourceVersion`, on which the wake is conditional.
    pub version: u64,
    pub writer: u64,
}

/// A wake that is owed.
#[derive(Clone, Debug)]
pub(super) struct Debt {
    pub write: HeldWrite,
    due: Moment,
    attempts: u8,
    standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Standing {
    /// It is put off for as long as its writer keeps trying.
    OneWriter,
    /// It is not put off, because one writer may have fallen silent while another keeps trying.
    SeveralWriters,
    /// A later write was let through, which has probably woken everyone. That write may still have
    /// failed after admission, so the API server is asked all the same.
    Overtaken,
}

#[derive(Debug)]
pub(super) struct Schedule {
    debt: Option<Debt>,
    /// The digest of the stored significant content when a write was last held. Half of its bits
    /// are enough, since a collision only makes one wait longer.
    content: u32,
    doublings: u8,
    jitter: u8,
}

impl Schedule {
    /// `jitter` is any random byte.
    pub fn new(jitter: u8) -> Self {
        Self {
            debt: None,
            content: 0,
            doublings: 0,
            jitter,
        }
    }

    pub fn due(&self) -> Option<Moment> {
        self.debt.as_ref().map(|debt| debt.due)
    }

    pub fn note(&mut self, sequel: Sequel, now: Moment) {
        match sequel {
            Sequel::Held { write, content } => self.owe(write, content as u32, now),
            Sequel::Stored => self.overtake(),
            Sequel::Changed => {
                self.overtake();
                self.doublings = 0;
            }
            Sequel::Nothing => {}
        }
    }

    fn owe(&mut self, write: HeldWrite, content: u32, now: Moment) {
        // Another replica has seen a real change.
        if content != self.content {
            self.content = content;
            self.doublings = 0;
        }
        let mut debt = Debt {
            write,
            due: now + self.wait(),
            attempts: 0,
            standing: Standing::OneWriter,
        };
        if let Some(earlier) = &self.debt
            && earlier.write.version == debt.write.version
            && (earlier.write.writer != debt.write.writer
                || earlier.standing == Standing::SeveralWriters)
        {
            debt.due = debt.due.min(earlier.due);
            debt.standing = Standing::SeveralWriters;
        }
        self.debt = Some(debt);
    }

    fn overtake(&mut self) {
        if let Some(debt) = &mut self.debt {
            debt.standing = Standing::Overtaken;
        }
    }

    /// Hands the debt out to be paid. The wait grows now, because the writer's answer may be
    /// reviewed before the API server has answered the wake.
    pub fn take(&mut self) -> Option<Debt> {
        let debt = self.debt.take()?;
        if debt.standing != Standing::Overtaken {
            self.doublings = self.doublings.saturating_add(1);
        }
        Some(debt)
    }

    /// Takes back a debt that could not be paid, unless a newer one has taken its place.
    pub fn retry(&mut self, mut debt: Debt, now: Moment) {
        debt.attempts += 1;
        if self.debt.is_none() && debt.attempts < MAX_ATTEMPTS {
            debt.due = now + self.wait().max(self.wait_after(debt.attempts));
            self.debt = Some(debt);
        }
    }

    fn wait(&self) -> Duration {
        self.wait_after(self.doublings)
    }

    fn wait_after(&self, doublings: u8) -> Duration {
        let stretch = 1.0 + MOST_JITTER * f64::from(self.jitter) / f64::from(u8::MAX);
        let factor = 2_u32.saturating_pow(doublings.into());
        let wait = FIRST_WAIT.mul_f64(stretch).saturating_mul(factor);
        wait.min(LONGEST_WAIT)
    }
}
