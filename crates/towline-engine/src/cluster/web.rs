//! HTTP clients for servers other than the cluster's.

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Proxy, Url};
use rustls::{ClientConfig, RootCertStore};

use super::route::Route;

/// The system's root certificates, which take a moment to load.
pub(crate) struct Trust {
    tls: ClientConfig,
    pub has_roots: bool,
}

impl Trust {
    pub fn load() -> Result<Self, rustls::Error> {
        let mut roots = RootCertStore::empty();
        let has_roots = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs).0 > 0;
        #[allow(deprecated, reason = "the provider that rustls prefers needs a large C build")]
        let tls = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
        Ok(Self { tls, has_roots })
    }

    pub fn client(&self, redirects: Policy) -> ClientBuilder {
        let client = Client::builder().tls_backend_preconfigured(self.tls.clone()).proxy(Proxy::custom(proxy));
        client.user_agent("towline").redirect(redirects).referer(false)
    }
}

/// The proxy that Docker would use. `reqwest` exempts neither loopback, `*.example.com` nor `example.com:5000`.
fn proxy(url: &Url) -> Option<String> {
    // With the `h`, names are resolved by the proxy.
    Some(Route::from_env(&url.as_str().parse().ok()?).ok()?.proxy_url()?.replacen("socks5://", "socks5h://", 1))
}
