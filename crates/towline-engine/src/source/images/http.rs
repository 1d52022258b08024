//! Requests to registries and their token servers: with TLS unless on loopback, bounded in time and size, and retried.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode, Url};
use tower::BoxError;
use towline_render::Diagnostic;

use crate::cluster::{Route, Trust, is_loopback, root_cause};

const ATTEMPTS: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(30);
/// Registries refuse larger manifests.
const LARGEST_REPLY: usize = 4 << 20;
const NO_TLS: &str = "it does not use TLS";

pub(super) struct Http {
    /// Drops `Authorization` when a redirect leads to another server.
    pub client: Client,
    /// Follows no redirect, which would take a form's secret along.
    for_forms: Client,
    has_roots: bool,
}

impl Http {
    pub fn new() -> Result<Self, BoxError> {
        let trust = Trust::load()?;
        let client = |redirects| trust.client(redirects).timeout(TIMEOUT).build();
        let safely =
            Policy::custom(|hop| if is_safe(hop.url()) { Policy::limited(5).redirect(hop) } else { hop.error(NO_TLS) });
        Ok(Self { client: client(safely)?, for_forms: client(Policy::none())?, has_roots: trust.has_roots })
    }

    /// The reply, with its whole body.
    pub async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<(Response, Vec<u8>), Diagnostic> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = request()
                .build()
                .map_err(|_| Diagnostic::new("its registry's address or credentials are malformed"))?;
            let host = request.url().authority().to_owned();
            let result = self.send_once(request).await;
            if attempt == ATTEMPTS || result.as_ref().is_ok_and(|(reply, _)| !is_transient(reply.status())) {
                return result.map_err(|error| {
                    Diagnostic::new(format!("{host} cannot be reached: {}", root_cause(&*error)))
                        .hint("check the network, or leave this image out of `pinImages`")
                });
            }
            tokio::time::sleep(Duration::from_millis(250) * attempt).await;
        }
    }

    async fn send_once(&self, request: Request) -> Result<(Response, Vec<u8>), BoxError> {
        if !is_safe(request.url()) {
            return Err(NO_TLS.into());
        } else if request.url().scheme() == "https" && !self.has_roots {
            return Err("the system's root certificates cannot be loaded".into());
        }
        // `reqwest` would bypass a proxy whose address it cannot use.
        Route::from_env(&request.url().as_str().parse()?)?;
        let client = if request.method() == Method::POST { &self.for_forms } else { &self.client };
        let (mut reply, mut body) = (client.execute(request).await?, Vec::new());
        while let Some(chunk) = reply.chunk().await? {
            body.extend(chunk);
            if body.len() > LARGEST_REPLY {
                return Err("its reply is too large".into());
            }
        }
        Ok((reply, body))
    }
}

pub(super) fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url.authority())
}
