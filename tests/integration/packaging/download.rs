//! `tests/control-plane.sh` without conda, against a stand-in for the release sites.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::{StatusCode, Uri};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::files::{executable, read};
use crate::support::{Output, Scratch, repository, run};

const KUBERNETES: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kubectl"];
const TOOLS: [&str; 3] = ["helm", "promtool", "actionlint"];

/// The content at each path of a site.
type Files = HashMap<String, Vec<u8>>;

fn architecture() -> String {
    let rust_name = std::env::consts::ARCH;
    rust_name
        .replace("x86_64", "amd64")
        .replace("aarch64", "arm64")
}

fn checksum(bytes: &[u8]) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A program that prints its name.
fn program(name: &str) -> Vec<u8> {
    format!("#!/bin/sh\necho {name}\n").into()
}

/// A version that the script pins.
fn pinned(name: &str) -> String {
    let script = read("tests/control-plane.sh");
    let (_, rest) = script.split_once(&format!(" {name}=")).unwrap();
    rest.split_whitespace().next().unwrap().into()
}

/// Where a project publishes a program. Each lays its releases out in its own way.
struct Archive {
    program: &'static str,
    /// The program's directory inside the archive.
    inner_directory: &'static str,
    directory: String,
    name: String,
    checksums: String,
}

fn archives() -> [Archive; 4] {
    let architecture = architecture();
    let [etcd, helm, prometheus, actionlint] =
        ["ETCD_DOWNLOAD", "HELM", "PROMETHEUS", "ACTIONLINT"].map(pinned);
    [
        Archive {
            program: "etcd",
            inner_directory: "top/",
            directory: format!("/v{etcd}"),
            name: format!("etcd-v{etcd}-linux-{architecture}.tar.gz"),
            checksums: "SHA256SUMS".into(),
        },
        Archive {
            program: "helm",
            inner_directory: "top/",
            directory: String::new(),
            name: format!("helm-v{helm}-linux-{architecture}.tar.gz"),
            checksums: format!("helm-v{helm}-linux-{architecture}.tar.gz.sha256sum"),
        },
        Archive {
            program: "promtool",
            inner_directory: "top/",
            directory: format!("/v{prometheus}"),
            name: format!("prometheus-{prometheus}.linux-{architecture}.tar.gz"),
            checksums: "sha256sums.txt".into(),
        },
        Archive {
            program: "actionlint",
            inner_directory: "",
            directory: format!("/v{actionlint}"),
            name: format!("actionlint_{actionlint}_linux_{architecture}.tar.gz"),
            checksums: format!("actionlint_{actionlint}_checksums.txt"),
        },
    ]
}

impl Archive {
    async fn publish(self, files: &mut Files) {
        let scratch = Scratch::new();
        scratch.write(self.program, program(self.program));
        let mut tar = Command::new("tar");
        tar.args(["-czf", "archive", "--mode=755"])
            .arg(format!("--transform=s,^,{},", self.inner_directory))
            .arg(self.program)
            .current_dir(scratch.path());
        run(tar, "").await.ok();

        let bytes = fs::read(scratch.join("archive")).unwrap();
        let another = checksum(b"another");
        let ours = checksum(&bytes);
        let list = format!("{another}  another.tar.gz\n{ours}  {}\n", self.name);
        files.insert(
            format!("{}/{}", self.directory, self.checksums),
            list.into(),
        );
        files.insert(format!("{}/{}", self.directory, self.name), bytes);
    }
}

struct Site {
    files: Arc<Mutex<Files>>,
    url: String,
    scratch: Scratch,
}

impl Site {
    async fn start() -> Self {
        let mut files = Files::new();
        for name in KUBERNETES {
            let path = format!("/v1.2.3/bin/linux/{}/{name}", architecture());
            files.insert(format!("{path}.sha256"), checksum(&program(name)).into());
            files.insert(path, program(name));
        }
        for archive in archives() {
            archive.publish(&mut files).await;
        }

        let files = Arc::new(Mutex::new(files));
        let served = files.clone();
        let answer = async move |uri: Uri| {
            let file = served.lock().unwrap().get(uri.path()).cloned();
            file.ok_or(StatusCode::NOT_FOUND)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self {
            files,
            url,
            scratch: Scratch::new(),
        }
    }

    fn files(&self) -> MutexGuard<'_, Files> {
        self.files.lock().unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(repository("tests/control-plane.sh"));
        command
            .args(args)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("FIXPOINT_FETCH", "download")
            .env("FIXPOINT_CACHE", self.scratch.join("a cache"));
        for project in ["KUBERNETES", "ETCD", "HELM", "PROMETHEUS", "ACTIONLINT"] {
            command.env(format!("FIXPOINT_{project}_URL"), &self.url);
        }
        command
    }

    async fn fetch(&self, args: &[&str]) -> Output {
        run(self.command(args), "").await
    }
}

/// What a program prints, given the directory as the script printed it.
async fn output_of(directory: &str, name: &str) -> String {
    let path = Path::new(directory.trim()).join(name);
    run(Command::new(path), "").await.ok().trim().into()
}

#[tokio::test]
async fn releases_are_downloaded_once() {
    let site = Site::start().await;
    for _ in 0..2 {
        let directory = site.fetch(&["1.2.3"]).await.ok();
        for name in KUBERNETES.into_iter().chain(["etcd"]) {
            assert_eq!(output_of(&directory, name).await, name);
        }
        for name in TOOLS {
            let path = site.fetch(&["--tool", name]).await.ok();
            assert_eq!(run(Command::new(path.trim()), "").await.ok().trim(), name);
        }
        site.files().clear();
    }
}

#[tokio::test]
async fn a_bad_or_missing_checksum_keeps_the_download_out_of_the_cache() {
    for (suffix, replacement, cause) in [
        ("/kubectl", Some("damaged"), "checksum mismatch"),
        ("/kubectl.sha256", None, "could not download"),
        ("/SHA256SUMS", Some("0  other"), "has no checksum for etcd"),
    ] {
        let site = Site::start().await;
        let intact = site.files().clone();
        let path = intact.keys().find(|path| path.ends_with(suffix)).unwrap();
        match replacement {
            Some(text) => site.files().insert(path.clone(), text.into()),
            None => site.files().remove(path),
        };
        // The second attempt would succeed if the first had left anything to find.
        for _ in 0..2 {
            let output = site.fetch(&["1.2.3"]).await;
            assert_eq!(output.code, Some(1));
            assert_eq!(output.stdout, "");
            assert!(output.stderr.contains(cause), "{output:?}");
        }

        *site.files() = intact;
        let directory = site.fetch(&["1.2.3"]).await.ok();
        assert_eq!(output_of(&directory, "kubectl").await, "kubectl");
    }
}

#[tokio::test]
async fn kubebuilder_assets_come_first_and_only_what_they_lack_is_fetched() {
    let site = Site::start().await;
    let assets = Scratch::new();
    let fetch = async || {
        let mut command = site.command(&[]);
        command.env("KUBEBUILDER_ASSETS", assets.path());
        run(command, "").await
    };
    let complaint = fetch().await.stderr;
    assert!(complaint.contains("must hold etcd, kube-apiserver and kubectl"));

    for name in ["etcd", "kube-apiserver", "kubectl"] {
        executable(&assets, name, "echo Kubernetes v1.2.3").await;
    }
    let directory = fetch().await.ok();
    assert_eq!(output_of(&directory, "kubectl").await, "Kubernetes v1.2.3");
    let fetched = "kube-controller-manager";
    assert_eq!(output_of(&directory, fetched).await, fetched);
}
