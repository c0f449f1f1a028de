//! What to watch.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::discovery::{Discovery, Scope, verbs};
use kube::runtime::watcher::Config;

use super::Args;
use crate::client::KnownKind;
use crate::names::never_reviewed;

/// Every kind lists at once, and a page takes ten times its size while it is read.
const PAGE_SIZE: u32 = 100;

pub struct Target {
    pub resource: ApiResource,
    pub api: Api<DynamicObject>,
    pub config: Config,
}

pub async fn resolve(client: &Client, args: &Args) -> Result<Vec<Target>> {
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    if !namespace
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
    {
        bail!("{namespace:?} is not the name of a namespace");
    }
    let target = |resource: ApiResource, is_cluster_scoped: bool, name: Option<&str>| {
        let api = match is_cluster_scoped || args.all_namespaces {
            true => Api::all_with(client.clone(), &resource),
            false => Api::namespaced_with(client.clone(), namespace, &resource),
        };
        let field_selector = name.map(|name| format!("metadata.name={name}"));
        let config = Config {
            label_selector: args.selector.clone(),
            field_selector,
            ..Config::default()
        };
        Target {
            resource,
            api,
            config: config.page_size(PAGE_SIZE),
        }
    };
    if args.kinds.is_empty() {
        let discovery = Discovery::new(client.clone()).run_aggregated().await;
        let discovery = discovery.context("cannot list the cluster's kinds")?;
        let watched = (discovery
            .groups()
            .flat_map(|group| group.resources_by_stability()))
        .filter(|(kind, can)| {
            can.supports_operation(verbs::WATCH) && !never_reviewed(&kind.group, &kind.kind)
        })
        .filter(|(_, can)| args.all_namespaces || can.scope == Scope::Namespaced);
        return Ok(watched
            .map(|(kind, can)| target(kind, can.scope == Scope::Cluster, None))
            .collect());
    }
    let (served, mut named) = (KnownKind::served(client).await?, BTreeMap::new());
    for typed in &args.kinds {
        let (kind, name) = typed
            .split_once('/')
            .map_or((&**typed, None), |(kind, name)| (kind, Some(name)));
        let kind = KnownKind::find(kind, &served)?.with_context(|| {
            format!("the cluster has no kind {kind:?}; `kubectl api-resources` lists them")
        })?;
        named.insert((kind.name(), name), kind);
    }
    // An object that two arguments name is still watched once.
    let distinct = named
        .iter()
        .filter(|((kind, name), _)| name.is_none() || !named.contains_key(&(kind.clone(), None)));
    Ok(distinct
        .map(|((_, name), kind)| target(kind.resource.clone(), kind.is_cluster_scoped, *name))
        .collect())
}
