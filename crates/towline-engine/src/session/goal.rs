//! From an intent to the state that its plan must lead to.

use jiff::Timestamp;
use towline_render::{App, Bundle, Diagnostic, Facts, Header};

use super::{Session, restore};
use crate::app::AppId;
use crate::cluster::{Api, Discovery, once_discovery_agrees};
use crate::digest::Key;
use crate::plan::{self, Goal, Ground, Plan};
use crate::record::{Record, Store, Verb};
use crate::request::{Consent, Intent, PlanOptions, Source};
use crate::{Error, facts};

impl Session {
    /// Everything that does not depend on the render, in one round trip.
    pub(crate) async fn ground(&self, api: &Api, header: &Header) -> Result<Ground, Error> {
        let app = self.app_id(header)?;
        let store = Store::new(api, &app);
        let (discovery, cluster, stored) =
            futures::join!(Discovery::read(api), self.identify(api, header), store.read());
        Ok(Ground { discovery: discovery?, cluster: cluster?, stored: stored?, app })
    }

    pub(super) async fn make_plan(&self, api: &Api, intent: &Intent, options: &PlanOptions) -> Result<Plan, Error> {
        once_discovery_agrees(api, || Box::pin(self.try_plan(api, intent, options))).await
    }

    async fn try_plan(&self, api: &Api, intent: &Intent, options: &PlanOptions) -> Result<Plan, Error> {
        let header = intent.header();
        let ground = self.ground(api, header).await?;
        let has_files = !matches!(intent, Intent::Delete(_) | Intent::Expire(_) | Intent::Rollback { .. });
        check_environment(&ground.app, ground.record().ok(), header, has_files)?;
        let goal = |verb, bundle| {
            Ok::<_, Error>(Goal { verb, bundle, restores: None, takes_home: false, salt: Key::generate()? })
        };
        let mut options = options.clone();
        let goal = match intent {
            Intent::Apply(source) => goal(Verb::Apply, render(api, &ground, source).await?)?,
            Intent::Create(source) => goal(Verb::Create, render(api, &ground, source).await?)?,
            Intent::Recreate(source) => goal(Verb::Recreate, render(api, &ground, source).await?)?,
            Intent::Delete(_) => goal(Verb::Delete, nothing(ground.record()?, header))?,
            Intent::Expire(_) => {
                if ground.record()?.expires().is_none_or(|expires| expires > Timestamp::now()) {
                    return Err(Diagnostic::new(format!("app {} has not expired", ground.app)).into());
                }
                options = PlanOptions {
                    allow_data_loss: Consent::All,
                    skip_delete_commands: options.skip_delete_commands,
                    skip_hooks: options.skip_hooks,
                    ..PlanOptions::default()
                };
                Goal { takes_home: true, ..goal(Verb::Delete, nothing(ground.record()?, header))? }
            }
            Intent::Rollback { revision, .. } => {
                let store = Store::new(api, &ground.app);
                let (number, bundle) = restore::read(&store, ground.record()?, *revision, &options.targets).await?;
                Goal { restores: Some(number), ..goal(Verb::Rollback, bundle)? }
            }
            Intent::Saved { plan: saved, source } => {
                saved.check_ground(&ground)?;
                let fresh = match source {
                    _ if !saved.needs_source() => Bundle::default(),
                    Some(source) => render(api, &ground, source).await?,
                    None => {
                        return Err(Diagnostic::new("the saved plan has secrets, so its files are needed too").into());
                    }
                };
                let given = fresh.inputs.clone();
                let goal = saved.goal(&ground, fresh)?;
                for (name, input) in &goal.bundle.inputs {
                    if given.get(name).is_some_and(|given| given.value != input.value) {
                        api.events.warn(&format!("input `{name}` keeps the value that the plan was saved with"));
                    }
                }
                let plan = Box::pin(plan::build(api, ground, goal, saved.options())).await?;
                saved.check_plan(&plan)?;
                return Ok(Plan { is_saved: true, ..plan });
            }
        };
        Box::pin(plan::build(api, ground, goal, &options)).await
    }

    /// What [`Session::render`] renders with, for [`App::explain`] and [`App::variables`].
    pub async fn facts(&self, app: &App) -> Result<Facts, Error> {
        let api = self.begin();
        self.unless_cancelled(async { facts::gather(&api, &self.ground(&api, app.header()).await?, app).await }).await
    }

    /// The objects as a plan would render them: with what the cluster serves and the record remembers.
    pub async fn render(&self, source: &Source) -> Result<Bundle, Error> {
        let api = self.begin();
        self.unless_cancelled(async { render(&api, &self.ground(&api, source.header()).await?, source).await }).await
    }
}

impl Ground {
    pub fn record(&self) -> Result<&Record, Error> {
        let missing = || Error::NoSuchApp { app: self.app.name.clone(), namespace: self.app.namespace.clone() };
        self.stored.as_ref().map(|stored| &stored.record).ok_or_else(missing)
    }
}

pub(crate) async fn render(api: &Api, ground: &Ground, source: &Source) -> Result<Bundle, Error> {
    let bundle = match source {
        Source::App(app) => facts::render(api, ground, app).await?,
        Source::Bundle(bundle) => (**bundle).clone(),
    };
    if bundle.entries.is_empty() && bundle.commands.is_empty() {
        return Err(Diagnostic::new("the app has no objects")
            .hint("an empty input never prunes an app; delete it instead")
            .into());
    }
    Ok(bundle)
}

/// The app without any objects.
fn nothing(record: &Record, header: &Header) -> Bundle {
    let mut bundle = Bundle::default();
    bundle.header = header.clone();
    bundle.header.environment.clone_from(&record.declaration.environment);
    bundle.settings = record.declaration.settings.clone();
    bundle.stacks = record.declaration.stacks.clone();
    bundle
}

/// Two environments that share a namespace by mistake would prune each other's objects.
pub(crate) fn check_environment(
    app: &AppId,
    record: Option<&Record>,
    header: &Header,
    has_files: bool,
) -> Result<(), Diagnostic> {
    let Some(recorded) = record.and_then(|record| record.declaration.environment.as_ref()) else {
        return Ok(());
    };
    let this = match &header.environment {
        Some(environment) if environment != recorded => format!("`{environment}`"),
        None if has_files => "no environment".into(),
        _ => return Ok(()),
    };
    Err(Diagnostic::new(format!("app {app} was delivered as environment `{recorded}`, and this run is for {this}"))
        .hint("check the environment, the namespace and the context; to really switch, delete the app first"))
}
