//! The table of how each of several environments is.

use serde_json::json;
use towline_engine::{EnvironmentStatus, RevisionResult, Status};

use super::{Table, Text, Ui, ago, listed, state_style, style};

pub fn result_text(result: RevisionResult) -> Text {
    match result {
        RevisionResult::Succeeded => Text::styled(style::GOOD, "succeeded"),
        RevisionResult::Unverified => Text::styled(style::CAUTION, "unverified"),
        RevisionResult::Paused => Text::styled(style::CAUTION, "paused"),
        RevisionResult::Running => Text::styled(style::CAUTION, "running"),
        RevisionResult::Interrupted => Text::styled(style::BAD, "interrupted"),
        _ => Text::styled(style::BAD, "failed"),
    }
}

fn health(status: &Status) -> Text {
    let unsettled = status.objects.iter().find(|one| !one.health.state.is_settled());
    let has_drift = status.objects.iter().any(|one| one.drift);
    let text = match (&status.canary, unsettled) {
        (_, Some(one)) => Text::styled(style::BAD, &format!("{} {}", one.object, state_style(one.health.state).2)),
        (Some(canary), _) => Text::styled(
            style::CAUTION,
            &format!("canary at {}%", canary.shares().first().map_or(0, |share| share.percent)),
        ),
        _ if !status.healthy => Text::styled(style::BAD, "not as declared"),
        _ if has_drift => Text::styled(style::CAUTION, "healthy, drifted"),
        _ => Text::styled(style::GOOD, "healthy"),
    };
    text.with(style::CAUTION, if status.hold.is_some() { ", on hold" } else { "" })
}

impl Ui {
    pub fn overview(&self, all: &[EnvironmentStatus], (rolled_back, left): (&[String], &[String])) {
        if self.json() {
            let line =
                json!({"event": "environments", "environments": all, "rolledBack": rolled_back, "notDelivered": left});
            if !self.stream(&line) {
                self.print_json(&json!({"environments": all}));
            }
            return;
        }
        let mut table = Table::new(&["ENVIRONMENT", "REV", "WHEN", "RESULT", "HEALTH", "VERSION"]);
        for EnvironmentStatus { environment, status, error, .. } in all {
            let revision = status.as_ref().and_then(|status| status.revision.as_ref());
            let absent = || {
                if error.is_some() {
                    Text::styled(style::BAD, "cannot be read")
                } else {
                    Text::styled(style::CAUTION, "not installed")
                }
            };
            table.row([
                Text::plain(environment),
                revision.map(|one| Text::plain(&one.number.to_string())).unwrap_or_default(),
                revision.map(|one| Text::plain(&ago(one.started))).unwrap_or_default(),
                revision.map(|one| result_text(one.result)).unwrap_or_default(),
                status.as_ref().map_or_else(absent, health),
                revision
                    .and_then(|one| one.about.version.as_ref().or(one.commit.as_ref()))
                    .map(|it| Text::plain(it))
                    .unwrap_or_default(),
            ]);
        }
        self.print("");
        table.print(self);
        let versions = all.iter().filter_map(|one| one.status.as_ref()?.revision.as_ref()?.about.version.as_ref());
        if let count @ 2.. = std::collections::BTreeSet::from_iter(versions).len() {
            self.print_text(&Text::styled(style::CAUTION, &format!("They have {count} different versions.")));
        }
        for (label, names) in
            [("Rolled back", rolled_back), ("Not delivered", left)].into_iter().filter(|(_, names)| !names.is_empty())
        {
            self.print(&format!("{label}: {}.", listed(names)));
        }
    }
}
