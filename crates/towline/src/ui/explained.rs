//! Where each value of a description's entry came from.

use serde_json::json;
use towline_render::Explained;

use super::{Text, Ui, style};

impl Ui {
    pub fn explained(&self, values: &[Explained]) {
        if self.json() {
            return self.print_json(&json!({"values": values}));
        }
        for Explained { key, value, place, notes, .. } in values {
            let origin: Vec<_> = place.iter().map(ToString::to_string).chain(notes.iter().cloned()).collect();
            let line = Text::styled(style::BOLD, key).then(&format!(": {value}"));
            self.print_text(&line.with(style::DIM, &format!("\n    {}", origin.join("; "))));
        }
    }
}
