//! Builds a kustomization with the real program, which needs no cluster for it.

use std::path::Path;

use tokio::process::Command;
use towline_render::Diagnostic;

use super::program::{self, Fault};

/// `kubectl` has a copy of kustomize built in, often an older one.
const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];

pub(crate) async fn build(folder: &Path) -> Result<String, Diagnostic> {
    let shown = folder.display();
    // An absolute path can be taken neither for a flag nor for a git URL.
    let folder = folder.canonicalize().map_err(|error| Diagnostic::new(format!("cannot read {shown}: {error}")))?;
    for (name, verb) in PROGRAMS {
        let mut command = Command::new(name);
        command.arg(verb).arg(&folder);
        match program::output(command, &[]).await {
            Ok(text) => return Ok(text),
            Err(Fault::Absent) => {}
            Err(Fault::Failed(message)) => {
                let message =
                    message.lines().filter(|line| !line.starts_with("# Warning")).collect::<Vec<_>>().join("\n");
                let mut error = Diagnostic::new(format!("the kustomization in {shown} cannot be built"));
                error.details = match may_quote_secret(&message) {
                    true => vec![format!("what `{name}` says may quote a secret, so it is not shown")],
                    false => program::details(&message),
                };
                return Err(error.hint(format!("try it with `{name} {verb} {shown}`")));
            }
        }
    }
    Err(Diagnostic::new(format!("{shown} is a kustomization, and neither `kustomize` nor `kubectl` is on PATH"))
        .hint("install one of them"))
}

/// Its errors quote a generator's literals, the text of a patch, and whole objects.
fn may_quote_secret(message: &str) -> bool {
    let message = message.to_lowercase();
    ["\n", "{", "map[", "secret", "kv pairs", "unmarshal"].iter().any(|sign| message.contains(sign))
}
