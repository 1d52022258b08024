//! Asks a registry which digest a tag has.
//!
//! `oci-client` 0.18 cannot do this. After a redirect it sends the password to the other host's token server. It has no
//! identity tokens, takes any text for a digest, and panics on a token with a line break or without a crypto provider
//! for the whole process.

use std::collections::HashMap;
use std::sync::Arc;

use docker_credential::DockerCredential::{IdentityToken, UsernamePassword};
use reqwest::header::{ACCEPT, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde_json::Value;
use tokio::sync::Mutex;
use towline_render::Diagnostic;

use super::credentials::{self, Login};
use super::http::{Http, is_transient};
use super::reference::Reference;
use crate::cluster::is_loopback;

/// The index comes first, so that the digest holds for nodes of every architecture.
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/json";

pub(super) struct Registries {
    http: Http,
    config: credentials::Config,
    /// By host. A helper may ask the user to unlock a key chain, so it runs only once.
    logins: Mutex<HashMap<String, Arc<Login>>>,
}

impl Registries {
    pub fn new() -> Result<Self, Diagnostic> {
        let http = Http::new().map_err(|error| Diagnostic::new(format!("cannot set up HTTP: {error}")))?;
        Ok(Self { http, config: credentials::read_config()?, logins: Mutex::default() })
    }

    pub async fn digest(&self, image: &str) -> Result<String, Diagnostic> {
        let image = &Reference::parse(image)?;
        let Reference { host, repository, tag } = image;
        let address = |scheme: &str| format!("{scheme}://{}/v2/{repository}/manifests/{tag}", image.api_host());
        let ask = |method, url: &str| self.http.client.request(method, url).header(ACCEPT, MANIFESTS);
        // Docker Hub does not count a HEAD as a pull.
        let mut url = address(if is_loopback(host) { "http" } else { "https" });
        let (mut reply, mut body) = self.http.send(|| ask(Method::HEAD, &url)).await?;
        if reply.status() == StatusCode::BAD_REQUEST && is_loopback(host) {
            url = address("https");
            (reply, body) = self.http.send(|| ask(Method::HEAD, &url)).await?;
        }
        let (mut login, mut token) = (Arc::default(), None);
        let is_challenged = reply.status() == StatusCode::UNAUTHORIZED;
        if is_challenged {
            // After a redirect the challenge is another server's, and the login is not for that one.
            if Url::parse(&url).is_ok_and(|url| url.origin() == reply.url().origin()) {
                login = self.login(host).await?;
            }
            url = reply.url().to_string();
            token = self.token(image, &login, &bearer_challenge(reply.headers())).await?;
        }
        let authorized = |method| match &token {
            Some(token) => ask(method, &url).bearer_auth(token),
            None => with_password(ask(method, &url), &login),
        };
        if is_challenged {
            (reply, body) = self.http.send(|| authorized(Method::HEAD)).await?;
        }
        let stated = reply.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        if let Some(digest) = stated.filter(|stated| reply.status().is_success() && is_digest(stated)) {
            return Ok(digest.into());
        }
        if reply.status().is_success() || reply.status() == StatusCode::METHOD_NOT_ALLOWED {
            (reply, body) = self.http.send(|| authorized(Method::GET)).await?;
        }
        let is_manifest = serde_json::from_slice::<Value>(&body).is_ok_and(|body| body["schemaVersion"] == 2);
        match reply.status() {
            StatusCode::OK if is_manifest => {
                Ok(format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, &body))))
            }
            StatusCode::NOT_FOUND => {
                Err(Diagnostic::new(format!("{host} has no such tag")).hint("push the image, or correct its name"))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(denied(host, &login)),
            status => Err(Diagnostic::new(format!("{host} answers {status}, and gives no manifest"))
                .hint("try again, or leave this image out of `pinImages`")),
        }
    }

    async fn login(&self, host: &str) -> Result<Arc<Login>, Diagnostic> {
        let mut logins = self.logins.lock().await;
        if !logins.contains_key(host) {
            logins.insert(host.into(), credentials::login(&self.config, host).await?.into());
        }
        Ok(logins.get(host).cloned().unwrap_or_default())
    }

    /// `None` if the challenge names no token server.
    async fn token(
        &self,
        image: &Reference,
        login: &Login,
        challenge: &HashMap<String, String>,
    ) -> Result<Option<String>, Diagnostic> {
        let Some(realm) = challenge.get("realm") else { return Ok(None) };
        let scope = format!("repository:{}:pull", image.repository);
        let mut fields = vec![("scope", challenge.get("scope").unwrap_or(&scope).as_str())];
        fields.extend(challenge.get("service").map(|service| ("service", service.as_str())));
        let (reply, body) = if let Some(IdentityToken(token)) = &login.credential {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "towline"), ("refresh_token", token)]);
            self.http.send(|| self.http.client.post(realm).form(&fields)).await?
        } else {
            self.http.send(|| with_password(self.http.client.get(realm).query(&fields), login)).await?
        };
        if is_transient(reply.status()) {
            return Err(Diagnostic::new(format!("the token server of {} answers {}", image.host, reply.status()))
                .hint("try again"));
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = body["token"].as_str().or(body["access_token"].as_str());
        token.map(|token| Some(token.into())).ok_or_else(|| denied(&image.host, login))
    }
}

fn with_password(request: RequestBuilder, login: &Login) -> RequestBuilder {
    match &login.credential {
        Some(UsernamePassword(user, password)) => request.basic_auth(user, Some(password)),
        _ => request,
    }
}

fn denied(host: &str, login: &Login) -> Diagnostic {
    let mut denial = Diagnostic::new(format!("{host} refuses access to it"));
    denial.details.clone_from(&login.helper_error);
    denial.hint(format!("check its name, and run `docker login {host}`"))
}

fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128)) && hex::decode(hex).is_ok()
    })
}

/// The parameters of the Bearer challenge, which may be one of several, in one header or in more.
fn bearer_challenge(headers: &HeaderMap) -> HashMap<String, String> {
    let headers = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let mut challenges = headers.flat_map(|header| http_auth::ChallengeParser::new(header).map_while(Result::ok));
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let parameters = bearer.into_iter().flat_map(|challenge| challenge.params);
    parameters.map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_found_among_others() {
        let reply = http::Response::builder().header(WWW_AUTHENTICATE, r#"Basic realm="other""#).header(
            WWW_AUTHENTICATE,
            r#"Digest nonce=1, bearer Realm="https://auth.example/t",service=hub,scope="repository:a:pull,push""#,
        );
        let expected = [("realm", "https://auth.example/t"), ("service", "hub"), ("scope", "repository:a:pull,push")];
        let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(bearer_challenge(reply.headers_ref().unwrap()), expected.into());
    }
}
