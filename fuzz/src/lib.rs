//! What the targets share.

use towline_render::{App, Bundle, Facts, Load};

/// Loads and renders this as standard input.
pub fn render(input: &[u8]) -> Option<(App, Bundle)> {
    let mut load = Load::default();
    (load.paths, load.stdin, load.app) = (vec!["-".into()], Some(input.into()), Some("fuzz".into()));
    let app = App::load(&load).ok()?;
    let bundle = app.render(&Facts::default()).ok()?;
    Some((app, bundle))
}
