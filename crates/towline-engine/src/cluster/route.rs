//! The route to a server: direct, or through the proxy that Go's programs, and so kubectl and Docker, would choose.

use std::net::IpAddr;
use std::time::Duration;

use http::Uri;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt as _};

const CONNECT: Duration = Duration::from_secs(10);

/// Opens a stream to the server, before the TLS handshake with it.
pub(super) type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

#[derive(Clone, Default)]
pub(crate) struct Route {
    /// The parsed proxy, and its URL as it was given.
    proxy: Option<(Intercept, String)>,
}

impl Route {
    /// Through this proxy, whatever the environment says. `setting` names where it was given.
    pub fn through(url: &str, setting: &str, server: &Uri) -> Result<Self, String> {
        let proxy = Matcher::builder().all(url).build_lossy().intercept(server);
        match proxy.filter(|proxy| !proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks4"))) {
            // The value is not quoted, since it may hold a password.
            None => Err(format!("{setting} is no address of an http, https or socks5 proxy")),
            Some(proxy) => Ok(Self { proxy: Some((proxy, url.into())) }),
        }
    }

    pub fn from_env(server: &Uri) -> Result<Self, String> {
        Self::choose(server, |name| std::env::var(name).ok())
    }

    /// The proxy's address with its login, for a client that connects by itself.
    pub fn proxy_url(self) -> Option<String> {
        self.proxy.map(|(_, url)| url)
    }

    fn choose(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let either =
            |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|set| !set.is_empty());
        let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        match either(name) {
            Some(proxy) if !is_exempt(server, &either("NO_PROXY").unwrap_or_default()) => {
                Self::through(&proxy, name, server)
            }
            _ => Ok(Self::default()),
        }
    }

    /// `tls` is for the connection to an HTTPS proxy.
    pub(super) fn connector(&self, tls: &ClientConfig) -> Connector {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT));
        let Some((proxy, _)) = &self.proxy else {
            return Connector::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
        };
        if matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
            let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy.wrap_connector(tcp));
            let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
            return Connector::new(tunnel.map_err(BoxError::from));
        }
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        Connector::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
    }
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let with_port = format!(":{port}");
    // The matcher knows neither `*.example.com` nor `example.com:6443`.
    let entries = no_proxy.split(',').map(|entry| {
        let entry = entry.trim().strip_suffix(&with_port).unwrap_or(entry.trim());
        entry.strip_prefix("*.").unwrap_or(entry)
    });
    let entries: Vec<_> = entries.filter(|entry| !entry.is_empty()).collect();
    server.authority().is_some_and(|authority| is_loopback(authority.as_str()))
        || entries.contains(&"*")
        || Matcher::builder().all("http://proxy").no(entries.join(",")).build_lossy().intercept(server).is_none()
}

/// Whether `host[:port]` is this machine, which is the only one that is ever spoken to without TLS.
pub(crate) fn is_loopback(authority: &str) -> bool {
    authority.parse::<http::uri::Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        Route::choose(&server.parse().unwrap(), variable)
            .map(|route| route.proxy.map(|(proxy, _)| proxy.uri().to_string()))
    }

    #[test]
    fn the_proxy_is_the_one_that_kubectl_would_use() {
        let rows = [
            ("https://api.example.com:6443", "", true),
            ("https://127.0.0.1:6443", "", false),
            ("https://localhost", "", false),
            ("https://api.example.com:6443", "example.com", false),
            ("https://api.example.com:6443", "a, *.example.com,", false),
            ("https://api.example.com:6443", "api.example.com:6443", false),
            ("https://api.example.com:6443", "api.example.com:443,ample.com,", true),
            ("https://192.0.2.7:6443", "192.0.2.0/24", false),
            ("https://192.0.2.7:6443", "*", false),
            ("http://api.example.com", "", false),
        ];
        for (server, no_proxy, is_proxied) in rows {
            let chosen = proxy(server, &[("https_proxy", "proxy.example:3128"), ("NO_PROXY", no_proxy)]);
            assert_eq!(chosen, Ok(is_proxied.then(|| "http://proxy.example:3128/".into())), "{server} with {no_proxy}");
        }
        assert_eq!(proxy("https://example.com", &[("ALL_PROXY", "socks5://proxy.example")]), Ok(None));
        let refusal = proxy("https://example.com", &[("HTTPS_PROXY", "ftp://user:password@proxy.example")]);
        assert_eq!(refusal, Err("HTTPS_PROXY is no address of an http, https or socks5 proxy".into()));
    }

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(["localhost", "127.0.0.1:5000", "[::1]:5000"].into_iter().all(is_loopback));
        assert!(!["localhost.example.com", "127.0.0.1.example.com:80", "10.0.0.1"].into_iter().any(is_loopback));
    }
}
