//! Bytes in to bytes out, against only parsing the same bytes to a tree.

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use fixpoint::admission::{Answer, Endpoint, Mode, Outcome, Review};
use fixpoint::judge::Verdict;
use fixpoint::rules::Rulebook;
use jiff::Timestamp;

use crate::report::{self, Target};
use crate::samples::Recordings;
use crate::support::Scratch;

fn answer(body: &[u8], rulebook: &Rulebook, now: Timestamp) -> Answer {
    Review::parse(black_box(body))
        .unwrap()
        .answer(Endpoint::Mutate(Mode::Nullify), rulebook, now)
}

pub fn run(recordings: &Recordings) {
    // One moment for all, so that nothing falls due while it is measured.
    let (rulebook, now) = (Rulebook::builtin(), Timestamp::now());
    let writes = [
        (
            "one condition time changed",
            &recordings.time_changed,
            Outcome::Judged(Verdict::Volatile),
            [1.0, 0.5, 0.5],
        ),
        (
            "a whole list permuted",
            &recordings.permuted,
            Outcome::Judged(Verdict::Volatile),
            [2.0; 3],
        ),
        (
            "a real write, stamped",
            &recordings.real,
            Outcome::Judged(Verdict::Significant),
            [1.5; 3],
        ),
    ];
    for (write, bodies, outcome, targets) in writes {
        let [small, medium, tenth, large] = &bodies[..] else {
            unreachable!()
        };
        for (body, target) in [small, medium, large].into_iter().zip(targets) {
            assert_eq!(answer(body, &rulebook, now).outcome, outcome);
            let [ours, parsing] =
                medians([&|| drop(black_box(answer(body, &rulebook, now))), &|| {
                    drop(black_box(serde_json::from_slice::<serde_json::Value>(
                        black_box(body),
                    )))
                }]);
            let measure = format!("{write}, {}, against parsing", report::size(body.len()));
            report::compare(
                &measure,
                ours,
                parsing,
                report::seconds,
                Target::AtMost(target),
            );
        }
        let sizes = format!(
            "{} against {}",
            report::size(large.len()),
            report::size(tenth.len())
        );
        let [ours, baseline] =
            medians([&|| drop(black_box(answer(large, &rulebook, now))), &|| {
                drop(black_box(answer(tenth, &rulebook, now)))
            }]);
        report::compare(
            &format!("{write}, time, {sizes}"),
            ours,
            baseline,
            report::seconds,
            Target::AtMost(13.0),
        );
        report::compare(
            &format!("{write}, memory, {sizes}"),
            memory_for(large),
            memory_for(tenth),
            report::mebibytes,
            Target::AtMost(13.0),
        );
    }
}

/// Takes turns between the two, so that whatever else the machine does weighs on both.
fn medians(rivals: [&dyn Fn(); 2]) -> [f64; 2] {
    let (start, mut times) = (Instant::now(), [Vec::new(), Vec::new()]);
    while start.elapsed() < Duration::from_secs(2) || times[0].len() < 50 {
        for (rival, times) in rivals.iter().zip(&mut times) {
            // The first run pays for what the other left in the caches and in the allocator.
            rival();
            let start = Instant::now();
            rival();
            times.push(start.elapsed());
        }
    }
    times.map(|mut times| report::percentile(&mut times, 50))
}

fn memory_for(body: &[u8]) -> f64 {
    let files = Scratch::new();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--answer", &files.write("review.json", body)])
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout)
        .trim()
        .parse()
        .unwrap_or_else(|_| panic!("{output:?}"))
}

/// Prints the most memory that reading and answering one review touches, in a process that has done nothing else.
pub fn print_memory_for(path: &str) {
    let status = |field: &str| {
        let status =
            std::fs::read_to_string("/proc/self/status").expect("this measurement needs Linux");
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .unwrap();
        line.trim().trim_end_matches(" kB").parse::<i64>().unwrap() * 1024
    };
    let rulebook = Rulebook::builtin();
    // Pages of the program itself are read in along the way, and are no cost of the review.
    let before = status("RssAnon:");
    let body = std::fs::read(path).unwrap();
    black_box(answer(&body, &rulebook, Timestamp::now()));
    println!("{}", status("VmHWM:") - status("RssFile:") - before);
}
