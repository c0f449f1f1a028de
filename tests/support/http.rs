//! A bare HTTP/1.1 client, for talking to fixpoint as the API server and the kubelet do.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::SERVICE_HOST;

#[derive(Debug)]
pub struct Response {
    pub code: u16,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// One kept-alive connection.
pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn plain(address: SocketAddr) -> io::Result<Self> {
        Self::over(TcpStream::connect(address).await?).await
    }

    /// Verifies the server as the API server would: against `ca_pem`, under the Service's name.
    pub async fn tls(address: SocketAddr, ca_pem: &str) -> io::Result<Self> {
        Self::over(Self::tls_stream(address, ca_pem).await?).await
    }

    /// The stream under [`Self::tls`], for sending what a proper client would not.
    pub async fn tls_stream(address: SocketAddr, ca_pem: &str) -> io::Result<TlsStream<TcpStream>> {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).flatten());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        let config = config
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        TlsConnector::from(Arc::new(config))
            .connect(SERVICE_HOST.try_into().unwrap(), stream)
            .await
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<Self> {
        let (sender, connection) = handshake(TokioIo::new(stream))
            .await
            .map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn get(&mut self, path: &str) -> io::Result<Response> {
        self.send("GET", path, Bytes::new())
            .await
            .map_err(io::Error::other)
    }

    pub async fn post(&mut self, path: &str, body: impl Into<Bytes>) -> io::Result<Response> {
        self.send("POST", path, body.into())
            .await
            .map_err(io::Error::other)
    }

    async fn send(&mut self, method: &str, path: &str, body: Bytes) -> hyper::Result<Response> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(path)
            .header("host", SERVICE_HOST);
        let request = request
            .header("content-type", "application/json")
            .body(Full::new(body))
            .unwrap();
        self.0.ready().await?;
        let response = self.0.send_request(request).await?;
        let code = response.status().as_u16();
        let body = response.into_body().collect().await?.to_bytes();
        Ok(Response {
            code,
            body: String::from_utf8_lossy(&body).into_owned(),
        })
    }
}
