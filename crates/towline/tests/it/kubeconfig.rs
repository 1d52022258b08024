//! Towline connects wherever kubectl does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::{Fault, Run, Scene, WebServer};
use crate::manifests::*;

fn kubeconfig(app: &Scene) -> Value {
    serde_json::from_slice(&std::fs::read(app.kubeconfig()).unwrap()).unwrap()
}

fn with_user(app: &Scene, user: Value) -> Value {
    let mut kubeconfig = kubeconfig(app);
    kubeconfig["users"][0]["user"] = user;
    kubeconfig
}

fn token(app: &Scene) -> String {
    kubeconfig(app)["users"][0]["user"]["token"].as_str().unwrap().into()
}

fn list_with(app: &Scene, kubeconfig: &Value) -> Run {
    app.write("chosen", &kubeconfig.to_string());
    app.towline(&["list", "--kubeconfig", "chosen", "--debug"])
}

#[test]
fn blanks_and_missing_files_in_a_list_of_kubeconfigs_count_for_nothing() {
    let app = Scene::new("blanks");
    app.write("first", "apiVersion: v1\nkind: Config\ncurrent-context: ''\n");
    app.write("empty", "");
    app.write("token", &format!("{}\n", token(&app)));
    let mut second = with_user(&app, json!({"token": "", "tokenFile": "token", "client-key": ""}));
    second["contexts"][0]["context"]["namespace"] = "".into();
    app.write("second", &second.to_string());
    let run = |list| app.run(app.command(&["history", "--app", "none"]).env("KUBECONFIG", list));
    run("absent:first:empty:second").says("there is no app `none` in namespace default");
    run("absent:empty").exits(2).says("no cluster to connect to: cannot read absent");
}

#[test]
fn a_local_command_finds_the_files_that_a_relative_kubeconfig_names() {
    let app = Scene::new("relative");
    app.write("ci/token", &token(&app));
    app.write("ci/config", &with_user(&app, json!({"tokenFile": "token"})).to_string());
    app.write("app/towline.yaml", "app: test\ncommands: {mark: {create: [kubectl, create, configmap, mark]}}");
    app.towline(&["apply", "-y", "-f", "app", "--kubeconfig", "ci/config"]).succeeds();
    assert_eq!(app.names("ConfigMap"), ["mark"]);
}

#[test]
fn a_plugin_runs_once_for_as_long_as_its_answer_holds_and_its_output_is_never_shown() {
    let app = Scene::new("plugin");
    let answer = |seconds| {
        let expires = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
        let status = json!({"token": token(&app), "expirationTimestamp": expires});
        app.write("answer", &json!({"kind": "ExecCredential", "status": status}).to_string());
    };
    let apply = |script: &str, workload: &Value| {
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]});
        app.write("chosen", &with_user(&app, json!({"exec": plugin})).to_string());
        app.apply_with(&yaml(&[workload]), &["--kubeconfig", "chosen", "--debug"])
    };
    answer(55);
    apply(r#"echo "$KUBERNETES_EXEC_INFO" >> runs; cat answer"#, &deployment("web", "web:1")).succeeds();
    let only_run: Value = serde_json::from_slice(&std::fs::read(app.dir().join("runs")).unwrap()).unwrap();
    assert_eq!(only_run["spec"], json!({"interactive": false}));

    answer(3);
    let slow = deployment("web", "web:2").with("spec/minReadySeconds", 5);
    apply("cat answer; mkdir once 2>/dev/null", &slow)
        .exits(1)
        .says("the credential plugin sh failed")
        .never_says(&token(&app));
}

#[test]
fn helm_gets_the_answer_of_the_plugin_and_does_not_run_it_again() {
    let app = Scene::new("lent");
    app.create(&yaml(&[&config("theirs", json!({"a": "looked-up"}))]));
    let ours = config("ours", json!({"a": "{{ (lookup `v1` `ConfigMap` .Release.Namespace `theirs`).data.a }}"}));
    app.write("demo/Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");
    app.write("demo/templates/ours.yaml", &yaml(&[&ours]));
    app.write("towline.yaml", "app: test\ncharts: {demo: {chart: demo}}\n");
    let version = "client.authentication.k8s.io/v1";
    let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token(&app)}});
    let (answer, runs) = (app.write("answer", &answer.to_string()), app.write("runs", ""));
    let arguments = json!(["-c", r#"echo run >> "$0"; cat "$1""#, runs, answer]);
    let plugin = json!({"apiVersion": version, "command": "sh", "args": arguments, "interactiveMode": "Never"});
    app.write("chosen", &with_user(&app, json!({"exec": plugin})).to_string());
    app.towline(&["apply", "-y", "--kubeconfig", "chosen"]).succeeds();
    assert_eq!(app.get("ConfigMap/ours")["data"]["a"], "looked-up");
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "run\n");
}

#[test]
fn no_credentials_are_sent_without_tls() {
    let app = Scene::without_namespace("plain");
    let (sender, requests) = channel();
    let server = WebServer::start(move |_, request| sender.send(request.to_lowercase()).ok().and(None));
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "false"});
    for user in [json!({"token": "t0ken"}), json!({"username": "me", "password": "pw"}), json!({"exec": plugin})] {
        let kubeconfig = with_user(&app, user.with("as", "deployer"));
        list_with(&app, &kubeconfig.with("clusters/0/cluster/server", format!("http://{}", server.address))).exits(1);
        let seen: String = requests.try_iter().collect();
        assert!(seen.contains("impersonate-user: deployer") && !seen.contains("authorization"), "{seen}");
    }
}

#[test]
fn the_base64_of_an_authority_may_be_wrapped() {
    let app = Scene::without_namespace("wrapped");
    let mut kubeconfig = kubeconfig(&app);
    let data = &mut kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"];
    let lines = data.as_str().unwrap().as_bytes().chunks(76).map(|line| String::from_utf8_lossy(line) + "\n");
    *data = lines.collect::<String>().into();
    list_with(&app, &kubeconfig).succeeds();
}

#[test]
fn watches_starve_neither_the_lock_nor_other_requests_on_a_server_with_few_streams() {
    let app = Scene::new("streams");
    let proxy = app.proxy(|_| Fault::Pass);
    proxy.limit_streams(4);
    let objects = [deployment("web", "web:1"), stateful_set("db", "db:1"), job("migrate", "web:1")];
    let objects = objects.map(|workload| workload.pods("start-after", "2s"));
    let flags = ["--kubeconfig", proxy.kubeconfig(), "--timeout", "50s"];
    app.apply_with(&yaml(&objects.each_ref()), &flags).succeeds();
    assert!(proxy.requests().iter().filter(|request| request.is_watch()).count() > 4);
}

#[test]
fn a_client_certificate_is_presented_whatever_its_version() {
    let app = Scene::new("certificate");
    let folder = app.kubeconfig().parent().and_then(|root| root.parent()).unwrap();
    let user = json!({"client-certificate": folder.join("server.crt"), "client-key": folder.join("server.key")});
    list_with(&app, &with_user(&app, user.clone())).exits(1).says("is forbidden: User").never_says("system:anonymous");
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "false"});
    list_with(&app, &with_user(&app, user.with("exec", plugin))).says("is forbidden: User").never_says("plugin");

    let made = rcgen::generate_simple_self_signed(Vec::new()).unwrap();
    let mut der = made.cert.der().to_vec();
    let version = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap() + 4;
    der[version] = 0;
    let pem = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    let [certificate, key] = [pem, made.signing_key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
    let user = json!({"client-certificate-data": certificate, "client-key-data": key, "token": token(&app)});
    list_with(&app, &with_user(&app, user)).succeeds();
}

#[test]
fn the_kubeconfigs_proxy_is_used_and_the_environments_is_not_for_loopback() {
    let app = Scene::new("proxies");
    let server = kubeconfig(&app)["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
    let (proxy, greetings) = start_proxy(server.parse().unwrap());
    app.run(app.command(&["list"]).env("HTTPS_PROXY", proxy.to_string()).env("NO_PROXY", "a,")).succeeds();
    assert_eq!(greetings.try_iter().count(), 0);

    let connect = format!("connect {server} ");
    let rows = [("http://user:p%40ss@", [&*connect, "basic dxnlcjpwqhnz"]), ("socks5://", ["socks"; 2])];
    for (start, expected) in rows {
        let mut kubeconfig = kubeconfig(&app);
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = format!("{start}{proxy}").into();
        app.write("chosen", &kubeconfig.to_string());
        app.run(app.command(&["list", "--kubeconfig", "chosen"]).env("NO_PROXY", "*")).succeeds();
        let greeting = greetings.try_iter().last().unwrap().to_lowercase();
        assert!(expected.iter().all(|part| greeting.contains(part)), "{greeting}");
    }
}

/// Speaks HTTP and SOCKS, leads everybody to `server`, and tells how each client has greeted it.
fn start_proxy(server: SocketAddr) -> (SocketAddr, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, greetings)) = (listener.local_addr().unwrap(), channel());
    std::thread::spawn(move || {
        for mut near in listener.incoming().map(Result::unwrap) {
            let (mut reader, mut greeting) = (BufReader::new(near.try_clone().unwrap()), String::new());
            if reader.fill_buf().unwrap().starts_with(&[5]) {
                reader.read_exact(&mut [0; 3]).and_then(|()| near.write_all(&[5, 0])).unwrap();
                reader.read_exact(&mut [0; 10]).and_then(|()| near.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])).unwrap();
                greeting.push_str("socks");
            } else {
                while reader.read_line(&mut greeting).unwrap() > "\r\n".len() {}
                near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            }
            sender.send(greeting).unwrap();
            let mut far = TcpStream::connect(server).unwrap();
            let mut back = far.try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut reader, &mut far));
            std::thread::spawn(move || std::io::copy(&mut back, &mut near));
        }
    });
    (address, greetings)
}
