//! `towline export`

use std::path::PathBuf;

use crate::context::Context;
use crate::failure::Failure;
use crate::folder::{self, File};
use crate::ui::Level;

/// Write the app in another tool's form
#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(subcommand)]
    form: Form,
}

#[derive(clap::Subcommand)]
enum Form {
    /// Write the app as a Helm chart
    ///
    /// Inputs become values and charts become dependencies. What a chart cannot express is reported with its place.
    /// Secret inputs and decrypted values are never written.
    #[command(after_help = "\
Examples:
  towline export helm chart/
  towline export helm chart/ -e production --set tag=1.4.2 --chart-version 1.4.2")]
    Helm {
        /// The chart's folder; files of an earlier export are replaced, and others are left alone
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The version in Chart.yaml
        #[arg(long, value_name = "VERSION", default_value = "0.1.0")]
        chart_version: String,
    },
}

pub async fn cmd_export(args: ExportArgs, context: &Context) -> Result<(), Failure> {
    let (Form::Helm { folder, chart_version }, ui) = (args.form, &context.ui);
    let chart = towline_engine::export_helm(&context.load()?, &chart_version).await?;
    chart.warnings.iter().for_each(|warning| ui.diagnostic(Level::Warning, warning));
    let files: Vec<_> =
        chart.files.into_iter().map(|(name, content)| File { name, content, is_private: false }).collect();
    folder::write(ui, &folder, &format!("export helm {}", chart.name), &files)?;
    let namespace = chart.namespace.map(|name| format!(" -n {name} --create-namespace")).unwrap_or_default();
    ui.note(&format!(
        "Install it with `helm upgrade --install {} {}{namespace} --wait`.",
        chart.name,
        folder.display()
    ));
    Ok(())
}
