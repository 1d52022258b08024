//! `towline render`

use towline_render::{App, Bundle, Diagnostic, Facts, Need, Role, yaml};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Level;

/// Print the app's objects
///
/// It needs a cluster only if the description reads from one.
#[derive(clap::Args)]
pub struct RenderArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Print the values of Secrets too
    #[arg(long)]
    show_secrets: bool,
    /// Leave out seeded fields, as every apply after the first does
    #[arg(long)]
    ongoing: bool,
}

pub async fn cmd_render(args: RenderArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let bundle = render(App::load(&context.load()?)?, context).await?;
    bundle.warnings.iter().for_each(|warning| ui.diagnostic(Level::Warning, warning));
    let (entries, amendments): (Vec<_>, Vec<_>) = towline_engine::select(&bundle, &args.targets)?
        .into_iter()
        .partition(|entry| entry.policy.role != Role::Amend || !args.targets.is_empty());
    for amendment in amendments {
        let id = amendment.object.id();
        ui.diagnostic(
            Level::Warning,
            &Diagnostic::new(format!("the amendment of {id} is left out, since it is no whole object"))
                .hint(format!("print it with `towline render {id}`")),
        );
    }
    let objects =
        entries.iter().map(|entry| entry.creation.as_ref().filter(|_| !args.ongoing).unwrap_or(&entry.object));
    let mut shown = objects.clone().map(|object| object.json().clone()).collect();
    if !args.show_secrets {
        shown = towline_engine::without_secrets(&bundle, objects.clone());
        if !objects.map(|object| object.json()).eq(&shown) {
            ui.note("Secret values are hidden; --show-secrets prints them.");
        }
    }
    if ui.json() {
        ui.print_json(&shown);
    } else {
        ui.print_data(&shown.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"));
    }
    Ok(())
}

/// Without a cluster where that is possible; the newest Kubernetes is then assumed.
pub async fn render(app: App, context: &Context) -> Result<Bundle, Failure> {
    let facts = Facts::default();
    if app.needs(&facts)?.iter().all(|need| *need == Need::ServerVersion) {
        return Ok(app.render(&facts)?);
    }
    app.require_environment()?;
    Ok(context.session(app.header()).await?.render(&app.into()).await?)
}
