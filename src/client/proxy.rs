//! Chooses a proxy from the environment by the rules of Go, and so of kubectl.
//!
//! kube has rules of its own: it sends loopback through the proxy, lets `example.com` exempt no
//! subdomain, fails on a stray comma in `NO_PROXY`, and uses no proxy in a pod.

use std::net::IpAddr;

use anyhow::{Context, Result};
use hyper::Uri;

/// The proxy that this process's environment names for `target`, if any.
pub(super) fn from_environment(target: &Uri) -> Result<Option<Uri>> {
    choose(target, |name| std::env::var(name).ok())
}

/// Reads a proxy's address. One without a scheme is an HTTP proxy.
pub(super) fn parse(address: &str) -> Result<Uri> {
    let scheme = if address.contains("://") {
        ""
    } else {
        "http://"
    };
    Ok(format!("{scheme}{address}").parse()?)
}

fn choose(target: &Uri, environment: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        let set = |name: &str| environment(name).filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_lowercase()))
    };
    let (name, default_port) = match target.scheme_str() {
        Some("http") => ("HTTP_PROXY", 80),
        _ => ("HTTPS_PROXY", 443),
    };
    let Some(proxy) = variable(name) else {
        return Ok(None);
    };
    let target = Target {
        host: unbracketed(target.host().unwrap_or_default()).to_lowercase(),
        port: target.port_u16().unwrap_or(default_port),
    };
    let exemptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    if target.is_loopback() || exemptions.split(',').any(|it| target.matches(it.trim())) {
        return Ok(None);
    }
    // The address is not quoted, because it may hold a password.
    let proxy = parse(&proxy).with_context(|| format!("{name} is not a URL"))?;
    Ok(Some(proxy))
}

struct Target {
    host: String,
    port: u16,
}

impl Target {
    fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.address().is_some_and(|it| it.is_loopback())
    }

    /// Whether one entry of `NO_PROXY` covers it. An entry that makes no sense covers nothing.
    fn matches(&self, entry: &str) -> bool {
        if entry == "*" {
            return true;
        }
        if let Some((network, bits)) = entry.split_once('/') {
            return self.is_within(network, bits).unwrap_or(false);
        }
        // The colons of a bare IPv6 address start no port.
        let is_address = entry.parse::<IpAddr>().is_ok();
        let host = match entry.rsplit_once(':').filter(|_| !is_address) {
            Some((_, port)) if port.parse() != Ok(self.port) => return false,
            Some((host, _)) => unbracketed(host),
            None => entry,
        };
        if let Some(address) = self.address() {
            return host.parse() == Ok(address);
        }
        match host.strip_prefix("*.").or(host.strip_prefix('.')) {
            Some(domain) => self.is_under(domain),
            None => self.host == host || self.is_under(host),
        }
    }

    fn is_under(&self, domain: &str) -> bool {
        !domain.is_empty() && self.host.ends_with(&format!(".{domain}"))
    }

    fn is_within(&self, network: &str, bits: &str) -> Option<bool> {
        let shared_bits = match (self.address()?, network.parse().ok()?) {
            (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            _ => return None,
        };
        Some(shared_bits >= bits.parse().ok()?)
    }
}

fn unbracketed(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(target: &str, variables: &[(&str, &str)]) -> Option<String> {
        let environment = |name: &str| {
            let found = variables.iter().find(|(key, _)| *key == name);
            found.map(|(_, value)| value.to_string())
        };
        let proxy = choose(&target.parse().unwrap(), environment).unwrap();
        proxy.map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_takes_every_form_that_go_does() {
        let (named, v4, v6) = ("api.example.com:6443", "10.96.0.1", "[fd00::1]:6443");
        for (target, no_proxy, is_exempt) in [
            ("localhost:6443", "", true),
            ("127.0.0.2:6443", "", true),
            ("[::1]:6443", "", true),
            (named, "", false),
            (named, "other,*", true),
            (named, "example.com", true),
            (named, ".example.com", true),
            (named, "*.example.com", true),
            (named, " ,no/host, API.Example.com ,", true),
            (named, "example.com:6443", true),
            (named, "example.com:443", false),
            (named, ".api.example.com", false),
            (named, "ample.com", false),
            (v4, "10.96.0.1", true),
            (v4, "10.96.0.1:443", true),
            (v4, "10.96.0.0/12", true),
            (v4, "10.112.0.0/12,fd00::/8,10.96.0.1:80,0.1", false),
            (v6, "fd00:0::1", true),
            (v6, "[fd00::1]:6443", true),
            (v6, "fd00::/8", true),
            (v6, "fe00::/8", false),
        ] {
            let variables = [("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", no_proxy)];
            let proxy = chosen(&format!("https://{target}"), &variables);
            assert_eq!(proxy.is_none(), is_exempt, "{target} with {no_proxy:?}");
        }
    }

    #[test]
    fn the_scheme_picks_the_variable_and_upper_case_wins_unless_it_is_empty() {
        let variables = [
            ("HTTPS_PROXY", "socks5://upper:1080"),
            ("https_proxy", "lower:1"),
            ("HTTP_PROXY", ""),
            ("http_proxy", "plain:3128"),
            ("no_proxy", "exempt"),
        ];
        let chosen = |target| chosen(target, &variables);
        assert_eq!(chosen("https://api").unwrap(), "socks5://upper:1080/");
        assert_eq!(chosen("http://api").unwrap(), "http://plain:3128/");
        assert_eq!(chosen("https://exempt"), None);
    }
}
