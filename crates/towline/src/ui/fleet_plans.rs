//! The plans of several environments, with what they have in common said once.

use towline_engine::{Environments, Plan};

use super::effects::{has_effects, wrapped};
use super::{Detail, Level, Table, Text, Ui, counted, inputs, planned_canary, style, totals};

const MOST_NAMED: usize = 12;

pub fn listed(names: &[impl AsRef<str>]) -> String {
    let first = Vec::from_iter(names.iter().take(MOST_NAMED).map(AsRef::as_ref)).join(", ");
    match names.len().saturating_sub(MOST_NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Equal keys are joined, in the order in which they first come.
fn grouped<K: PartialEq, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

fn name(plan: &Plan) -> &str {
    plan.summary().environment.as_deref().unwrap_or_default()
}

impl Ui {
    pub fn plans(&self, environments: &Environments, detail: Detail) {
        let plans = Vec::from_iter(environments.plans());
        for (name, error) in environments.unplanned() {
            self.stream(&serde_json::json!({"event": "unplanned", "environment": name, "error": error.to_string()}));
        }
        if self.json() {
            return plans.iter().for_each(|plan| self.plan(plan, detail));
        }
        let title = |names: &[&str]| match names.len() {
            all if all == plans.len() && all > 2 => format!("In all {all} environments"),
            _ => wrapped(&format!("In {}", names.join(", ")), 0, 2),
        };
        let at_home_in = |first: &str| {
            plans
                .iter()
                .filter(|plan| name(plan) == first)
                .for_each(|plan| self.set_home(&plan.summary().app.namespace))
        };

        let app = plans.first().map_or("", |plan| &plan.summary().app.name);
        let count = counted(plans.len() + environments.unplanned().count(), "environment");
        let mut text = Text::plain("App ").with(style::BOLD, app).then(&format!(" in {count}"));
        let lines = plans.iter().flat_map(|plan| {
            Vec::from_iter(inputs(plan.summary()).lines().into_iter().skip(1).map(|line| (line, name(plan))))
        });
        for (line, names) in grouped(lines) {
            text.push(style::PLAIN, "\n");
            text.append(&line);
            text.push(
                style::DIM,
                &if names.len() < plans.len() { format!(" in {}", listed(&names)) } else { String::new() },
            );
        }
        for (names, changes) in grouped(environments.changes().into_iter().map(|one| (one.environments, one.change))) {
            at_home_in(names[0]);
            let block = self.changes(changes, detail);
            if block.width() > 0 {
                text = text.then("\n\n").with(style::BOLD, &title(&names));
                text.append(&block);
            }
        }
        let consequences = plans.iter().map(|plan| {
            self.set_home(&plan.summary().app.namespace);
            let mut text = if has_effects(plan.summary()) { self.effects(plan.summary()) } else { Text::default() };
            text.append(&planned_canary(plan.summary()));
            (text, name(plan))
        });
        for (block, names) in grouped(consequences).into_iter().filter(|(block, _)| block.width() > 0) {
            text = text.then("\n\n").with(style::BOLD, &title(&names).replacen("In", "Effects in", 1));
            text.append(&block);
        }
        self.print_text(&text.then("\n"));
        self.print_waves(environments);
        let warnings =
            plans.iter().flat_map(|plan| plan.summary().warnings.iter().map(|warning| (warning, name(plan))));
        for (warning, names) in grouped(warnings) {
            let mut warning = warning.clone();
            warning.message.insert_str(0, &format!("{}: ", listed(&names)));
            self.diagnostic(Level::Warning, &warning);
        }
    }

    fn print_waves(&self, environments: &Environments) {
        let mut table = Table::new(&["WAVE", "ENVIRONMENT", "CONTEXT", "NAMESPACE", "PLAN"]);
        for (number, wave) in (1..).zip(environments.waves()) {
            let number = if environments.waves().len() > 1 { format!("{number}") } else { String::new() };
            for environment in &wave.environments {
                let summary = environments.plans().find(|plan| name(plan) == environment).map(Plan::summary);
                let [context, home] =
                    [summary.and_then(|one| one.cluster.context.as_ref()), summary.map(|one| &one.app.namespace)];
                let plan = match summary {
                    None => Text::styled(style::BAD, "It cannot be planned."),
                    Some(one) if one.hold.is_some() && one.restores.is_none() => {
                        Text::styled(style::CAUTION, "It is on hold.")
                    }
                    Some(one) => {
                        let back = one.restores.map(|revision| format!("Back to {revision}: ")).unwrap_or_default();
                        Text::plain(&(back + totals(one).trim_start_matches("Plan: ")))
                    }
                };
                let cells = [Some(&number), Some(environment), context, home]
                    .map(|cell| Text::plain(cell.map_or("", |cell| cell)));
                table.row(cells.into_iter().chain([plan]));
            }
        }
        table.print(self);
    }
}
