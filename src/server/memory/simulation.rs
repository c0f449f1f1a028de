//! The schedule of wakes, played on a simulated clock against a model of the API server.

use std::sync::Arc;
use std::time::Duration;

use super::moment::Moment;
use super::schedule::{HeldWrite, Sequel};
use super::store::{Memory, ObjectKey};
use crate::client::KnownKind;
use crate::judge::Evidence;

const TICK: Duration = Duration::from_millis(100);
const MAX_STALENESS: Duration = Duration::from_secs(60);
const CONTROLLER: u64 = 1;

/// One object, whose controller answers each event with a write that only moves a time.
struct World {
    now: Moment,
    /// They take the reviews in turn.
    replicas: Vec<Memory>,
    reviews: usize,
    /// Its low byte is the jitter.
    uid: u64,
    version: u64,
    last_due: Moment,
    does_controller_answer: bool,
    is_api_server_refusing: bool,
    /// These are times in seconds.
    attempts: Vec<f64>,
    wakes: Vec<f64>,
    stored_writes: Vec<f64>,
}

impl World {
    fn new(replicas: usize, uid: u64) -> Self {
        Self {
            now: Moment::START,
            replicas: (0..replicas).map(|_| Memory::default()).collect(),
            reviews: 0,
            uid,
            version: 1,
            last_due: Moment::START,
            does_controller_answer: true,
            is_api_server_refusing: false,
            attempts: Vec::new(),
            wakes: Vec::new(),
            stored_writes: Vec::new(),
        }
    }

    fn seconds(&self) -> f64 {
        self.now.since(Moment::START).as_secs_f64()
    }

    fn review(&mut self, sequel: Sequel) {
        let key = ObjectKey {
            namespace: "team",
            uid: self.uid,
        };
        let turn = self.reviews % self.replicas.len();
        self.reviews += 1;
        let remembered =
            self.replicas[turn].remember(key, "web", Evidence::default(), sequel, self.now);
        remembered.unwrap();
    }

    fn hold(&mut self, writer: u64, content: u64) {
        let write = HeldWrite {
            kind: Arc::new(KnownKind::new("example.com", "v1", "Widget", None)),
            version: self.version,
            writer,
        };
        self.review(Sequel::Held { write, content });
    }

    /// The controller writes. A write that is due is stored, which makes it write again.
    fn reconcile(&mut self) {
        if self.now.since(self.last_due) >= MAX_STALENESS {
            self.last_due = self.now;
            self.review(Sequel::Stored);
            self.store();
        }
        self.hold(CONTROLLER, 1);
    }

    fn store(&mut self) {
        self.version += 1;
        self.stored_writes.push(self.seconds());
    }

    fn pass(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while self.now < end {
            self.now = self.now + TICK;
            for replica in 0..self.replicas.len() {
                self.send_due_wake(replica);
            }
        }
    }

    fn send_due_wake(&mut self, replica: usize) {
        let Some(wake) = self.replicas[replica].take_due(self.now) else {
            return;
        };
        self.attempts.push(self.seconds());
        if self.is_api_server_refusing {
            self.replicas[replica].retry(&wake, self.now);
        } else if wake.write().version == self.version {
            self.wakes.push(self.seconds());
            self.store();
            if self.does_controller_answer {
                self.reconcile();
            }
        }
    }
}

fn polling(replicas: usize, uid: u64, seconds: u64) -> World {
    let mut world = World::new(replicas, uid);
    world.reconcile();
    world.pass(seconds);
    world
}

#[test]
fn the_waits_double_from_five_seconds_to_five_minutes() {
    let expected = [5.0, 15.0, 35.0, 75.0, 155.0, 315.0, 615.0, 915.0];
    assert_eq!(polling(1, 0, 1000).wakes, expected);
}

#[test]
fn objects_that_were_held_together_are_woken_over_a_second() {
    let first_wakes = [0, 127, 255].map(|uid| polling(1, uid, 10).wakes[0]);
    assert_eq!(first_wakes, [5.0, 5.5, 6.0]);
}

#[test]
fn an_event_after_t_seconds_is_seen_within_2t_plus_10_at_one_stored_write_a_minute() {
    for replicas in 1..=3 {
        for uid in [0, 77, 255] {
            let world = polling(replicas, uid, 7200);
            // The worst moment for an event is just after a wake.
            for pair in world.wakes.windows(2) {
                assert!(pair[1] <= 2.0 * pair[0] + 10.0, "{:?}", world.wakes);
            }
            let in_second_hour = world.stored_writes.iter().filter(|at| **at > 3600.0);
            assert_eq!(in_second_hour.count(), 24, "{replicas} replicas");
        }
    }
}

#[test]
fn a_writer_that_keeps_trying_needs_no_wake() {
    let mut world = World::new(1, 0);
    for _ in 0..100 {
        world.reconcile();
        world.pass(4);
    }
    assert_eq!(world.attempts, [0.0; 0]);
}

#[test]
fn a_writer_with_a_slow_timer_is_soon_left_to_it() {
    let mut world = World::new(1, 0);
    for _ in 0..100 {
        world.reconcile();
        world.pass(30);
    }
    assert_eq!(world.wakes, [5.0, 15.0, 50.0]);
}

#[test]
fn a_silent_writer_is_woken_although_another_keeps_trying() {
    let mut world = World::new(1, 0);
    world.reconcile();
    for _ in 0..6 {
        world.pass(1);
        world.hold(CONTROLLER + 1, 1);
    }
    assert_eq!(world.wakes, [5.0]);
}

#[test]
fn a_writer_that_does_not_answer_gets_no_more() {
    let mut world = World::new(1, 0);
    world.does_controller_answer = false;
    world.reconcile();
    world.pass(3600);
    assert_eq!(world.attempts, [5.0]);
}

#[test]
fn two_replicas_that_owe_the_same_wake_cause_one_event() {
    let mut world = World::new(2, 0);
    world.does_controller_answer = false;
    world.reconcile();
    world.reconcile();
    world.pass(60);
    assert_eq!((world.attempts.len(), world.wakes.len()), (2, 1));
}

#[test]
fn a_real_change_starts_over_whichever_replica_saw_it() {
    let mut seen_here = polling(1, 0, 1000);
    seen_here.review(Sequel::Changed);
    seen_here.store();
    seen_here.hold(CONTROLLER, 1);

    let mut seen_elsewhere = polling(1, 0, 1000);
    seen_elsewhere.store();
    seen_elsewhere.hold(CONTROLLER, 2);

    for mut world in [seen_here, seen_elsewhere] {
        world.pass(6);
        assert_eq!(world.wakes.last(), Some(&1005.0));
    }
}

#[test]
fn a_write_that_fails_after_admission_cancels_no_wake() {
    for sequel in [Sequel::Stored, Sequel::Changed] {
        let mut world = World::new(1, 0);
        world.reconcile();
        world.review(sequel);
        world.pass(6);
        assert_eq!(world.wakes, [5.0]);
    }
}

#[test]
fn a_refused_wake_is_tried_ever_more_rarely_and_at_last_given_up() {
    let refused_for = |seconds| {
        let mut world = World::new(1, 0);
        world.is_api_server_refusing = true;
        world.reconcile();
        world.pass(seconds);
        world.is_api_server_refusing = false;
        world.does_controller_answer = false;
        world.pass(3600);
        world
    };
    let outage = refused_for(60);
    assert_eq!(outage.attempts, [5.0, 15.0, 35.0, 75.0]);
    assert_eq!(outage.wakes, [75.0]);
    assert_eq!(refused_for(7200).attempts.len(), 10);
}
