//! Renders the shop under a platform's own rule: every image comes from its mirror, and has a version.
//!
//! It needs no cluster and no async runtime.
//!
//!     cargo run --example transform

use std::path::Path;
use std::process::ExitCode;

use serde_json::Value;
use towline_render::{App, Diagnostic, Error, Facts, Load, Pipeline, yaml};

const MIRROR: &str = "mirror.example.com";

fn main() -> ExitCode {
    match render() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn render() -> Result<(), Error> {
    let mut load = Load::default();
    load.paths.push(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shop"));
    load.set.push(("tag".into(), std::env::args().nth(1).unwrap_or_else(|| "2.0".into())));

    let app = App::load(&load)?.with_transform(None, Pipeline::step("use the mirror", use_the_mirror));
    // A bundle holds Secrets in the clear.
    for object in app.render(&Facts::default())?.objects().filter(|object| object.kind() != "Secret") {
        print!("---\n{}", yaml::to_string(object.json()));
    }
    Ok(())
}

/// An error is reported at the place in `towline.yaml` that the object came from.
fn use_the_mirror(object: &mut Value) -> Result<(), Diagnostic> {
    let containers = object.pointer_mut("/spec/template/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten() {
        let image = container["image"].as_str().unwrap_or_default();
        if image.ends_with(":latest") {
            return Err(Diagnostic::new(format!("{image} names no version")).hint("give the tag of a release"));
        }
        container["image"] = format!("{MIRROR}/{image}").into();
    }
    Ok(())
}
