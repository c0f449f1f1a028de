//! Files as people save them.

use serde_json::json;

use super::{verdicts, widget};
use crate::support::{Output, Scratch, fixpoint, run};

fn revision(n: usize) -> String {
    format!(
        "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: web\n  \
         resourceVersion: \"{n}\"\nspec:\n  motto: |\n    grüß\n    --- Gott\n\
         status:\n  lastChecked: 2026-03-01T10:00:0{n}Z\n  ready: 12\n"
    )
}

fn stream() -> String {
    [1, 2, 3].map(revision).join("---\n")
}

async fn on_file(args: &[&str], content: impl AsRef<[u8]>) -> Output {
    let files = Scratch::new();
    run(
        fixpoint(&[args, &[&files.write("input", content)]].concat()),
        "",
    )
    .await
}

#[tokio::test]
async fn the_way_a_file_is_saved_changes_nothing() {
    let as_json = [1, 2, 3].map(|n| {
        format!(
            "{:#}\n",
            serde_saphyr::from_str::<serde_json::Value>(&revision(n)).unwrap()
        )
    });
    for command in ["explain", "hash"] {
        let clean = on_file(&[command], stream()).await;
        assert!(
            clean.stdout.lines().count() >= 3 && clean.stderr.is_empty(),
            "{clean:?}"
        );
        for text in [stream(), as_json.concat()] {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let forms = [
                format!("\n\n{}", text.trim_end()).into_bytes(),
                windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                windows.into_bytes(),
            ];
            for form in forms {
                let output = on_file(&[command], form).await;
                assert_eq!(
                    (output.code, &output.stdout, &*output.stderr),
                    (clean.code, &clean.stdout, "")
                );
            }
        }
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_off_says_so_and_keeps_what_came_before() {
    let (stream, last) = (stream(), revision(3));
    // YAML that is cut anywhere else is still a whole object, and nothing can tell.
    let cuts = [
        ("api", "document 3 is not a Kubernetes object"),
        ("kind: Wid", "document 3 is not a Kubernetes object"),
        ("metadata:\n", "it has no name"),
        ("\"3", "line 31: invalid YAML"),
    ];
    for (end, cause) in cuts {
        let length = stream.len() - last.len() + last.find(end).unwrap() + end.len();
        let output = on_file(&["explain", "-o", "json"], &stream[..length]).await;
        assert!(
            output.code == Some(2) && output.stderr.contains(cause),
            "after {end:?}: {output:?}"
        );
        assert_eq!(verdicts(&output)[0], "volatile");
    }
    let output = on_file(
        &["explain"],
        format!("{}\n{{\"kind\": \"Wi", widget(1, json!({}))),
    )
    .await;
    assert!(
        output.code == Some(2)
            && output
                .stderr
                .contains("line 2: the last document is cut off"),
        "{output:?}"
    );
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_with_its_cause() {
    let nested = |depth| {
        format!(
            "{}deep: {}{}\n",
            revision(1),
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    let doubling = (1..40).fold("a0: &a0 x\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    let latin_1: Vec<u8> = stream().chars().map(|letter| letter as u8).collect();
    let cases: [(Vec<u8>, &str); 11] = [
        (
            revision(1)
                .replace(": ", ":\u{a0}")
                .lines()
                .take(2)
                .collect::<String>()
                .into(),
            "a no-break space",
        ),
        (
            "// saved\n{\"kind\":\"A\"}\n".into(),
            "starts with a comment",
        ),
        (doubling.into(), "too many values or aliases"),
        ("".into(), "is empty"),
        ("NAME   READY\nweb    1/1\n".into(), "-o yaml"),
        ("name: web\n".into(), "it has no apiVersion"),
        (
            (stream() + &revision(4)).into(),
            "line 39: a key is repeated",
        ),
        (
            (stream() + "data: \"hunter2\" hunter3\n").into(),
            "line 39: invalid YAML",
        ),
        (latin_1, "the text is neither UTF-8"),
        (nested(100).into(), "deeper than 100 levels"),
        (
            nested(100_000).into(),
            "line 13: invalid YAML: recursion limit",
        ),
    ];
    for (content, cause) in cases {
        let Output { code, stderr, .. } = on_file(&["hash"], content).await;
        assert!(
            code == Some(2) && stderr.contains(cause) && !stderr.contains("hunter"),
            "{cause}: {stderr}"
        );
    }
    on_file(&["hash"], nested(99)).await.ok();
}

#[tokio::test]
async fn yaml_past_the_librarys_default_budget_is_read() {
    // 130,000 members are 260,000 nodes to the YAML library.
    let members: String = (0..130_000).map(|n| format!("  k{n}: 1\n")).collect();
    assert_eq!(
        on_file(&["hash"], revision(1) + "data:\n" + &members)
            .await
            .ok()
            .lines()
            .count(),
        1
    );
    assert_eq!(
        on_file(&["hash"], vec![revision(1); 1100].join("---\n"))
            .await
            .ok()
            .lines()
            .count(),
        1100
    );
}
