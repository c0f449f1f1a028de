//! etcd, kube-apiserver and, if asked for, kube-controller-manager.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{Authority, Output, Port, Process, Scratch, eventually, repository, run};

/// A person, that is a user outside `system:`, who may do anything.
pub const ADMIN: &str = "admin";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

/// How to start a control plane.
#[derive(Clone, Default)]
pub struct Plane {
    version: Option<String>,
    controllers: Option<String>,
    audit_log: bool,
    flags: Vec<String>,
}

impl Plane {
    /// A Kubernetes version that `tests/control-plane.sh` knows, in place of its default.
    pub fn version(self, version: &str) -> Self {
        Self {
            version: Some(version.into()),
            ..self
        }
    }

    /// Runs kube-controller-manager with these `--controllers`, such as `deployment,replicaset` or
    /// `*`.
    pub fn controllers(self, controllers: &str) -> Self {
        Self {
            controllers: Some(controllers.into()),
            ..self
        }
    }

    /// Records writes for [`ControlPlane::audit_events`].
    pub fn audit_log(self) -> Self {
        Self {
            audit_log: true,
            ..self
        }
    }

    /// One more flag for kube-apiserver.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    pub async fn start(self) -> ControlPlane {
        let binaries = fetch(self.version.as_deref().as_slice());
        let files = Scratch::new();
        let authority = Authority::new();
        let identity = authority.issue();
        let signing_key = rcgen::KeyPair::generate().unwrap();
        // Other users of this machine can reach loopback, so the tokens must not be guessable.
        let [admin_token, controller_token] = [(); 2].map(|()| random_token());
        let tokens = format!(
            "{admin_token},{ADMIN},1,system:masters\n{controller_token},{CONTROLLER_MANAGER},2\n"
        );
        files.write("ca.crt", authority.pem());

        let [api_port, etcd_port, peer_port] = [(); 3].map(|()| Port::reserve());
        let [etcd_url, peer_url] =
            [&etcd_port, &peer_port].map(|port| format!("http://{}", port.address()));
        let mut etcd = Command::new(binaries.join("etcd"));
        etcd.args(["--data-dir", &files.join("etcd"), "--unsafe-no-fsync"])
            .args([
                "--listen-client-urls",
                &etcd_url,
                "--advertise-client-urls",
                &etcd_url,
            ])
            .args([
                "--listen-peer-urls",
                &peer_url,
                "--initial-advertise-peer-urls",
                &peer_url,
            ])
            .arg(format!("--initial-cluster=default={peer_url}"));
        let etcd = Process::spawn(&mut etcd, files.join("etcd.log"));

        let mut flags = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={}", api_port.number()),
            format!(
                "--tls-cert-file={}",
                files.write("api.crt", identity.certificate)
            ),
            format!(
                "--tls-private-key-file={}",
                files.write("api.key", identity.key)
            ),
            format!("--token-auth-file={}", files.write("tokens.csv", tokens)),
            format!(
                "--service-account-key-file={}",
                files.write("accounts.pub", signing_key.public_key_pem())
            ),
            format!(
                "--service-account-signing-key-file={}",
                files.write("accounts.key", signing_key.serialize_pem())
            ),
        ];
        flags.extend(FIXED_FLAGS.map(String::from));
        if self.audit_log {
            let rule = json!({"level": "Metadata", "verbs": ["create", "update", "patch"]});
            let policy = json!({
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": [rule],
            });
            flags.push(format!(
                "--audit-policy-file={}",
                files.write("audit-policy.json", policy.to_string())
            ));
            flags.push(format!("--audit-log-path={}", files.join("audit.log")));
        }
        flags.extend(self.flags);
        let api_server = spawn_api_server(&binaries, &flags, &files);

        let ports = [api_port, etcd_port, peer_port];
        let mut plane = ControlPlane {
            controller_manager: None,
            api_server,
            etcd,
            flags,
            binaries,
            ports,
            files,
        };
        plane.write_kubeconfig(ADMIN, &admin_token);
        plane.until_ready().await;
        if let Some(controllers) = self.controllers {
            let mut command = Command::new(plane.binaries.join("kube-controller-manager"));
            command
                .args([
                    "--kubeconfig",
                    &plane.write_kubeconfig("controller-manager", &controller_token),
                ])
                .args([
                    "--controllers",
                    &controllers,
                    "--use-service-account-credentials",
                ])
                .args(["--leader-elect=false", "--secure-port=0"]);
            plane.controller_manager = Some(Process::spawn(
                &mut command,
                plane.files.join("controller-manager.log"),
            ));
        }
        plane
    }
}

const FIXED_FLAGS: [&str; 7] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=10.96.0.0/16",
    // Without controllers, no namespace gets the default account that this plugin wants for pods.
    "--disable-admission-plugins=ServiceAccount",
];

pub struct ControlPlane {
    controller_manager: Option<Process>,
    pub api_server: Process,
    pub etcd: Process,
    flags: Vec<String>,
    binaries: PathBuf,
    ports: [Port; 3],
    /// Removed last, when nothing writes to it any more.
    pub files: Scratch,
}

impl ControlPlane {
    /// The path of the administrator's kubeconfig.
    pub fn kubeconfig(&self) -> String {
        self.files.join(&format!("{ADMIN}.kubeconfig"))
    }

    /// The path of a kubeconfig with a real token, and so only the rights, of a service account.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> String {
        let token = self
            .kubectl(&["create", "token", name, "-n", namespace, "--duration=720h"])
            .await
            .ok();
        self.write_kubeconfig(
            &format!("{namespace}.{name}.{}", random_token()),
            token.trim(),
        )
    }

    fn write_kubeconfig(&self, name: &str, token: &str) -> String {
        let server = format!("https://{}", self.ports[0].address());
        let cluster = json!({"server": server, "certificate-authority": self.files.join("ca.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "loopback",
            "clusters": [{"name": "loopback", "cluster": cluster}],
            "users": [{"name": "user", "user": {"token": token}}],
            "contexts": [{"name": "loopback", "context": {"cluster": "loopback", "user": "user"}}],
        });
        self.files
            .write(&format!("{name}.kubeconfig"), config.to_string())
    }

    /// The administrator's client. It belongs to the calling runtime, so it cannot be shared
    /// between tests.
    pub fn client(&self) -> kube::Client {
        self.config().try_into().expect("a client")
    }

    /// A client with every right that the API server, and so fixpoint, knows as `user`.
    pub fn client_as(&self, user: &str) -> kube::Client {
        let mut config = self.config();
        config.auth_info.impersonate = Some(user.into());
        config.auth_info.impersonate_groups = Some(vec!["system:masters".into()]);
        config.try_into().expect("a client")
    }

    fn config(&self) -> kube::Config {
        let file = Kubeconfig::read_from(self.kubeconfig()).expect("the kubeconfig is readable");
        let options = KubeConfigOptions::default();
        let loaded =
            futures::FutureExt::now_or_never(kube::Config::from_custom_kubeconfig(file, &options));
        let mut config = loaded
            .expect("a token needs no waiting")
            .expect("the kubeconfig is valid");
        config.proxy_url = None;
        // A retry would hide the failed write that a test looks for.
        config.default_retry = false;
        config
    }

    pub fn kubectl_path(&self) -> PathBuf {
        self.binaries.join("kubectl")
    }

    /// Points kubectl, helm or fixpoint at this cluster, as the administrator.
    pub fn aim(&self, mut command: Command) -> Command {
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.files.join("cache"));
        super::process::forget_proxies(&mut command);
        command
    }

    pub async fn kubectl(&self, args: &[&str]) -> Output {
        self.kubectl_with_input(args, "").await
    }

    pub async fn kubectl_with_input(&self, args: &[&str], stdin: &str) -> Output {
        let mut command = self.aim(Command::new(self.kubectl_path()));
        command.args(args);
        run(command, stdin).await
    }

    /// Runs a `fixpoint` command against this cluster.
    pub async fn fixpoint(&self, args: &[&str]) -> Output {
        run(self.aim(super::fixpoint(args)), "").await
    }

    /// Kills the API server and starts it again, on the same port and data.
    pub async fn restart_api_server(&mut self) {
        self.api_server.kill();
        self.api_server = spawn_api_server(&self.binaries, &self.flags, &self.files);
        self.until_ready().await;
    }

    async fn until_ready(&mut self) {
        let client = self.client();
        eventually("the API server is ready", async || {
            self.etcd.assert_running();
            self.api_server.assert_running();
            client.request_text(get("/readyz")).await.is_ok()
        })
        .await;
    }

    /// The API server's own metrics, such as `apiserver_admission_webhook_fail_open_count`.
    pub async fn api_server_metrics(&self) -> super::Metrics {
        super::Metrics(
            self.client()
                .request_text(get("/metrics"))
                .await
                .expect("the API server has metrics"),
        )
    }

    /// Where the API server listens.
    pub fn address(&self) -> std::net::SocketAddr {
        self.ports[0].address()
    }

    pub fn etcd_address(&self) -> std::net::SocketAddr {
        self.ports[1].address()
    }

    /// The audit log so far. An event is written just after its response, so poll for it.
    pub fn audit_events(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.files.join("audit.log"))
            .expect("the plane was started with an audit log");
        log.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

fn get(path: &str) -> hyper::Request<Vec<u8>> {
    hyper::Request::get(path).body(Vec::new()).unwrap()
}

fn spawn_api_server(binaries: &std::path::Path, flags: &[String], files: &Scratch) -> Process {
    Process::spawn(
        Command::new(binaries.join("kube-apiserver")).args(flags),
        files.join("api-server.log"),
    )
}

fn random_token() -> String {
    let mut bytes = [0; 16];
    rustls::crypto::aws_lc_rs::default_provider()
        .secure_random
        .fill(&mut bytes)
        .expect("random bytes");
    format!("{:032x}", u128::from_le_bytes(bytes))
}

/// The path of `helm` or `promtool`, fetched if need be.
pub fn tool(name: &str) -> PathBuf {
    fetch(&["--tool", name])
}

fn fetch(args: &[&str]) -> PathBuf {
    static ONE_DOWNLOAD_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_DOWNLOAD_AT_A_TIME.lock();
    let script = repository("tests/control-plane.sh");
    let output = Command::new(&script)
        .args(args)
        .stderr(Stdio::inherit())
        .output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {}: {error}", script.display()));
    assert!(
        output.status.success(),
        "{} {args:?} failed",
        script.display()
    );
    String::from_utf8_lossy(&output.stdout).trim().into()
}
