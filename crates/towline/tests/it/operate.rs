//! Working with a delivered app by its own names.

mod commands;
mod delete;
mod disown;
mod endpoints;
mod jobs;
mod logs;
mod scale;
mod status;
mod targets;
mod tasks;

use crate::harness::{Run, Scene};

impl Scene {
    /// Writes `towline.yaml` for the app `test`, which later commands then find.
    fn put_description(&self, description: &str) {
        self.write("towline.yaml", &format!("app: test\n{description}\n"));
    }

    #[track_caller]
    fn apply_description(&self, description: &str) -> Run {
        self.put_description(description);
        self.towline(&["apply", "-y"])
    }

    /// The lines of a file that commands append to.
    fn journal(&self) -> Vec<String> {
        std::fs::read_to_string(self.dir().join("journal")).unwrap_or_default().lines().map(Into::into).collect()
    }
}
