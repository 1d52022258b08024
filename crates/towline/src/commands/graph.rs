//! `towline graph`

use towline_engine::{Dependency, Graph, Wait};
use towline_render::App;

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Level, Text};

/// Print what waits for what, as Mermaid or DOT
///
/// An arrow leads from a prerequisite to what waits for it: until it is written, or until it is healthy where the
/// arrow says so. It needs a cluster only if the description reads from one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline graph -e production
  towline graph --format dot | dot -Tsvg > order.svg")]
pub struct GraphArgs {
    /// The language of the drawing
    #[arg(long = "format", value_name = "LANGUAGE", default_value = "mermaid")]
    language: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Mermaid,
    Dot,
}

pub async fn cmd_graph(args: GraphArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let bundle = super::render::render(App::load(&context.load()?)?, context).await?;
    bundle.warnings.iter().for_each(|warning| ui.diagnostic(Level::Warning, warning));
    let home = bundle.header.namespace.as_deref().unwrap_or("default");
    let graph = Graph::of(&bundle, home)?;
    ui.set_home(home);
    let labels: Vec<_> = graph.nodes.iter().map(|id| Text::plain(&ui.name(id)).to_string()).collect();
    match args.language {
        _ if ui.json() => ui.print_json(&graph),
        Language::Mermaid => ui.print_data(&mermaid(&labels, &graph.edges)),
        Language::Dot => ui.print_data(&dot(&labels, &graph.edges)),
    }
    Ok(())
}

fn mermaid(labels: &[String], edges: &[Dependency]) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || "/-. ".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    let nodes = labels.iter().enumerate();
    let nodes =
        nodes.map(|(index, label)| format!("  n{index}[\"{}\"]\n", label.chars().map(escape).collect::<String>()));
    let edges = edges.iter().map(|Dependency { from, to, until, .. }| {
        format!("  n{from} {} n{to}\n", if *until == Wait::Written { "-->" } else { "==>|healthy|" })
    });
    format!("flowchart LR\n{}", nodes.chain(edges).collect::<String>())
}

fn dot(labels: &[String], edges: &[Dependency]) -> String {
    let escape = |label: &str| label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let nodes = labels.iter().enumerate().map(|(index, label)| format!("  n{index} [label=\"{}\"];\n", escape(label)));
    let edges = edges.iter().map(|Dependency { from, to, until, .. }| {
        format!("  n{from} -> n{to}{};\n", if *until == Wait::Written { "" } else { " [label=healthy, style=bold]" })
    });
    format!("digraph app {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n", nodes.chain(edges).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_label() {
        let labels = [r#"Role/a"]<b>\"#.to_owned()];
        assert_eq!(mermaid(&labels, &[]), "flowchart LR\n  n0[\"Role/a#34;#93;#60;b#62;#92;\"]\n");
        assert!(dot(&labels, &[]).contains(r#"n0 [label="Role/a\"]<b>\\"];"#));
    }
}
