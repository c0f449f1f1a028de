//! Several replicas behind a stand-in for the Service, and how they leave it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::writer::Writer;
use super::{request_head, volatile_review};
use crate::support::{
    Connection, ControlPlane, NAMESPACE, Plane, SERVICE_ACCOUNT, Serve, Webhook, eventually,
};

/// The shipped installation with two ready replicas.
pub struct Deployment {
    pub replicas: [Webhook; 2],
    pub plane: ControlPlane,
    pub service_port: u16,
    endpoints: Arc<Mutex<Vec<SocketAddr>>>,
}

impl Deployment {
    pub async fn start() -> Self {
        let plane = Plane::default().start().await;
        let (service, endpoints) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            Arc::default(),
        );
        let service_port = service.local_addr().unwrap().port();
        tokio::spawn(forward(service, Arc::clone(&endpoints)));
        plane.install(service_port).await;

        // The API server stands still until both have started, so that they really race for the
        // empty Secret.
        let kubeconfig = plane
            .service_account_kubeconfig(NAMESPACE, SERVICE_ACCOUNT)
            .await;
        plane.api_server.signal("STOP");
        let mut replicas = [(); 2].map(|()| {
            Serve::default()
                .args(&["--shutdown-delay=3s"])
                .spawn_as(&kubeconfig)
        });
        for replica in &replicas {
            eventually("the replica is alive", async || {
                replica.admin("/healthz").await.is_ok()
            })
            .await;
            assert!(!replica.is_ready().await);
        }
        plane.api_server.signal("CONT");
        for replica in &mut replicas {
            replica.until_ready().await;
            replica.ca_pem = plane.ca_bundle().await;
            endpoints.lock().unwrap().push(replica.address());
        }
        Self {
            replicas,
            plane,
            service_port,
            endpoints,
        }
    }

    /// Restarts one replica after the other, as a rollout does.
    pub async fn roll(&mut self) {
        for replica in &mut self.replicas {
            replica.process.signal("TERM");
            eventually("the replica is unready", async || !replica.is_ready().await).await;
            // Endpoints lag behind readiness.
            tokio::time::sleep(Duration::from_millis(300)).await;
            self.endpoints
                .lock()
                .unwrap()
                .retain(|address| *address != replica.address());
            assert!(replica.process.exited().await.success());
            replica.restart().await;
            self.endpoints.lock().unwrap().push(replica.address());
        }
    }
}

/// Like kube-proxy, this chooses an endpoint for each connection and leaves open ones alone.
async fn forward(service: TcpListener, endpoints: Arc<Mutex<Vec<SocketAddr>>>) {
    loop {
        let (mut caller, _) = service.accept().await.unwrap();
        let Some(endpoint) = endpoints.lock().unwrap().first().copied() else {
            continue;
        };
        tokio::spawn(async move {
            let mut replica = TcpStream::connect(endpoint).await?;
            caller.set_nodelay(true).and(replica.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut caller, &mut replica).await
        });
    }
}

#[tokio::test]
async fn a_rolling_restart_fails_no_call() {
    let mut deployment = Deployment::start().await;
    let writer = Writer::start(&deployment.plane).await;
    deployment.roll().await;
    writer.finish_undisturbed(&deployment.plane).await;
}

#[tokio::test]
async fn after_sigterm_it_is_unready_but_serves_and_sheds_its_connections() {
    let mut webhook = Serve::default()
        .args(&["--shutdown-delay=10m"])
        .standalone()
        .await;
    let mut kept_alive = webhook.connect().await;
    let review = volatile_review("web").to_string();
    webhook.process.signal("TERM");
    eventually("it is unready", async || !webhook.is_ready().await).await;
    assert_eq!(webhook.admin("/healthz").await.unwrap().code, 200);
    assert_eq!(
        webhook.post("/mutate/nullify", review.clone()).await.code,
        200
    );
    assert_eq!(
        kept_alive
            .post("/mutate/nullify", review.clone())
            .await
            .unwrap()
            .code,
        200
    );
    assert!(
        kept_alive
            .post("/mutate/nullify", review.clone())
            .await
            .is_err()
    );

    // A second signal ends the delay, but a request that has begun is still answered.
    let mut in_flight = Connection::tls_stream(webhook.address(), &webhook.ca_pem)
        .await
        .unwrap();
    let head = request_head(review.len()).replace("host:", "expect: 100-continue\r\nhost:");
    in_flight.write_all(head.as_bytes()).await.unwrap();
    in_flight.read_u8().await.unwrap();
    webhook.process.signal("TERM");
    eventually("it stops accepting", async || {
        TcpStream::connect(webhook.address()).await.is_err()
    })
    .await;
    in_flight.write_all(review.as_bytes()).await.unwrap();
    let mut answer = String::new();
    in_flight.read_to_string(&mut answer).await.unwrap();
    assert!(
        answer.contains("200 OK") && answer.contains("the-uid"),
        "{answer}"
    );
    assert!(webhook.process.exited().await.success());
    assert_eq!(webhook.records().last().unwrap()["drained"], true);
}
