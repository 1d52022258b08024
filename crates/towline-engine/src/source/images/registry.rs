//! Asks a registry which digest a tag has.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use serde_json::Value;
use tokio::sync::Mutex;
use towline_render::Diagnostic;

use super::credentials::{self, Login};
use super::reference::Reference;
use crate::cluster::is_loopback;

/// The index comes first, so that the digest holds for nodes of every architecture.
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const ATTEMPTS: u32 = 3;
const REDIRECTS: usize = 5;

pub(super) struct Registries {
    config: credentials::Config,
    /// By host. A helper may ask the user to unlock a key chain, which once is enough for.
    logins: Mutex<HashMap<String, Option<Login>>>,
}

impl Registries {
    pub fn new() -> Result<Self, Diagnostic> {
        Ok(Self { config: credentials::read_config()?, logins: Mutex::default() })
    }

    pub async fn digest(&self, image: &Reference) -> Result<String, Diagnostic> {
        let Reference { host, repository, tag } = image;
        let address = |scheme: &str| format!("{scheme}://{}/v2/{repository}/manifests/{tag}", image.api_host());
        // Docker Hub does not count a HEAD as a pull.
        let mut url = address(if is_loopback(host) { "http" } else { "https" });
        let mut reply = fetch(Method::HEAD, &url, None).await?;
        if reply.status() == StatusCode::BAD_REQUEST && is_loopback(host) {
            url = address("https");
            reply = fetch(Method::HEAD, &url, None).await?;
        }
        let mut authorization = None;
        if reply.status() == StatusCode::UNAUTHORIZED {
            authorization = self.authorize(image, &bearer_challenge(&reply)).await?;
            reply = fetch(Method::HEAD, &url, authorization.as_deref()).await?;
        }
        let stated = header(&reply, "docker-content-digest");
        let is_digest = stated.split_once(':').is_some_and(|(algorithm, hex)| {
            matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128)) && hex::decode(hex).is_ok()
        });
        if reply.status().is_success() && is_digest {
            return Ok(stated.into());
        }
        if reply.status().is_success() || reply.status() == StatusCode::METHOD_NOT_ALLOWED {
            reply = fetch(Method::GET, &url, authorization.as_deref()).await?;
        }
        let is_manifest = serde_json::from_slice::<Value>(reply.body()).is_ok_and(|body| body["schemaVersion"] == 2);
        match reply.status() {
            StatusCode::OK if is_manifest => {
                Ok(format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, reply.body()))))
            }
            StatusCode::NOT_FOUND => {
                Err(Diagnostic::new(format!("{host} has no such tag")).hint("push the image, or correct its name"))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.denied(host).await),
            status => Err(Diagnostic::new(format!("{host} answers {status}, and gives no manifest"))
                .hint("try again, or leave this image out of `pinImages`")),
        }
    }

    /// The `Authorization` header that meets a challenge.
    async fn authorize(
        &self,
        image: &Reference,
        challenge: &HashMap<String, String>,
    ) -> Result<Option<String>, Diagnostic> {
        let mut logins = self.logins.lock().await;
        let login = match logins.get(&image.host) {
            Some(login) => login.clone(),
            None => credentials::login(&self.config, &image.host).await?,
        };
        logins.insert(image.host.clone(), login.clone());
        drop(logins);
        let basic = if let Some(Login::Basic(encoded)) = &login { Some(format!("Basic {encoded}")) } else { None };
        let Some(realm) = challenge.get("realm") else { return Ok(basic) };
        let scope = format!("repository:{}:pull", image.repository);
        let mut fields = vec![("scope", challenge.get("scope").unwrap_or(&scope).as_str())];
        fields.extend(challenge.get("service").map(|service| ("service", service.as_str())));
        let encode = |fields| form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let reply = if let Some(Login::Identity(token)) = &login {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "towline"), ("refresh_token", token)]);
            exchange(Method::POST, realm, None, &encode(fields)).await?
        } else {
            let url = format!("{realm}{}{}", if realm.contains('?') { '&' } else { '?' }, encode(fields));
            fetch(Method::GET, &url, basic.as_deref()).await?
        };
        if may_pass(&reply) {
            return Err(Diagnostic::new(format!("the token server of {} answers {}", image.host, reply.status()))
                .hint("try again"));
        }
        let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        match body["token"].as_str().or(body["access_token"].as_str()) {
            Some(token) => Ok(Some(format!("Bearer {token}"))),
            None => Err(self.denied(&image.host).await),
        }
    }

    async fn denied(&self, host: &str) -> Diagnostic {
        let mut denial = Diagnostic::new(format!("{host} refuses access to it"));
        if let Some(Some(Login::Refused(words))) = self.logins.lock().await.get(host) {
            denial.details.clone_from(words);
        }
        denial.hint(format!("check its name, and run `docker login {host}`"))
    }
}

fn may_pass(reply: &Response<Bytes>) -> bool {
    reply.status().is_server_error() || reply.status() == StatusCode::TOO_MANY_REQUESTS
}

fn header<'a>(reply: &'a Response<Bytes>, name: &str) -> &'a str {
    reply.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The parameters of the Bearer challenge, which may be one of several, in one header or in more.
fn bearer_challenge(reply: &Response<Bytes>) -> HashMap<String, String> {
    let headers = reply.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let mut challenges = headers.flat_map(|header| http_auth::ChallengeParser::new(header).map_while(Result::ok));
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let parameters = bearer.into_iter().flat_map(|challenge| challenge.params);
    parameters.map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect()
}

/// Follows redirects. Credentials go only to the server that they are for.
async fn fetch(method: Method, url: &str, mut authorization: Option<&str>) -> Result<Response<Bytes>, Diagnostic> {
    let origin = |url: &str| url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
    let mut url = url.to_owned();
    for _ in 0..REDIRECTS {
        let reply = exchange(method.clone(), &url, authorization, "").await?;
        let next = match header(&reply, LOCATION.as_str()) {
            location if location.is_empty() || !reply.status().is_redirection() => return Ok(reply),
            path if path.starts_with('/') => origin(&url) + path,
            location => location.to_owned(),
        };
        authorization = authorization.filter(|_| origin(&next) == origin(&url));
        url = next;
    }
    Err(Diagnostic::new("its registry redirects in a loop"))
}

async fn exchange(
    method: Method,
    url: &str,
    authorization: Option<&str>,
    form: &str,
) -> Result<Response<Bytes>, Diagnostic> {
    let mut attempt = 0;
    loop {
        attempt += 1;
        let mut request = Request::builder().method(&method).uri(url).header(USER_AGENT, "towline");
        request = match form {
            "" => request.header(ACCEPT, MANIFESTS).header(ACCEPT, "application/json"),
            _ => request.header(CONTENT_TYPE, "application/x-www-form-urlencoded"),
        };
        let request = authorization.into_iter().fold(request, |request, value| request.header(AUTHORIZATION, value));
        let request = request.body(Full::from(form.to_owned()));
        let request = request.map_err(|_| Diagnostic::new("its registry's address or credentials are malformed"))?;
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let result = super::http::send(request).await;

        if attempt == ATTEMPTS || result.as_ref().is_ok_and(|reply| !may_pass(reply)) {
            return result.map_err(|cause| {
                Diagnostic::new(format!("{host} cannot be reached: {cause}"))
                    .hint("check the network, or leave this image out of `pinImages`")
            });
        }
        tokio::time::sleep(Duration::from_millis(250) * attempt).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_found_among_others() {
        let reply = Response::builder().header(WWW_AUTHENTICATE, r#"Basic realm="other""#).header(
            WWW_AUTHENTICATE,
            r#"Digest nonce=1, bearer Realm="https://auth.example/t",service=hub,scope="repository:a:pull,push""#,
        );
        let expected = [("realm", "https://auth.example/t"), ("service", "hub"), ("scope", "repository:a:pull,push")];
        let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(bearer_challenge(&reply.body(Bytes::new()).unwrap()), expected.into());
    }
}
