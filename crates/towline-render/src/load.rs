//! Which files make up an app, and the choices made on the command line.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Error, Header, names};

/// What to load. Start from `Load::default()`, which reads `./towline.yaml`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Load {
    /// A description or its folder, and files or folders of plain manifests. `-` stands for `stdin`.
    pub paths: Vec<PathBuf>,
    #[serde(skip)]
    pub stdin: Option<Vec<u8>>,
    /// Overrides the description's `app`.
    pub app: Option<String>,
    /// Overrides the description's `namespace`.
    pub namespace: Option<String>,
    pub environment: Option<String>,
    /// Inputs by name. They beat `input_files`, and the last of a name wins.
    pub set: Vec<(String, String)>,
    pub input_files: Vec<PathBuf>,
}

impl Load {
    /// Which app is meant, for commands that only read its record.
    pub fn header(&self) -> Result<Header, Error> {
        let app = self
            .app
            .clone()
            .ok_or_else(|| Diagnostic::new("these manifests belong to no app").hint("name it with `--app NAME`"))?;
        names::label("app name", &app)?;
        self.namespace.iter().try_for_each(|namespace| names::label("namespace", namespace))?;
        Ok(Header {
            app,
            namespace: self.namespace.clone(),
            environment: self.environment.clone(),
            ..Header::default()
        })
    }
}
