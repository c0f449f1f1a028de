//! Keeps the objects within a fixed number of bytes, shared fairly among namespaces.
//!
//! A namespace may hold at most [`SHARE_OF_FREE`] times the bytes that are still free. One that is
//! alone can thus use nearly all, and yet a newcomer always finds room. A namespace that is then
//! over its share loses an object when that object is next written. That write is stored, so no
//! wake is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::time::Duration;

use super::moment::Moment;
use super::schedule::{Debt, HeldWrite, LONGEST_WAIT, Schedule, Sequel};
use crate::judge::Evidence;

/// With what the allocator keeps in reserve, this stays within 32 MiB.
const MAX_BYTES: usize = 30 << 20;
const SHARE_OF_FREE: usize = 32;
/// An object that has been quiet for this long is forgotten. By then its evidence has lapsed too.
const IDLE_LIMIT: Duration = LONGEST_WAIT.saturating_mul(2);
/// What an object takes in two half-full B-trees.
const INDEX_BYTES: usize = 76;
/// A namespace's name, its entry, and the first node of each of its trees.
const NAMESPACE_BYTES: usize = 768;

/// Names an object.
#[derive(Clone, Copy, Debug)]
pub struct ObjectKey<'a> {
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// A keyed hash of the uid, so it is also random.
    pub uid: u64,
}

/// The object's namespace has used up its share.
#[derive(Debug, PartialEq)]
pub struct NoRoom;

/// A wake to send now. Unless it is given back to [`Memory::retry`], it is no longer owed.
#[derive(Debug)]
pub struct DueWake {
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub uid: u64,
    debt: Debt,
}

impl DueWake {
    pub fn write(&self) -> &HeldWrite {
        &self.debt.write
    }

    pub fn key(&self) -> ObjectKey<'_> {
        ObjectKey {
            namespace: &self.namespace,
            uid: self.uid,
        }
    }
}

struct Remembered {
    name: Box<str>,
    evidence: Evidence,
    schedule: Schedule,
    last_written: Moment,
}

fn bytes_for(name: &str) -> usize {
    // The allocator puts a header on each block, and rounds it up.
    let block = |bytes: usize| (bytes + 8).next_multiple_of(16).max(32);
    block(size_of::<Remembered>()) + block(name.len()) + INDEX_BYTES
}

#[derive(Default)]
struct Namespace {
    objects: BTreeMap<u64, Box<Remembered>>,
    /// When each owed wake is due, with its object's uid.
    timetable: BTreeSet<(Moment, u64)>,
    /// What its objects take.
    bytes: usize,
}

impl Namespace {
    /// Changes an object, and keeps the timetable in step.
    fn update<T>(&mut self, uid: u64, change: impl FnOnce(&mut Remembered) -> T) -> Option<T> {
        let object = self.objects.get_mut(&uid)?;
        if let Some(due) = object.schedule.due() {
            self.timetable.remove(&(due, uid));
        }
        let result = change(object);
        self.timetable
            .extend(object.schedule.due().map(|due| (due, uid)));
        Some(result)
    }

    fn first_due(&self, now: Moment) -> Option<u64> {
        let &(due, uid) = self.timetable.first()?;
        (due <= now).then_some(uid)
    }
}

pub struct Memory {
    namespaces: BTreeMap<Box<str>, Namespace>,
    free_bytes: usize,
    /// The namespace that got the last wake.
    last_woken: Box<str>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::with_limit(MAX_BYTES)
    }
}

impl Memory {
    pub(super) fn with_limit(bytes: usize) -> Self {
        Self {
            namespaces: BTreeMap::new(),
            free_bytes: bytes,
            last_woken: Box::default(),
        }
    }

    pub fn objects(&self) -> usize {
        self.namespaces.values().map(|it| it.objects.len()).sum()
    }

    pub fn owed_wakes(&self) -> usize {
        self.namespaces.values().map(|it| it.timetable.len()).sum()
    }

    pub fn recall(&self, key: ObjectKey<'_>) -> Evidence {
        self.get(key).map(|it| it.evidence).unwrap_or_default()
    }

    fn get(&self, key: ObjectKey<'_>) -> Option<&Remembered> {
        Some(self.namespaces.get(key.namespace)?.objects.get(&key.uid)?)
    }

    /// Notes a reviewed write. After an error the object is not remembered, and is owed nothing.
    pub fn remember(
        &mut self,
        key: ObjectKey<'_>,
        name: &str,
        evidence: Evidence,
        sequel: Sequel,
        now: Moment,
    ) -> Result<(), NoRoom> {
        let known = self.get(key);
        let is_held = matches!(sequel, Sequel::Held { .. });
        let is_owed = known.is_some_and(|object| object.schedule.due().is_some());
        if matches!(sequel, Sequel::Changed) && !is_owed {
            self.forget(key);
            return Ok(());
        }
        // A debt may be dropped only if the caller then stores this write in its place.
        let may_shed = is_held || !is_owed;
        match known {
            None => self.admit(key, name)?,
            Some(_) if may_shed && !self.has_room(key.namespace, 0) => {
                self.forget(key);
                return Err(NoRoom);
            }
            Some(_) => {}
        }
        self.update(key, |object| {
            object.schedule.note(sequel, now);
            object.evidence = evidence;
            object.last_written = now;
        });
        Ok(())
    }

    fn has_room(&self, namespace: &str, more_bytes: usize) -> bool {
        let used = self.namespaces.get(namespace).map_or(0, |it| it.bytes);
        let free = self.free_bytes.checked_sub(more_bytes);
        free.is_some_and(|free| used + more_bytes <= free * SHARE_OF_FREE)
    }

    fn admit(&mut self, key: ObjectKey<'_>, name: &str) -> Result<(), NoRoom> {
        let is_new = !self.namespaces.contains_key(key.namespace);
        let bytes = bytes_for(name) + usize::from(is_new) * NAMESPACE_BYTES;
        if !self.has_room(key.namespace, bytes) {
            return Err(NoRoom);
        }
        self.free_bytes -= bytes;
        let object = Remembered {
            name: name.into(),
            evidence: Evidence::default(),
            schedule: Schedule::new(key.uid.to_le_bytes()[0]),
            last_written: Moment::START,
        };
        let namespace = self.namespaces.entry(key.namespace.into()).or_default();
        namespace.bytes += bytes_for(name);
        namespace.objects.insert(key.uid, Box::new(object));
        Ok(())
    }

    fn update<T>(
        &mut self,
        key: ObjectKey<'_>,
        change: impl FnOnce(&mut Remembered) -> T,
    ) -> Option<T> {
        let namespace = self.namespaces.get_mut(key.namespace)?;
        namespace.update(key.uid, change)
    }

    pub fn forget(&mut self, key: ObjectKey<'_>) {
        let Some(namespace) = self.namespaces.get_mut(key.namespace) else {
            return;
        };
        let Some(object) = namespace.objects.remove(&key.uid) else {
            return;
        };
        if let Some(due) = object.schedule.due() {
            namespace.timetable.remove(&(due, key.uid));
        }
        namespace.bytes -= bytes_for(&object.name);
        self.free_bytes += bytes_for(&object.name);
        if namespace.objects.is_empty() {
            self.namespaces.remove(key.namespace);
            self.free_bytes += NAMESPACE_BYTES;
        }
    }

    /// Deletions are not reviewed, so this is also how most deleted objects are forgotten.
    pub fn forget_idle(&mut self, now: Moment) {
        let is_idle = |object: &Remembered| {
            object.schedule.due().is_none() && now.since(object.last_written) > IDLE_LIMIT
        };
        for namespace in Vec::from_iter(self.namespaces.keys().cloned()) {
            let objects = self.namespaces[&namespace].objects.iter();
            let idle = objects.filter(|(_, object)| is_idle(object));
            for uid in Vec::from_iter(idle.map(|(uid, _)| *uid)) {
                let namespace = &namespace;
                self.forget(ObjectKey { namespace, uid });
            }
        }
    }

    /// The next wake that is due. The namespaces take turns, so a long queue in one delays no
    /// other.
    pub fn take_due(&mut self, now: Moment) -> Option<DueWake> {
        let last = &*self.last_woken;
        let later = (Bound::Excluded(last), Bound::Unbounded);
        let earlier = (Bound::Unbounded, Bound::Included(last));
        let [later, earlier] = [later, earlier].map(|it| self.namespaces.range::<str, _>(it));
        let (namespace, uid) = later
            .chain(earlier)
            .find_map(|(name, namespace)| Some((name.clone(), namespace.first_due(now)?)))?;
        self.last_woken = namespace.clone();
        let objects = self.namespaces.get_mut(&namespace)?;
        objects.update(uid, |object| {
            Some(DueWake {
                namespace,
                name: object.name.clone(),
                uid,
                debt: object.schedule.take()?,
            })
        })?
    }

    /// Takes back a wake that the API server refused, to try it again later.
    pub fn retry(&mut self, wake: &DueWake, now: Moment) {
        self.update(wake.key(), |it| it.schedule.retry(wake.debt.clone(), now));
    }
}

#[cfg(test)]
mod tests;
