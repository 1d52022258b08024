//! `towline render`

use std::path::PathBuf;

use towline_engine::Graph;
use towline_render::internal::{file_names, lost_in_plain_objects};
use towline_render::{App, Bundle, Diagnostic, Object, Role, yaml};

use crate::context::Context;
use crate::failure::Failure;
use crate::folder::{self, File};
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
    /// Write one file for each object into this folder, and remove those of an earlier run that are left over
    #[arg(long, value_name = "DIR", conflicts_with = "targets")]
    out: Option<PathBuf>,
    /// Leave out the objects that hold secret values
    #[arg(long, conflicts_with = "show_secrets")]
    skip_secrets: bool,

    /// Say where each value of this entry of the description came from
    #[arg(long, value_name = "NAME", conflicts_with_all = ["targets", "show_secrets", "ongoing", "out", "skip_secrets"])]
    explain: Option<String>,
    /// Print the objects of this stored revision, with its secrets hidden
    #[arg(long, value_name = "REV", conflicts_with_all = ["show_secrets", "out", "skip_secrets", "explain"])]
    revision: Option<u64>,
}

pub async fn cmd_render(args: RenderArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let bundle = match (args.revision, &args.explain) {
        (Some(revision), _) => {
            let header = context.header()?;
            context.warn_of_inputs("a revision has the values that it had");
            context.session(&header).await?.revision(&header, revision).await?
        }
        (_, Some(name)) => {
            let app = App::load(&context.load()?)?;
            ui.explained(&app.explain(name, &context.facts(&app).await?)?);
            return Ok(());
        }
        _ => render(App::load(&context.load()?)?, context).await?,
    };
    bundle.warnings.iter().for_each(|warning| ui.diagnostic(Level::Warning, warning));
    Graph::check(&bundle, bundle.header.namespace.as_deref().unwrap_or("default"))?;
    let (mut entries, amendments): (Vec<_>, Vec<_>) = towline_engine::select_targets(&bundle, &args.targets)?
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
    if args.out.is_some() {
        lost_in_plain_objects(&bundle, !args.ongoing).iter().for_each(|loss| ui.diagnostic(Level::Warning, loss));
        // Applied as it is, such an object would overwrite somebody else's.
        entries.retain(|entry| entry.policy.role != Role::Provide);
    }
    let objects =
        entries.iter().map(|entry| entry.creation.as_ref().filter(|_| !args.ongoing).unwrap_or(&entry.object));
    let masked = towline_engine::without_secrets(&bundle, objects.clone());
    let (secret, plain): (Vec<_>, Vec<_>) =
        objects.clone().zip(&masked).partition(|(object, masked)| object.json() != *masked);
    let names = secret.iter().map(|(object, _)| object.id().to_string()).collect::<Vec<_>>().join(", ");
    let objects: Vec<_> =
        if args.skip_secrets { plain.iter().map(|(object, _)| *object).collect() } else { objects.collect() };
    let hides = !secret.is_empty() && !args.show_secrets && !args.skip_secrets;
    if args.skip_secrets && !secret.is_empty() {
        ui.note(&format!("Left out for their secret values: {names}."));
    }
    if let Some(folder) = &args.out {
        if hides {
            return Err(Diagnostic::new(format!("nothing was written, since these hold secret values: {names}"))
                .hint("leave them out with --skip-secrets, or write them in plain text with --show-secrets")
                .into());
        }
        if args.show_secrets && bundle.has_decrypted {
            return Err(Diagnostic::new("nothing was written, since values from encrypted files never go to disk")
                .hint("leave the objects that hold them out with --skip-secrets")
                .into());
        }
        let is_secret = |object: &Object| secret.iter().any(|(secret, _)| *secret == object);
        let file = |(object, name): (&&Object, String)| File {
            name,
            content: yaml::to_string(object.json()).into(),
            is_private: is_secret(object),
        };
        let files: Vec<_> =
            objects.iter().zip(file_names(objects.iter().map(|object| object.id()))).map(file).collect();
        return folder::write(ui, folder, &format!("render {}", bundle.header.app), &files);
    }
    let mut shown: Vec<_> = objects.iter().map(|object| object.json()).collect();
    if hides {
        shown = masked.iter().collect();
        ui.note("Secret values are hidden; --show-secrets prints them.");
    }
    if ui.json() {
        ui.print_json(&shown);
    } else {
        ui.print_data(&shown.into_iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"));
    }
    Ok(())
}

/// Without a cluster where that is possible; the newest Kubernetes is then assumed.
pub async fn render(app: App, context: &Context) -> Result<Bundle, Failure> {
    if let Some(bundle) = towline_engine::render_offline(&app).await? {
        return Ok(bundle);
    }
    app.require_environment()?;
    Ok(context.session(app.header()).await?.render(&app.into()).await?)
}
