//! The reference OCI registry on loopback: the program `docker-registry`, as Debian names it.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Running, Scene};

const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// It ends when dropped. The registries of one scene share their storage.
pub struct Registry {
    /// With its port.
    pub host: String,
    _process: Running,
}

impl Registry {
    /// `config` has further settings, in the registry's own format.
    pub fn start(scene: &Scene, mut config: Value) -> Self {
        config["version"] = "0.1".into();
        config["storage"]["filesystem"]["rootdirectory"] = json!(scene.home().join("registry"));
        config["http"]["addr"] = "127.0.0.1:0".into();
        scene.write("registry.json", &config.to_string());
        let mut process = scene.start(&mut scene.program("docker-registry", &["serve", "registry.json"]));
        process.wait_for_output("listening on ");
        let output = process.output();
        let host = output.split("listening on ").nth(1).and_then(|rest| rest.split(['"', ',']).next()).unwrap();
        Self { host: host.into(), _process: process }
    }

    /// Pushes an index of one image without layers, and returns the index's digest. Needs an open registry.
    pub fn push(&self, repository: &str, tag: &str, content: &str) -> String {
        let describe = |media_type: &str, body: &str| {
            let sum = hex::encode(ring::digest::digest(&ring::digest::SHA256, body.as_bytes()));
            let digest = format!("sha256:{sum}");
            (json!({"mediaType": media_type, "size": body.len(), "digest": digest}), digest)
        };
        let config = json!({"architecture": "amd64", "os": "linux", "author": content}).to_string();
        let (descriptor, digest) = describe("application/vnd.oci.image.config.v1+json", &config);
        let reply = self.send("POST", &format!("/v2/{repository}/blobs/uploads/"), "text/plain", "");
        let upload = reply.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
        self.send("PUT", &format!("{upload}&digest={digest}"), "application/octet-stream", &config);

        let image = json!({"schemaVersion": 2, "mediaType": IMAGE, "config": descriptor, "layers": []}).to_string();
        let (mut descriptor, digest) = describe(IMAGE, &image);
        self.send("PUT", &format!("/v2/{repository}/manifests/{digest}"), IMAGE, &image);

        descriptor["platform"] = json!({"architecture": "amd64", "os": "linux"});
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [descriptor]}).to_string();
        self.send("PUT", &format!("/v2/{repository}/manifests/{tag}"), INDEX, &index);
        describe(INDEX, &index).1
    }

    fn send(&self, method: &str, target: &str, media_type: &str, body: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let headers = format!("Host: {}\r\nContent-Type: {media_type}\r\nContent-Length: {}", self.host, body.len());
        write!(stream, "{method} {target} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.0 20"), "{method} {target}: {reply}");
        reply
    }
}
