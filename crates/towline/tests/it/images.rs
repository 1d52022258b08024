//! Image tags resolved to digests. Those on a real registry run with `cargo test -- --ignored with_registry`.

use std::sync::mpsc::{Receiver, channel};

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};

use crate::harness::{Registry, Run, Scene, WebServer};
use crate::manifests::*;

/// `ci:open-sesame`, as Docker stores it and as `htpasswd -B` does.
const LOGIN: &str = "Y2k6b3Blbi1zZXNhbWU=";
const HTPASSWD: &str = "ci:$2b$04$aTRxnKHAubAWj/sTaBekDO3shikpwwqBH2KxvorDLUsXb8rFY7.vu";

fn describe(app: &Scene, pin: &str, image: &str) {
    let web = format!("{{image: '{image}', replicas: 1, rollout: {{preStop: 0s}}}}");
    app.write("towline.yaml", &format!("app: test\npinImages: {pin}\nworkloads:\n  web: {web}"));
}

fn log_in(app: &Scene, config: &Value) {
    app.write("../home/.docker/config.json", &config.to_string());
}

/// Puts an image into the scene's storage, for a registry that is started afterwards with other settings.
fn stock(app: &Scene) -> String {
    Registry::start(app, json!({})).push("team/web", "1", "first")
}

#[track_caller]
fn is_refused(run: &Run) {
    run.exits(2).says("refuses access").says("docker login").never_says("sesame").never_says(LOGIN);
}

#[test]
fn no_registry_is_asked_unless_the_app_says_so() {
    let app = Scene::new("unpinned");
    let server = WebServer::start(|_, _| None);
    let image = format!("{}/web:1", server.address);
    drop(server);
    describe(&app, "false", &image);
    app.towline(&["plan"]).succeeds();
    describe(&app, "[127.0.0.1/other]", &image);
    app.towline(&["plan"]).exits(2).says("matches no image");
    describe(&app, "true", &image);
    app.towline(&["apply", "-y"]).exits(2).says("cannot be reached").says("towline.yaml:4:");
    assert!(app.names("Secret").is_empty());
}

const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// A server that always gives this reply, and the requests that it gets.
fn recording(status: &str, body: &str) -> (WebServer, Receiver<String>) {
    let (reply, (sender, requests)) = ((status.to_owned(), body.as_bytes().to_vec()), channel());
    let server = WebServer::replying(move |request| {
        let _ = sender.send(request.to_owned());
        reply.clone()
    });
    (server, requests)
}

/// A registry that sends its clients to `tokens`, and gives [`DIGEST`] for the token `granted`.
fn guarded_by(tokens: &WebServer) -> WebServer {
    let challenge = format!("401 Unauthorized\r\nWWW-Authenticate: Bearer realm=\"http://{}/token\"", tokens.address);
    let found = format!("200 OK\r\nDocker-Content-Digest: {DIGEST}");
    WebServer::replying(move |request| {
        (if request.contains("Bearer granted") { found.clone() } else { challenge.clone() }, Vec::new())
    })
}

fn redirecting_to(server: &WebServer) -> WebServer {
    recording(&format!("307 Temporary Redirect\r\nLocation: http://{}/moved", server.address), "").0
}

fn render_from(app: &Scene, registry: &WebServer, login: &Value) -> Run {
    describe(app, "true", &format!("{}/web:1", registry.address));
    log_in(app, &json!({"auths": {registry.address.to_string(): login}}));
    app.run(&mut app.command(&["render"]))
}

#[test]
fn a_login_does_not_follow_a_redirect_to_another_registry() {
    let app = Scene::without_namespace("redirected");
    let (tokens, requests) = recording("200 OK", r#"{"token": "granted"}"#);
    let second = guarded_by(&tokens);
    let first = redirecting_to(&second);
    for (login, secret) in
        [(json!({"auth": LOGIN, "identitytoken": ""}), LOGIN), (json!({"identitytoken": "sesame"}), "sesame")]
    {
        let run = render_from(&app, &first, &login);
        let request = requests.try_iter().collect::<String>();
        assert!(request.contains("/token") && !request.contains(secret), "{request}");
        run.succeeds().says(DIGEST);

        render_from(&app, &second, &login).succeeds().says(DIGEST);
        assert!(requests.try_iter().any(|request| request.contains(secret)));
    }
}

#[test]
fn a_login_does_not_follow_a_redirect_of_the_token_server() {
    let app = Scene::without_namespace("token-redirected");
    // The second step stays on the other server, and must not bring the header back.
    let (elsewhere, requests) = recording("307 Temporary Redirect\r\nLocation: /further", "");
    let tokens = redirecting_to(&elsewhere);
    for login in [json!({"auth": LOGIN}), json!({"identitytoken": "sesame"})] {
        render_from(&app, &guarded_by(&tokens), &login).exits(2).never_says("sesame").never_says(LOGIN);
    }
    let seen = requests.try_iter().collect::<String>();
    assert!(seen.contains("/further") && !seen.contains(LOGIN) && !seen.contains("sesame"), "{seen}");
}

#[test]
fn a_senseless_reply_is_an_error_and_a_busy_registry_is_asked_three_times() {
    let app = Scene::without_namespace("senseless");
    let render = |registry: &WebServer| render_from(&app, registry, &json!({}));
    render(&recording("200 OK\r\nDocker-Content-Digest: junk", "<html>").0).exits(2).says("gives no manifest");
    let (tokens, _) = recording("200 OK", r#"{"token": "two\nlines"}"#);
    render(&guarded_by(&tokens)).exits(2).says("malformed");
    render(&recording("302 Found\r\nLocation: /again", "").0).exits(2).says("too many redirects");
    let (busy, requests) = recording("503 Service Unavailable", "");
    render(&busy).exits(2).says("answers 503");
    assert_eq!(requests.try_iter().count(), 3);
}

#[test]
fn a_registry_on_loopback_needs_neither_the_proxy_nor_root_certificates() {
    let app = Scene::without_namespace("direct");
    let (proxy, requests) = recording("502 Bad Gateway", "");
    let (registry, _) = recording(&format!("200 OK\r\nDocker-Content-Digest: {DIGEST}"), "");
    describe(&app, "true", &format!("{}/web:1", registry.address));
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, format!("http://{}", proxy.address)));
    let no_roots = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| (name, app.dir().join("absent")));
    app.run(app.command(&["render"]).envs(proxies).envs(no_roots)).succeeds().says(DIGEST);
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn any_other_registry_is_asked_through_the_proxy() {
    let app = Scene::without_namespace("proxied");
    let (proxy, requests) = recording("502 Bad Gateway", "");
    // Loopback too, but not by a name that is exempt.
    describe(&app, "true", &format!("registry.localhost:{}/web:1", proxy.address.port()));
    let address = format!("http://ci:open-sesame@{}", proxy.address);
    app.run(app.command(&["render"]).env("HTTPS_PROXY", address))
        .exits(2)
        .says("cannot be reached")
        .never_says("sesame");
    let request = requests.try_recv().unwrap();
    assert!(request.starts_with("CONNECT registry.localhost:") && request.contains(LOGIN), "{request}");
}

#[test]
#[ignore = "needs docker-registry on PATH"]
fn with_registry_a_moved_tag_deploys_and_a_rollback_is_exact() {
    let app = Scene::new("pinned");
    let registry = Registry::start(&app, json!({}));
    let name = format!("{}/team/web", registry.host);
    let running = || image(&app.get("Deployment/web")).clone();
    describe(&app, &format!("['{name}']"), &format!("{name}:1"));
    app.towline(&["apply", "-y"]).exits(2).says("has no such tag");
    assert!(app.names("Secret").is_empty());

    let first = registry.push("team/web", "1", "first");
    app.towline(&["apply", "-y"]).succeeds();
    assert_eq!(running(), format!("{name}:1@{first}"));
    app.towline(&["plan", "--check"]).succeeds();

    let second = registry.push("team/web", "1", "second");
    app.towline(&["plan", "--out", "saved.plan"]).succeeds().says(&second);
    registry.push("team/web", "1", "not reviewed");
    app.towline(&["apply", "-y", "--plan", "saved.plan"]).succeeds();
    assert_eq!(running(), format!("{name}:1@{second}"));

    drop(registry);
    app.towline(&["rollback", "-y"]).succeeds();
    assert_eq!(running(), format!("{name}:1@{first}"));
}

#[test]
#[ignore = "needs docker-registry on PATH"]
fn with_registry_a_password_comes_from_dockers_file_or_its_helper() {
    let app = Scene::without_namespace("basic");
    let digest = stock(&app);
    let users = app.write("users", HTPASSWD);
    let registry = Registry::start(&app, json!({"auth": {"htpasswd": {"realm": "test", "path": users}}}));
    let host = registry.host.as_str();
    describe(&app, "true", &format!("{host}/team/web:1"));
    let render = || app.run(app.command(&["render", "--debug"]).env("PATH", app.dir()));
    is_refused(&render());
    log_in(&app, &json!({"auths": {host: {"auth": BASE64_STANDARD.encode("ci:closed-sesame")}}}));
    is_refused(&render());
    log_in(&app, &json!({"auths": {host: {"auth": LOGIN}}}));
    render().succeeds().says(&digest).never_says(LOGIN);

    log_in(&app, &json!({"credHelpers": {host: "vault"}}));
    render().exits(2).says("docker-credential-vault, which is not on PATH");
    let answer = r#"{"Username": "ci", "Secret": "open-sesame"}"#;
    let script = format!("#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {host}' ] && echo '{answer}'\n");
    let helper = app.write("docker-credential-vault", &script);
    std::fs::set_permissions(helper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    render().succeeds().says(&digest);

    app.write("docker-credential-vault", "#!/bin/sh\necho the session has expired\nexit 1\n");
    render().exits(2).says("docker-credential-vault: the session has expired");
    let logins = json!({"auths": {format!("http://{host}"): {"auth": "c3RhbGU6eA=="}, host: {"auth": LOGIN}}});
    app.run(app.command(&["render"]).env("DOCKER_AUTH_CONFIG", logins.to_string())).succeeds().says(&digest);
}

/// Signs for the service and the scope that were asked for, so that the registry judges the request.
fn token(key: &EcdsaKeyPair, certificate: &str, query: &str) -> Option<String> {
    let field = |name| Some(form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name)?.1.into_owned());
    let scope = field("scope")?;
    let [kind, name, action] = scope.split(':').collect::<Vec<_>>()[..] else { return None };
    let access = json!([{"type": kind, "name": name, "actions": [action]}]);
    let claims = json!({"iss": "test", "aud": field("service")?, "exp": u32::MAX, "access": access});
    let signed = [json!({"alg": "ES256", "x5c": [certificate]}), claims];
    let signed = signed.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = key.sign(&ring::rand::SystemRandom::new(), signed.as_bytes()).ok()?;
    Some(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

#[test]
#[ignore = "needs docker-registry on PATH"]
fn with_registry_a_token_is_fetched_and_the_certificate_is_checked() {
    let app = Scene::without_namespace("bearer");
    let digest = stock(&app);
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let made = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().self_signed(&pair).unwrap();
    let (pem, key) = (app.write("tls.crt", &made.pem()), app.write("tls.key", &pair.serialize_pem()));
    let (random, certificate) = (ring::rand::SystemRandom::new(), BASE64_STANDARD.encode(made.der()));
    let signer = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, pair.serialized_der(), &random);
    let signer = signer.unwrap();
    let tokens = WebServer::start(move |path, headers| {
        let token = token(&signer, &certificate, path.split_once('?')?.1).filter(|_| headers.contains(LOGIN))?;
        Some(json!({"token": token}).to_string().into())
    });
    let realm = format!("http://{}/token", tokens.address);
    let auth = json!({"token": {"realm": realm, "service": "store", "issuer": "test", "rootcertbundle": pem}});
    let registry = Registry::start(&app, json!({"auth": auth, "http": {"tls": {"certificate": pem, "key": key}}}));
    describe(&app, "true", &format!("{}/team/web:1", registry.host));
    let render = |roots: &std::path::Path| app.run(app.command(&["render"]).env("SSL_CERT_FILE", roots));
    is_refused(&render(&pem));
    log_in(&app, &json!({"auths": {format!("https://{}/v1/", registry.host): {"auth": LOGIN}}}));
    render(&pem).succeeds().says(&digest);
    let stranger = rcgen::generate_simple_self_signed(["example.com".to_owned()]).unwrap();
    render(&app.write("other.crt", &stranger.cert.pem())).exits(2).says("certificate");
}
