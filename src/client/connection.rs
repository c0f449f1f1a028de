//! Which cluster to talk to, chosen as kubectl chooses it.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use super::errors::answer_within;

const FIRST_ANSWER: Duration = Duration::from_secs(10);

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Connection {
    /// The kubeconfig to use [default: KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    /// A client, or an error that says how to name a cluster.
    pub async fn client(&self) -> Result<Client> {
        self.client_if_configured()
            .await?
            .context("no cluster is configured: set KUBECONFIG or pass --kubeconfig")
    }

    /// `None` when nothing names a cluster. A configuration that is there but broken is an error.
    pub async fn client_if_configured(&self) -> Result<Option<Client>> {
        let config = match self.kubeconfig().context("cannot read the kubeconfig")? {
            Some(kubeconfig) => {
                let options = KubeConfigOptions {
                    context: self.context.clone(),
                    ..Default::default()
                };
                Config::from_custom_kubeconfig(kubeconfig, &options)
                    .await
                    .context("cannot use the kubeconfig")?
            }
            None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                Config::incluster().context("cannot use the pod's service account")?
            }
            None => return Ok(None),
        };
        Ok(Some(
            config
                .try_into()
                .context("cannot make a client for the cluster")?,
        ))
    }

    /// Whether a flag names the cluster, so that doing without it would ignore the user.
    pub fn is_explicit(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    fn kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        if let Some(path) = &self.kubeconfig {
            return Ok(Some(Kubeconfig::read_from(path)?));
        }
        if let Some(kubeconfig) = Kubeconfig::from_env()? {
            return Ok(Some(kubeconfig));
        }
        let in_home = env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
        Ok((in_home || self.context.is_some())
            .then(Kubeconfig::read)
            .transpose()?)
    }
}

/// Fails if the cluster does not answer, and sooner than a real request would.
pub(crate) async fn reach(client: &Client) -> Result<()> {
    let version = answer_within(FIRST_ANSWER, client.apiserver_version()).await;
    version.map(drop).context("cannot reach the cluster")
}
