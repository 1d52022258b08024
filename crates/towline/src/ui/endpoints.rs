//! Where an app can be reached, in a few lines.

use towline_render::endpoints::{Endpoint, Via};

use super::{Text, Ui, style};

const MOST: usize = 8;

impl Ui {
    /// One line for each object, those that can be reached from outside first.
    pub fn endpoints_in_brief(&self, endpoints: &[Endpoint]) {
        let of_objects = endpoints.chunk_by(|one, other| one.object == other.object);
        // Inside the cluster the name is the one to remember: it outlives the address.
        let rank = |endpoint: &&Endpoint| (endpoint.internal, endpoint.via != Via::ClusterDns, !endpoint.best);
        let mut shown: Vec<_> = of_objects.filter_map(|endpoints| endpoints.iter().min_by_key(rank)).collect();
        shown.sort_by_key(|endpoint| endpoint.internal);
        let more = if self.verbose() { 0 } else { shown.split_off(shown.len().min(MOST)).len() };
        let width = shown.iter().map(|endpoint| self.name(&endpoint.object).len()).max().unwrap_or_default();
        if !shown.is_empty() {
            self.print("\nEndpoints:");
        }
        for endpoint in shown {
            let line = Text::plain(&format!("  {:width$}  ", self.name(&endpoint.object)));
            let line = line.with(style::INFO, &endpoint.to_string());
            self.print_prose(&line.with(style::DIM, if endpoint.internal { " (internal)" } else { "" }));
        }
        if more > 0 {
            self.print_text(&Text::styled(style::DIM, &format!("  and {more} more; `towline endpoints` lists all")));
        }
    }
}
