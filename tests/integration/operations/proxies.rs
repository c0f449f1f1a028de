//! Proxies, chosen as kubectl chooses them. Each case runs both programs against a proxy on
//! loopback.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{ControlPlane, Scratch, fixpoint, run, shared};

/// Go never sends loopback through a proxy. It does not count this address as loopback, yet a
/// direct connection to it leads there.
const NOT_EXEMPT: &str = "0.0.0.0";

/// A proxy that joins every `CONNECT` to the API server, and keeps the head of each.
struct Proxy {
    address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    async fn start(api_server: SocketAddr) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            address: socket.local_addr().unwrap(),
            heads: Arc::default(),
        };
        let heads = proxy.heads.clone();
        tokio::spawn(async move {
            while let Ok((caller, _)) = socket.accept().await {
                tokio::spawn(tunnel(caller, api_server, heads.clone()));
            }
        });
        proxy
    }

    /// Runs a command that must succeed, and returns what it told the proxy.
    async fn heads_from(&self, command: Command) -> String {
        run(command, "").await.ok();
        std::mem::take(&mut *self.heads.lock().unwrap()).concat()
    }
}

async fn tunnel(
    mut caller: TcpStream,
    api_server: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(caller.read_u8().await?.into());
    }
    heads.lock().unwrap().push(head);
    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let mut upstream = TcpStream::connect(api_server).await?;
    tokio::io::copy_bidirectional(&mut caller, &mut upstream).await?;
    Ok(())
}

fn kubeconfig(plane: &ControlPlane, host: &str, proxy_url: Option<&str>) -> String {
    let text = std::fs::read_to_string(plane.kubeconfig()).unwrap();
    let mut config: Value = serde_json::from_str(&text).unwrap();
    let cluster = &mut config["clusters"][0]["cluster"];
    cluster["server"] = format!("https://{host}:{}", plane.address().port()).into();
    cluster["tls-server-name"] = "localhost".into();
    cluster["proxy-url"] = proxy_url.into();
    config.to_string()
}

struct Case<'a> {
    host: &'a str,
    proxy_url: Option<&'a str>,
    variables: &'a [(&'a str, &'a str)],
    /// A part of what the proxy is told, or `None` for a direct connection.
    expected: Option<&'a str>,
}

#[tokio::test]
async fn fixpoint_uses_a_proxy_exactly_when_kubectl_does() {
    let cluster = shared().await;
    let proxy = Proxy::start(cluster.address()).await;
    let bare = &proxy.address.to_string();
    let url = &format!("http://{bare}");
    let proxied = Case {
        host: NOT_EXEMPT,
        proxy_url: None,
        variables: &[("HTTPS_PROXY", url)],
        expected: Some("CONNECT"),
    };
    let cases = [
        Case { ..proxied },
        Case {
            variables: &[("https_proxy", bare), ("no_proxy", ",other.test,")],
            ..proxied
        },
        Case {
            variables: &[("HTTPS_PROXY", &format!("http://user:pa%40ss@{bare}"))],
            expected: Some("Basic dXNlcjpwYUBzcw=="),
            ..proxied
        },
        Case {
            host: "127.0.0.1",
            expected: None,
            ..proxied
        },
        Case {
            variables: &[("HTTPS_PROXY", url), ("NO_PROXY", "a.test, 0.0.0.0/8,")],
            expected: None,
            ..proxied
        },
        Case {
            variables: &[("HTTP_PROXY", url)],
            expected: None,
            ..proxied
        },
        Case {
            host: "127.0.0.1",
            proxy_url: Some(url),
            variables: &[("NO_PROXY", "*")],
            ..proxied
        },
    ];
    let files = Scratch::new();
    for case in cases {
        let config = files.write("config", kubeconfig(cluster, case.host, case.proxy_url));
        let mut kubectl = cluster.aim(Command::new(cluster.kubectl_path()));
        kubectl.args(["get", "--raw", "/version"]);
        for mut command in [kubectl, fixpoint(&["rules", "ConfigMap"])] {
            command.args(["--kubeconfig", &config]);
            command.envs(case.variables.iter().copied());
            let what = format!("{command:?}");
            let heads = proxy.heads_from(command).await;
            match case.expected {
                Some(part) => assert!(heads.contains(part), "{what}: {heads}"),
                None => assert_eq!(heads, "", "{what}"),
            }
        }
    }
}
