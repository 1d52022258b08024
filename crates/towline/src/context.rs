//! What every command starts from: the files, the cluster and the terminal that the flags name.

use std::io::Read as _;
use std::path::Path;
use std::sync::OnceLock;

use towline_engine::{CancellationToken, Checkout, Cluster, Connection, Session};
use towline_render::internal::FILE_NAMES;
use towline_render::{App, Diagnostic, Facts, Header, Load};

use crate::args::{GlobalArgs, Typed};
use crate::failure::Failure;
use crate::interrupt::Interrupt;
use crate::sandbox::ensure_sandbox;
use crate::ui::Ui;

pub struct Context {
    pub args: GlobalArgs,
    pub typed: Typed,
    pub ui: Ui,
    interrupt: OnceLock<Interrupt>,
}

impl Context {
    pub fn new(args: GlobalArgs, typed: Typed, ui: Ui) -> Self {
        Self { args, typed, ui, interrupt: OnceLock::new() }
    }

    /// Whether files are named, or a description is in this folder.
    pub fn has_files(&self) -> bool {
        !self.args.app.files.is_empty() || FILE_NAMES.iter().any(|name| Path::new(name).is_file())
    }

    pub fn load(&self) -> Result<Load, Failure> {
        if self.args.app.environments.len() > 1 {
            return Err(Diagnostic::new("this command takes one environment")
                .hint("give -e once; only plan, apply, create and recreate take several, and not with a saved plan")
                .into());
        }
        self.first_load()
    }

    /// The app of each environment, in the order given.
    pub fn apps(&self) -> Result<Vec<(Load, App)>, Failure> {
        let environments = &self.args.app.environments;
        let mut loads = vec![self.first_load()?];
        for (index, name) in environments.iter().enumerate().skip(1) {
            if environments[..index].contains(name) {
                return Err(Diagnostic::new(format!("environment `{name}` is given twice"))
                    .hint("give it once")
                    .into());
            }
            let mut load = loads[0].clone();
            load.environment = Some(name.clone());
            loads.push(load);
        }
        let with_app = |load| {
            let app = App::load(&load)?;
            app.require_environment()?;
            Ok((load, app))
        };
        loads.into_iter().map(with_app).collect()
    }

    fn first_load(&self) -> Result<Load, Failure> {
        let args = &self.args.app;
        let mut load = Load::default();
        load.paths.clone_from(&args.files);
        load.app.clone_from(&args.app);
        load.namespace.clone_from(&args.namespace);
        load.environment = args.environments.first().cloned();
        load.input_files.clone_from(&args.inputs);
        for pair in &args.set {
            // The text is not quoted back, since it may be a secret that lost its key.
            let (key, value) = pair
                .split_once('=')
                .ok_or_else(|| Diagnostic::new("a --set has no `=`").hint("write it as --set KEY=VALUE"))?;
            load.set.push((key.into(), value.into()));
        }
        with_stdin(load)
    }

    /// The app, for a command that reaches a cluster.
    pub fn app(&self) -> Result<App, Failure> {
        let app = App::load(&self.load()?)?;
        app.require_environment()?;
        Ok(app)
    }

    /// What a render of the app needs from outside. The cluster is asked only if the description reads from it.
    pub async fn facts(&self, app: &App) -> Result<Facts, Failure> {
        if let Some(facts) = towline_engine::facts_offline(app).await? {
            return Ok(facts);
        }
        app.require_environment()?;
        Ok(self.session(app.header()).await?.facts(app).await?)
    }

    /// Which app is meant, for a command that only reads its record.
    pub fn header(&self) -> Result<Header, Failure> {
        Ok(self.load()?.header()?)
    }

    /// For a command that takes its values from the record. `instead` says what it does.
    pub fn warn_of_inputs(&self, instead: &str) {
        if self.typed.inputs {
            self.ui.warn(&format!("--set and --inputs only help to find the app here: {instead}"));
        }
    }

    pub async fn session(&self, header: &Header) -> Result<Session, Failure> {
        let args = &self.args.cluster;
        let mut connection = Connection::default();
        connection.impersonate.clone_from(&args.impersonate);
        if !args.sandbox {
            connection.kubeconfig.clone_from(&args.kubeconfig);
            connection.context = args.context.clone().or_else(|| header.context.clone());
        } else if args.kubeconfig.is_some() || args.context.is_some() {
            return Err(Diagnostic::new("--sandbox cannot be combined with --kubeconfig or --context")
                .hint("leave one of them out; TOWLINE_SANDBOX and TOWLINE_CONTEXT count as these flags")
                .into());
        } else {
            connection.kubeconfig = Some(ensure_sandbox(&self.ui).await?);
        }
        let cluster = Cluster::connect(&connection).await?;
        self.ui.set_home(header.namespace.as_deref().unwrap_or(cluster.default_namespace()));
        let ui = self.ui.clone();
        let session = Session::new(cluster)
            .actor(actor())
            .cancelled_by(self.cancellation())
            .on_event(move |event| ui.event(&event));
        let session = args.steady.into_iter().fold(session, Session::steady);
        Ok(args.timeout.into_iter().fold(session, Session::timeout))
    }

    /// Cancelled by the first Ctrl-C or termination request. The second ends the process.
    pub fn cancellation(&self) -> CancellationToken {
        self.interrupt().token()
    }

    pub fn interrupt(&self) -> &Interrupt {
        self.interrupt.get_or_init(|| Interrupt::listen(self.ui.clone()))
    }

    /// The state of the repository that holds the files, if they are in one.
    pub async fn checkout(&self) -> Option<Checkout> {
        let path = self.args.app.files.first().map_or(Path::new("."), |path| path);
        let folder =
            if path.is_dir() { path } else { path.parent().filter(|parent| parent.is_dir()).unwrap_or(Path::new(".")) };
        Checkout::read(folder).await
    }
}

pub fn with_stdin(mut load: Load) -> Result<Load, Failure> {
    if load.paths.iter().any(|path| path == Path::new("-")) {
        // One byte past any limit of the reader is enough for it to refuse.
        let mut bytes = Vec::new();
        std::io::stdin()
            .take(1 << 30)
            .read_to_end(&mut bytes)
            .map_err(|error| Failure::system("read standard input", &error))?;
        load.stdin = Some(bytes);
    }
    Ok(load)
}

fn actor() -> String {
    let first =
        |names: &[&str]| names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty());
    first(&["TOWLINE_ACTOR"]).unwrap_or_else(|| {
        let user =
            first(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "USERNAME"]).unwrap_or_else(|| "someone".into());
        format!("{user}@{}", gethostname::gethostname().to_string_lossy())
    })
}
