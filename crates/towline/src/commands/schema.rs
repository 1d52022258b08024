//! `towline schema`

use crate::failure::Failure;
use crate::ui::Ui;

/// Print the JSON Schema of towline.yaml, with which an editor completes and checks it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  towline schema > towline.schema.json
  # then, as the first line of towline.yaml:
  # yaml-language-server: $schema=towline.schema.json")]
pub struct SchemaArgs {}

pub fn cmd_schema(ui: &Ui) -> Result<(), Failure> {
    ui.print_data(&format!("{:#}\n", towline_render::schema()));
    Ok(())
}
