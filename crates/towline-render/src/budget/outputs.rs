//! What charts and kustomizations have printed, counted as it arrives.

use std::path::Path;

use super::{Cost, limit, refusal};
use crate::{ChartOutput, Diagnostic, Place};

/// Refuses outputs that no render could afford, before the rest of them is made and held in memory.
#[derive(Default)]
pub struct Outputs(Cost);

impl Outputs {
    /// The most that a program may print.
    pub const BYTES: usize = crate::limits::FILE_BYTES;

    /// Counts the objects of the chart that is declared at `place`.
    ///
    /// # Errors
    ///
    /// If the outputs so far are past the budget of a render.
    pub fn add_chart(&mut self, output: &ChartOutput, place: Place) -> Result<(), Diagnostic> {
        // A render pays for them, and for its own copy.
        self.add(output.objects.iter().map(Cost::of).sum::<Cost>() * 2, place)
    }

    /// Counts the text that a folder builds to.
    ///
    /// # Errors
    ///
    /// If the outputs so far are past the budget of a render.
    pub fn add_kustomization(&mut self, text: &str, folder: &Path) -> Result<(), Diagnostic> {
        self.add(Cost::text(text), Place::new(folder.display().to_string(), 0, 0))
    }

    fn add(&mut self, cost: Cost, place: Place) -> Result<(), Diagnostic> {
        self.0 = self.0 + cost;
        if self.0 > limit() { Err(refusal(limit()).at(place)) } else { Ok(()) }
    }
}
