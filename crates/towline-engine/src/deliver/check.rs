//! The executor for the app's own checks.

use std::time::Duration;

use super::run::Run;
use crate::check::{Prepared, run_check};
use crate::report::Failure;

impl Run<'_> {
    pub(super) async fn run_check(&self, check: &Prepared) -> Result<(), Failure> {
        if !self.options.wait {
            self.api.events.warn("no check is run without waiting for health; the next apply that waits runs them");
            return Ok(());
        }
        let (result, failure) = run_check(&self.deployed(self.api), check, Duration::ZERO).await;
        result.replace_in(&mut self.state.lock().checks);
        failure.map_or(Ok(()), Err)
    }
}
