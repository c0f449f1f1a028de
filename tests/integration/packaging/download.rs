//! `tests/control-plane.sh` without conda, against a stand-in for the release sites.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use crate::support::{Output, Scratch, repository, run};

const PROGRAMS: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
];

struct Site {
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    url: String,
    scratch: Scratch,
}

fn platform() -> String {
    format!(
        "linux-{}",
        std::env::consts::ARCH
            .replace("x86_64", "amd64")
            .replace("aarch64", "arm64")
    )
}

fn sum(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn program(name: &str) -> Vec<u8> {
    format!("#!/bin/sh\necho {name}\n").into()
}

/// A version that the script pins.
fn pinned(name: &str) -> String {
    let script = super::read("tests/control-plane.sh");
    script
        .split_once(&format!(" {name}="))
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .into()
}

impl Site {
    /// Each project lays its releases and checksums out in its own way.
    async fn start() -> Self {
        let (scratch, platform, mut files) = (Scratch::new(), platform(), HashMap::new());
        for name in &PROGRAMS[1..] {
            let path = format!("/v1.2.3/bin/{}/{name}", platform.replace('-', "/"));
            files.extend([
                (format!("{path}.sha256"), sum(&program(name)).into()),
                (path, program(name)),
            ]);
        }
        let [etcd, helm, prometheus] = ["ETCD_DOWNLOAD", "HELM", "PROMETHEUS"].map(pinned);
        let helm = format!("helm-v{helm}-{platform}.tar.gz");
        for (name, directory, archive, sums) in [
            (
                "etcd",
                format!("/v{etcd}"),
                format!("etcd-v{etcd}-{platform}.tar.gz"),
                "SHA256SUMS".into(),
            ),
            (
                "helm",
                String::new(),
                helm.clone(),
                format!("{helm}.sha256sum"),
            ),
            (
                "promtool",
                format!("/v{prometheus}"),
                format!("prometheus-{prometheus}.{platform}.tar.gz"),
                "sha256sums.txt".into(),
            ),
        ] {
            scratch.write(name, program(name));
            let mut tar = Command::new("tar");
            tar.args([
                "-czf",
                "archive",
                "--mode=755",
                "--transform=s,^,top/,",
                name,
            ])
            .current_dir(scratch.path());
            run(tar, "").await.ok();
            let bytes = fs::read(scratch.join("archive")).unwrap();
            let listed = format!(
                "{}  another.tar.gz\n{}  {archive}\n",
                sum(b"another"),
                sum(&bytes)
            );
            files.extend([
                (format!("{directory}/{sums}"), listed.into()),
                (format!("{directory}/{archive}"), bytes),
            ]);
        }

        let (files, listener) = (
            Arc::new(Mutex::new(files)),
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        let (served, url) = (
            files.clone(),
            format!("http://{}", listener.local_addr().unwrap()),
        );
        let answer = async move |uri: Uri| {
            served
                .lock()
                .unwrap()
                .get(uri.path())
                .cloned()
                .ok_or(StatusCode::NOT_FOUND)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self {
            files,
            url,
            scratch,
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(repository("tests/control-plane.sh"));
        command
            .args(args)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("FIXPOINT_FETCH", "download")
            .env("FIXPOINT_CACHE", self.scratch.join("a cache"));
        command.envs(
            ["KUBERNETES", "ETCD", "HELM", "PROMETHEUS"]
                .map(|site| (format!("FIXPOINT_{site}_URL"), &self.url)),
        );
        command
    }

    async fn fetch(&self, args: &[&str]) -> Output {
        run(self.command(args), "").await
    }
}

async fn assert_runs(path: &Path, name: &str) {
    assert_eq!(run(Command::new(path), "").await.ok().trim(), name);
}

#[tokio::test]
async fn releases_are_downloaded_once() {
    let site = Site::start().await;
    for _ in 0..2 {
        let directory = site.fetch(&["1.2.3"]).await.ok();
        for name in PROGRAMS {
            assert_runs(&Path::new(directory.trim()).join(name), name).await;
        }
        for name in ["helm", "promtool"] {
            assert_runs(
                Path::new(site.fetch(&["--tool", name]).await.ok().trim()),
                name,
            )
            .await;
        }
        site.files.lock().unwrap().clear();
    }
}

#[tokio::test]
async fn a_bad_or_missing_checksum_keeps_the_download_out_of_the_cache() {
    for (suffix, replacement, cause) in [
        ("/kubectl", Some("damaged"), "checksum mismatch"),
        ("/kubectl.sha256", None, "could not download"),
        (
            "/SHA256SUMS",
            Some("0  another.tar.gz"),
            "has no checksum for etcd",
        ),
    ] {
        let site = Site::start().await;
        let intact = site.files.lock().unwrap().clone();
        let path = intact
            .keys()
            .find(|path| path.ends_with(suffix))
            .unwrap()
            .clone();
        site.files.lock().unwrap().remove(&path);
        site.files
            .lock()
            .unwrap()
            .extend(replacement.map(|text| (path, text.into())));
        // The second attempt would succeed if the first had left anything to find.
        for _ in 0..2 {
            let output = site.fetch(&["1.2.3"]).await;
            assert!(
                output.code == Some(1) && output.stdout.is_empty() && output.stderr.contains(cause),
                "{output:?}"
            );
        }

        *site.files.lock().unwrap() = intact;
        assert_runs(
            &Path::new(site.fetch(&["1.2.3"]).await.ok().trim()).join("kubectl"),
            "kubectl",
        )
        .await;
    }
}

#[tokio::test]
async fn kubebuilder_assets_come_first_and_only_what_they_lack_is_fetched() {
    let (site, assets) = (Site::start().await, Scratch::new());
    let fetch = async || {
        let mut command = site.command(&[]);
        command.env("KUBEBUILDER_ASSETS", assets.path());
        run(command, "").await
    };
    assert!(
        fetch()
            .await
            .stderr
            .contains("must hold etcd, kube-apiserver and kubectl")
    );

    for name in ["etcd", "kube-apiserver", "kubectl"] {
        super::scripts::executable(&assets, name, "echo Kubernetes v1.2.3").await;
    }
    let directory = fetch().await.ok();
    assert_runs(
        &Path::new(directory.trim()).join("kubectl"),
        "Kubernetes v1.2.3",
    )
    .await;
    assert_runs(
        &Path::new(directory.trim()).join("kube-controller-manager"),
        "kube-controller-manager",
    )
    .await;
}
