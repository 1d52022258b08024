//! What every command starts from: the files, the cluster and the terminal that the flags name.

use std::io::Read as _;
use std::path::Path;
use std::sync::OnceLock;

use towline_engine::{CancellationToken, Checkout, Cluster, Connection, Members, Session};
use towline_render::internal::FILE_NAMES;
use towline_render::{App, Diagnostic, Facts, Header, Load, Wave};

use crate::args::{GlobalArgs, Typed};
use crate::author::{actor, link};
use crate::failure::Failure;
use crate::interrupt::Interrupt;
use crate::sandbox::ensure_sandbox;
use crate::ui::Ui;

pub struct Context {
    pub args: GlobalArgs,
    pub typed: Typed,
    pub ui: Ui,
    interrupt: OnceLock<Interrupt>,
    load: OnceLock<Load>,
}

impl Context {
    pub fn new(args: GlobalArgs, typed: Typed, ui: Ui) -> Self {
        Self { args, typed, ui, interrupt: OnceLock::new(), load: OnceLock::new() }
    }

    /// Whether files are named, or a description is in this folder.
    pub fn has_files(&self) -> bool {
        !self.args.app.files.is_empty() || FILE_NAMES.iter().any(|name| Path::new(name).is_file())
    }

    pub fn load(&self) -> Result<Load, Failure> {
        if self.args.app.environments.len() > 1 {
            return Err(Diagnostic::new("this command takes one environment").hint("give -e once").into());
        }
        self.load_of(self.args.app.environments.first())
    }

    /// Standard input can be read only once.
    pub fn load_of(&self, environment: Option<&String>) -> Result<Load, Failure> {
        let mut load = match self.load.get() {
            Some(load) => load.clone(),
            None => self.first_load().inspect(|load| _ = self.load.set(load.clone()))?,
        };
        load.environment = environment.cloned();
        Ok(load)
    }

    /// The waves that `-e` names. `None` for one environment, or none.
    pub fn waves(&self) -> Result<Option<Vec<Wave>>, Failure> {
        self.waves_of(&self.args.app.environments)
    }

    pub fn waves_of(&self, names: &[String]) -> Result<Option<Vec<Wave>>, Failure> {
        let waves = if names.is_empty() { Vec::new() } else { self.load_of(None)?.waves(names)? };
        Ok((waves.len() > 1 || waves.iter().any(|wave| wave.fleet.is_some())).then_some(waves))
    }

    /// The app of each environment, in the order of the waves.
    pub fn apps(&self, waves: &[Wave]) -> Result<Vec<App>, Failure> {
        let names = waves.iter().flat_map(|wave| &wave.environments);
        names
            .map(|name| App::load(&self.load_of(Some(name))?).map_err(|error| Failure::from(error).about(name)))
            .collect()
    }

    /// For a command that only reads their records.
    pub async fn members(&self, waves: &[Wave]) -> Result<Members, Failure> {
        let names = waves.iter().flat_map(|wave| &wave.environments);
        let headers = names.map(|name| Ok(self.load_of(Some(name))?.header()?)).collect::<Result<Vec<_>, Failure>>()?;
        let sessions = self.sessions(&Vec::from_iter(&headers)).await?;
        self.ui.begin_fleet(&headers);
        Ok(Members::new(sessions.into_iter().zip(headers).collect()))
    }

    fn first_load(&self) -> Result<Load, Failure> {
        let args = &self.args.app;
        let mut load = Load::default();
        load.paths.clone_from(&args.files);
        load.app.clone_from(&args.app);
        load.namespace.clone_from(&args.namespace);
        load.input_files.clone_from(&args.inputs);
        for pair in &args.set {
            // The text is not quoted back, since it may be a secret that lost its key.
            let (key, value) = pair
                .split_once('=')
                .ok_or_else(|| Diagnostic::new("a --set has no `=`").hint("write it as --set KEY=VALUE"))?;
            load.set.push((key.into(), value.into()));
        }
        for pair in &args.images {
            let problem = || Diagnostic::new("an --image has no `=`").hint("write it like --image example.com/web=1.2");
            load.images.push(pair.split_once('=').map(|(name, new)| (name.into(), new.into())).ok_or_else(problem)?);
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
            self.ui.warn(&format!(
                "--set and --inputs only help to find the app here, and --image does nothing: {instead}"
            ));
        }
    }

    pub async fn session(&self, header: &Header) -> Result<Session, Failure> {
        let cluster = Cluster::connect(&self.connections(&[header]).await?[0]).await?;
        self.ui.set_home(header.namespace.as_deref().unwrap_or(cluster.default_namespace()));
        Ok(self.session_on(cluster))
    }

    pub async fn sessions(&self, headers: &[&Header]) -> Result<Vec<Session>, Failure> {
        let clusters = Cluster::connect_each(&self.connections(headers).await?).await?;
        Ok(clusters.into_iter().map(|cluster| self.session_on(cluster)).collect())
    }

    async fn connections(&self, headers: &[&Header]) -> Result<Vec<Connection>, Failure> {
        let args = &self.args.cluster;
        if args.sandbox && (args.kubeconfig.is_some() || args.context.is_some()) {
            return Err(Diagnostic::new("--sandbox cannot be combined with --kubeconfig or --context")
                .hint("leave one of them out; TOWLINE_SANDBOX and TOWLINE_CONTEXT count as these flags")
                .into());
        }
        let kubeconfig = if args.sandbox { Some(ensure_sandbox(&self.ui).await?) } else { args.kubeconfig.clone() };
        let connection = |header: &&Header| {
            let mut connection = Connection::default();
            (connection.kubeconfig, connection.impersonate) = (kubeconfig.clone(), args.impersonate.clone());
            connection.context = args.context.clone().or_else(|| header.context.clone()).filter(|_| !args.sandbox);
            connection
        };
        Ok(headers.iter().map(connection).collect())
    }

    fn session_on(&self, cluster: Cluster) -> Session {
        let (args, ui) = (&self.args.cluster, self.ui.clone());
        let session = Session::new(cluster)
            .actor(actor())
            .cancelled_by(self.cancellation())
            .on_event(move |event| ui.event(&event));
        let session =
            self.args.app.message.iter().fold(link().into_iter().fold(session, Session::link), Session::message);
        args.timeout.into_iter().fold(args.steady.into_iter().fold(session, Session::steady), Session::timeout)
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
