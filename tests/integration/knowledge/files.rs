//! `--policy` files and directories.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{is_unordered, policy, unordered};
use crate::support::{Output, Scratch, Serve, Webhook, eventually, fixpoint, run};

async fn rules(policy: &str, stdin: &str) -> Output {
    run(
        fixpoint(&[
            "rules",
            "Sheet.sheet.knowledge.example.com",
            "--policy",
            policy,
        ]),
        stdin,
    )
    .await
}

fn invalid() -> String {
    policy(
        "Sheet",
        json!([{"path": "status.a", "treatAs": "volatile", "maxStaleness": "soon"}]),
    )
    .to_string()
}

async fn invalid_files(webhook: &Webhook) -> f64 {
    webhook.metrics().await.sum(
        "fixpoint_policies",
        &[("source", "file"), ("state", "invalid")],
    )
}

#[tokio::test]
async fn an_invalid_file_stops_start_up_with_the_file_the_rule_and_the_cause() {
    let files = Scratch::new();
    let file = files.write("sheets.yaml", invalid());
    let identity = crate::support::Authority::new().issue();
    let (certificate, key) = (
        files.write("tls.crt", identity.certificate),
        files.write("tls.key", identity.key),
    );
    let mut serve = fixpoint(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--admin-listen",
        "127.0.0.1:0",
        "--policy",
        &file,
    ]);
    serve.args(["--tls-cert", &certificate, "--tls-key", &key]);
    let output = run(serve, "").await;
    let expected = format!("{file}: policy sheet: rule 1 (status.a): maxStaleness: ");
    assert!(
        output.code == Some(2) && output.stderr.contains(&expected),
        "{output:?}"
    );
}

#[tokio::test]
async fn a_file_reloads_and_a_bad_edit_keeps_the_last_good_rules() {
    let webhook = Serve::default()
        .policy(&unordered("Sheet", "rows").to_string())
        .standalone()
        .await;
    assert!(is_unordered(&webhook, "Sheet", "rows").await);

    webhook.files.write("policy-0.yaml", invalid());
    eventually("the bad edit is counted", async || {
        invalid_files(&webhook).await == 1.0
    })
    .await;
    eventually("and logged", async || {
        webhook
            .process
            .log()
            .contains("rule 1 (status.a): maxStaleness")
    })
    .await;
    assert!(is_unordered(&webhook, "Sheet", "rows").await && webhook.is_ready().await);

    webhook
        .files
        .write("policy-0.yaml", unordered("Sheet", "columns").to_string());
    eventually("the good edit is in force", async || {
        is_unordered(&webhook, "Sheet", "columns").await
    })
    .await;
    assert!(!is_unordered(&webhook, "Sheet", "rows").await);
    assert_eq!(invalid_files(&webhook).await, 0.0);

    fs::remove_file(webhook.files.join("policy-0.yaml")).unwrap();
    eventually("the loss is counted", async || {
        invalid_files(&webhook).await == 1.0
    })
    .await;
    assert!(is_unordered(&webhook, "Sheet", "columns").await);
}

#[tokio::test]
async fn a_mounted_config_map_is_followed_through_its_symlink_swaps() {
    let mount = Scratch::new();
    // As the kubelet does it.
    let publish = |revision: &str, files: &[(&str, String)]| {
        fs::create_dir(mount.join(revision)).unwrap();
        for (name, text) in files {
            mount.write(&format!("{revision}/{name}"), text);
        }
        symlink(revision, mount.join("..data_tmp")).unwrap();
        fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
        for (name, _) in files
            .iter()
            .filter(|(name, _)| !mount.path().join(name).exists())
        {
            symlink(format!("..data/{name}"), mount.join(name)).unwrap();
        }
    };
    let text = |kind, list| unordered(kind, list).to_string();
    publish(
        "..1",
        &[
            ("a.yaml", text("Sheet", "rows")),
            ("b.yml", text("Old", "rows")),
            ("README", "Hello".into()),
        ],
    );
    mount.write(".#a.yaml", "an editor's lock");
    let webhook = Serve::default()
        .args(&["--policy", &mount.join("")])
        .standalone()
        .await;
    assert!(
        is_unordered(&webhook, "Sheet", "rows").await
            && is_unordered(&webhook, "Old", "rows").await
    );

    publish(
        "..2",
        &[
            ("a.yaml", text("Sheet", "columns")),
            ("c.json", text("New", "rows")),
        ],
    );
    fs::remove_file(mount.join("b.yml")).unwrap();
    eventually("the swap is in force", async || {
        is_unordered(&webhook, "New", "rows").await
    })
    .await;
    assert!(
        is_unordered(&webhook, "Sheet", "columns").await
            && !is_unordered(&webhook, "Old", "rows").await
    );
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let files = Scratch::new();
    let document = policy(
        "Sheet",
        json!([{"path": r#"metadata.annotations["größe"]"#, "treatAs": "quantity"}]),
    );
    let yaml = serde_saphyr::to_string(&document).unwrap();
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();

    let clean = rules(&files.write("p.yaml", &yaml), "").await.ok();
    assert!(
        clean.contains(r#"metadata.annotations["größe"]  quantity"#),
        "{clean}"
    );
    for bytes in [
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(rules(&files.write("p.yaml", bytes), "").await.ok(), clean);
    }
    assert_eq!(
        rules("/dev/stdin", &yaml).await.ok(),
        clean.replace(&files.join("p.yaml"), "/dev/stdin")
    );
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named_with_the_cause() {
    let files = Scratch::new();
    let valid = unordered("Sheet", "rows").to_string();
    fs::create_dir(files.join("twice")).unwrap();
    let first = files.write("twice/a.yaml", &valid);
    files.write("twice/b.yaml", &valid);
    let faults = [
        (
            files.write("latin1.yaml", b"# gr\xf6\xdfe\n"),
            "not UTF-8".to_owned(),
        ),
        (
            files.write("large.yaml", "é".repeat(600_000)),
            "at most 1 MiB".into(),
        ),
        (
            files.write("pod.yaml", "{apiVersion: v1, kind: Pod}"),
            "expected apiVersion fixpoint.dev/v1alpha1".into(),
        ),
        (files.write("empty.yaml", ""), "the file is empty".into()),
        (files.join("missing.yaml"), "No such file".into()),
        (
            files.join("twice"),
            format!(r#"b.yaml: a policy named "sheet" is already in {first}"#),
        ),
    ];
    for (path, cause) in faults {
        let output = rules(&path, "").await;
        assert!(
            output.code == Some(2)
                && output.stderr.contains(&path)
                && output.stderr.contains(&cause),
            "{output:?}"
        );
    }
}
