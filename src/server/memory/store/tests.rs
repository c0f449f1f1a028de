use std::process::Command;
use std::sync::{Arc, LazyLock};

use super::*;
use crate::client::KnownKind;

fn hold(memory: &mut Memory, namespace: &str, uid: u64, name: &str) -> Result<(), NoRoom> {
    static KIND: LazyLock<Arc<KnownKind>> =
        LazyLock::new(|| KnownKind::new("example.com", "v1", "Widget", None).into());
    let write = HeldWrite {
        kind: KIND.clone(),
        version: 1,
        writer: 1,
    };
    let held = Sequel::Held { write, content: 1 };
    let key = ObjectKey { namespace, uid };
    memory.remember(key, name, Evidence::default(), held, Moment::START)
}

/// Holds a write of each of `count` objects, and says how many of them are remembered.
fn hold_many(memory: &mut Memory, namespace: &str, count: u64, name: &str) -> usize {
    let mut uids = fastrand::Rng::with_seed(7);
    let results = (0..count).map(|_| hold(memory, namespace, uids.u64(..), name));
    results.filter(Result::is_ok).count()
}

fn resident_bytes() -> usize {
    let id = std::process::id().to_string();
    let output = Command::new("ps").args(["-o", "rss=", "-p", &id]).output();
    let kibibytes = String::from_utf8(output.unwrap().stdout).unwrap();
    kibibytes.trim().parse::<usize>().unwrap() << 10
}

/// Other tests allocate too, so this one measures in a process of its own.
#[test]
fn a_hundred_thousand_objects_fit_and_no_load_takes_over_32_mib() {
    const LOAD: &str = "FIXPOINT_TEST_LOAD";
    let Ok(load) = std::env::var(LOAD) else {
        let this_test = std::thread::current().name().unwrap().to_owned();
        for load in ["usual names", "longest names", "a namespace each"] {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args(["--exact", &this_test, "--nocapture"]);
            let output = child.env(LOAD, load).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success(), "{load}: {output:?}");
            let figures = printed.lines().find(|line| line.contains("KiB"));
            println!("{}", figures.expect("the child ran this test"));
        }
        return;
    };
    // The first use also brings the code into memory.
    hold_many(&mut Memory::default(), "a", 100, "web");
    resident_bytes();
    let before = resident_bytes();
    let mut memory = Memory::default();
    match load.as_str() {
        "usual names" => {
            let remembered = hold_many(&mut memory, "a", 100_000, &"n".repeat(63));
            assert_eq!(remembered, 100_000);
        }
        "longest names" => assert!(hold_many(&mut memory, "a", 100_000, &"n".repeat(253)) > 55_000),
        _ => {
            let held = |uid| hold(&mut memory, &format!("{uid:063}"), uid, "web");
            assert!((0..100_000).map(held).filter(Result::is_ok).count() > 25_000);
        }
    }
    let taken = resident_bytes() - before;
    println!(
        "{load}: {} objects in {} KiB",
        memory.objects(),
        taken >> 10
    );
    assert!(taken <= 32 << 20);
}

#[test]
fn a_namespace_that_came_first_gives_way_until_the_shares_are_equal() {
    let mut memory = Memory::with_limit(1 << 20);
    let alone = hold_many(&mut memory, "greedy", 10_000, "web");
    assert!((3_000..10_000).contains(&alone), "{alone}");
    assert_eq!(hold_many(&mut memory, "modest", 100, "web"), 100);

    let mut shares = [0_usize; 2];
    for _ in 0..3 {
        let mut uids = fastrand::Rng::with_seed(7);
        shares = [0; 2];
        for _ in 0..5_000 {
            let uid = uids.u64(..);
            for (share, namespace) in shares.iter_mut().zip(["greedy", "late"]) {
                *share += usize::from(hold(&mut memory, namespace, uid, "web").is_ok());
            }
        }
    }
    assert!(shares[0].abs_diff(shares[1]) < alone / 20, "{shares:?}");
    assert_eq!(hold_many(&mut memory, "modest", 100, "web"), 100);
    assert_eq!(memory.owed_wakes(), shares[0] + shares[1] + 100);
}

#[test]
fn a_long_queue_in_one_namespace_delays_no_other() {
    let mut memory = Memory::default();
    for (namespace, count) in [("a", 1000), ("b", 1), ("", 1)] {
        hold_many(&mut memory, namespace, count, "web");
    }
    let first = [(); 4].map(|()| memory.take_due(Moment::END).unwrap().namespace);
    assert_eq!(first, ["a", "b", "", "a"].map(Box::from));
}

#[test]
fn a_quiet_object_is_forgotten_but_not_while_it_is_owed_a_wake() {
    let mut memory = Memory::default();
    hold_many(&mut memory, "a", 2, "web");
    let much_later = Moment::START + 2 * IDLE_LIMIT;
    memory.take_due(much_later).unwrap();
    memory.forget_idle(Moment::START + IDLE_LIMIT);
    assert_eq!(memory.objects(), 2);
    memory.forget_idle(much_later);
    assert_eq!(memory.objects(), 1);

    let deleted = memory.take_due(much_later).unwrap();
    memory.forget(deleted.key());
    memory.retry(&deleted, much_later);
    assert_eq!((memory.objects(), memory.owed_wakes()), (0, 0));
    assert_eq!(memory.free_bytes, MAX_BYTES);
}
