//! `--tls-cert` and `--tls-key`.

use std::fs;
use std::os::unix::fs::symlink;

use super::{record_with, refused};
use crate::support::{Authority, Connection, Scratch, Serve, Webhook, eventually, fixpoint, run};

async fn until_serving_from(webhook: &Webhook, authority: &Authority) {
    let verifies = async || {
        Connection::tls(webhook.address(), &authority.pem())
            .await
            .is_ok()
    };
    eventually("the new certificate is served", verifies).await;
}

/// Updates the files as the kubelet updates a mounted Secret.
fn mount(files: &Scratch, revision: &str, authority: &Authority) {
    let link = |target: &str, name: &str| {
        symlink(target, files.join("new-link")).unwrap();
        fs::rename(files.join("new-link"), files.join(name)).unwrap();
    };
    let identity = authority.issue();
    fs::create_dir(files.join(revision)).unwrap();
    files.write(&format!("{revision}/tls.crt"), identity.certificate);
    files.write(&format!("{revision}/tls.key"), identity.key);
    link(revision, "..data");
    for name in ["tls.crt", "tls.key"]
        .into_iter()
        .filter(|name| !files.path().join(name).is_symlink())
    {
        link(&format!("..data/{name}"), name);
    }
}

#[tokio::test]
async fn files_reload_through_symlink_swaps() {
    let webhook = Serve::default().standalone().await;
    for revision in ["..first", "..second"] {
        let authority = Authority::new();
        mount(&webhook.files, revision, &authority);
        until_serving_from(&webhook, &authority).await;
    }
}

#[tokio::test]
async fn half_a_pair_keeps_the_last_good_one() {
    let webhook = Serve::default().standalone().await;
    let authority = Authority::new();
    let identity = authority.issue();
    let as_notepad_saves = |pem: &str| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    webhook
        .files
        .write("tls.crt", as_notepad_saves(&identity.certificate));
    record_with(
        &webhook,
        "why",
        "the key does not belong to the certificate",
    )
    .await;
    webhook.connect().await;

    assert!(
        Connection::tls(webhook.address(), &authority.pem())
            .await
            .is_err()
    );
    eventually("the failed handshake is counted", async || {
        refused(&webhook, "tls").await == 1.0
    })
    .await;

    webhook
        .files
        .write("tls.key", as_notepad_saves(&identity.key));
    until_serving_from(&webhook, &authority).await;
}

#[tokio::test]
async fn bad_files_stop_start_up_with_the_cause() {
    let (files, identity) = (Scratch::new(), Authority::new().issue());
    let (certificate, key) = (
        files.write("tls.crt", identity.certificate),
        files.write("tls.key", identity.key),
    );
    let other_key = files.write("other.key", Authority::new().issue().key);
    for (certificate, key, cause) in [
        (&files.join("absent.crt"), &key, "cannot read --tls-cert"),
        (&key, &certificate, "found no PEM certificate"),
        (
            &certificate,
            &certificate,
            "found no unencrypted PEM private key",
        ),
        (
            &certificate,
            &other_key,
            "the key does not belong to the certificate",
        ),
    ] {
        let output = run(
            fixpoint(&["serve", "--tls-cert", certificate, "--tls-key", key]),
            "",
        )
        .await;
        assert_eq!(output.code, Some(2));
        assert!(
            output.stderr.contains(cause) && output.stderr.contains(certificate),
            "{output:?}"
        );
    }
}
