//! Renews the ID token of a kubeconfig's `oidc` auth provider, as kubectl does.
//!
//! kube can renew one too, but it needs a client secret, knows neither the issuer's CA nor a
//! proxy, and saves nothing. Many issuers accept a refresh token only once, so a renewal that is
//! not saved would log the user out of kubectl.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use hyper::{Request, Uri, header};
use kube::{Client, Config};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::errors::answer;
use super::kubeconfig::certificates_in;
use super::proxy;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// kube takes a token for expired 10 seconds early, and would then renew it in its own way.
const MARGIN_SECONDS: f64 = 60.0;

/// The `config` of the auth provider.
type Settings = HashMap<String, String>;

/// Renews the token if it is missing or about to expire, and saves the new tokens in whichever of
/// `files` holds the old ones. Any other way to log in is left as it is.
pub(super) async fn renew_if_due(config: &mut Config, files: &[PathBuf]) -> Result<()> {
    let provider = config.auth_info.auth_provider.as_mut();
    let Some(provider) = provider.filter(|provider| provider.name == "oidc") else {
        return Ok(());
    };
    let settings = &mut provider.config;
    let expiry = settings.get(ID_TOKEN).and_then(|token| expiry_of(token));
    let now = jiff::Timestamp::now().as_duration().as_secs_f64();
    let is_fresh = expiry.is_some_and(|expiry| expiry > now + MARGIN_SECONDS);
    if is_fresh || !settings.contains_key(REFRESH_TOKEN) {
        return Ok(());
    }
    let tokens = ask_issuer(settings).await?;
    let mut renewed = settings.clone();
    renewed.insert(ID_TOKEN.into(), tokens.id_token);
    renewed.extend(tokens.refresh_token.map(|it| (REFRESH_TOKEN.into(), it)));
    save(files, settings, &renewed)?;
    *settings = renewed;
    Ok(())
}

/// When a JWT expires, in seconds since 1970.
fn expiry_of(token: &str) -> Option<f64> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

async fn ask_issuer(settings: &Settings) -> Result<Tokens> {
    #[derive(Deserialize)]
    struct Issuer {
        token_endpoint: String,
    }

    let setting = |name: &str| {
        settings
            .get(name)
            .with_context(|| format!("{name} is missing"))
    };
    let issuer = setting("idp-issuer-url")?.trim_end_matches('/');
    let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration"));
    let issuer: Issuer = call(settings, discovery.body(Vec::new())?).await?;

    let token = form_encoded(setting(REFRESH_TOKEN)?);
    let client_id = form_encoded(setting("client-id")?);
    let mut form = format!("grant_type=refresh_token&refresh_token={token}");
    let mut request = Request::post(issuer.token_endpoint)
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    // OAuth has every issuer take a secret in this header. A public client only names itself.
    match settings.get("client-secret").filter(|it| !it.is_empty()) {
        Some(secret) => {
            let pair = BASE64_STANDARD.encode(format!("{client_id}:{}", form_encoded(secret)));
            request = request.header(header::AUTHORIZATION, format!("Basic {pair}"));
        }
        None => form += &format!("&client_id={client_id}"),
    }
    call(settings, request.body(form.into_bytes())?).await
}

async fn call<T: DeserializeOwned>(settings: &Settings, request: Request<Vec<u8>>) -> Result<T> {
    let (mut head, body) = request.into_parts();
    let mut origin = head.uri.into_parts();
    let path = origin.path_and_query.replace("/".parse()?);
    head.uri = path.context("the issuer's address is not a URL")?.into();

    let mut config = Config::new(Uri::from_parts(origin)?);
    config.proxy_url = proxy::from_environment(&config.cluster_url)?;
    let authority = if let Some(data) = settings.get("idp-certificate-authority-data") {
        Some(BASE64_STANDARD.decode(data)?)
    } else if let Some(path) = settings.get("idp-certificate-authority") {
        Some(fs::read(path).with_context(|| format!("cannot read {path}"))?)
    } else {
        None
    };
    config.root_cert = authority.as_deref().map(certificates_in).transpose()?;
    let client = Client::try_from(config)?;
    Ok(answer(client.request(Request::from_parts(head, body))).await?)
}

fn form_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect::<Vec<String>>().concat()
}

/// Swaps the tokens in the text, which keeps the user's comments and layout.
fn save(files: &[PathBuf], old: &Settings, new: &Settings) -> Result<()> {
    for file in files {
        // `KUBECONFIG` may name files that do not exist.
        let before = fs::read_to_string(file).unwrap_or_default();
        let mut after = before.clone();
        for name in [ID_TOKEN, REFRESH_TOKEN] {
            if let Some(token) = old.get(name).filter(|token| !token.is_empty()) {
                after = replace_value(&after, name, token, &new[name])?;
            }
        }
        if after != before {
            let saved = fs::write(file, after);
            saved.with_context(|| format!("cannot save it in {}", file.display()))?;
        }
    }
    Ok(())
}

/// Replaces `old` only where it is the whole value of `key`, in JSON or in any style of YAML.
fn replace_value(text: &str, key: &str, old: &str, new: &str) -> Result<String> {
    let old = regex::escape(old);
    let pattern = format!(r#"(?<key>{key}["':>| \t\r\n-]+){old}(?<end>["',}} \t\r\n]|$)"#);
    let pattern = Regex::new(&pattern)?;
    let swap = |found: &Captures<'_>| format!("{}{new}{}", &found["key"], &found["end"]);
    Ok(pattern.replace_all(text, swap).into_owned())
}
