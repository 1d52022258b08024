//! From a seed to the steps of a history. It never looks at the cluster.

use fastrand::Rng;

use super::app::*;
use super::step::{Act, Command, Cut, Step, Trouble};

pub fn history(seed: u64) -> Vec<Step> {
    let mut generator = Generator { rng: Rng::with_seed(seed), files: State::new(), edition: 0, steps: Vec::new() };
    let runs = generator.rng.usize(4..=5);
    generator.install();
    while generator.runs() < runs {
        if generator.one_in(4) {
            let act = generator.act_between_runs();
            generator.steps.push(Step::Act(act));
        }
        let command = generator.command();
        generator.run(command);
    }
    generator.steps
}

struct Generator {
    rng: Rng,
    /// What the app's files declare by now.
    files: State,
    /// Rises with each edit of the files, so that no version comes twice.
    edition: u8,
    steps: Vec<Step>,
}

impl Generator {
    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn runs(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step, Step::Run(..))).count()
    }

    fn declared(&mut self, among: &[Target]) -> Target {
        let declared: Vec<_> = among.iter().copied().filter(|target| self.files.contains_key(target)).collect();
        self.rng.choice(declared).unwrap()
    }

    fn install(&mut self) {
        for (target, odds) in [(WEB, 1), (SETTINGS, 1), (WORKER, 6), (EXTRA, 2), (KEPT, 3), (CLAIM, 8), (MIGRATE, 4)] {
            if self.one_in(odds) {
                self.files.insert(target, Version::Good(0));
            }
        }
        // Helm costs more than all the rest of a run.
        if self.one_in(8) {
            self.files.insert(HOOK, Version::Good(0));
        }
        let command = Command::Apply { state: self.files.clone(), only: None };
        if self.one_in(3) { self.run(command) } else { self.steps.push(Step::Run(command, None)) }
    }

    fn edit_files(&mut self) {
        self.edition += 1;
        let good = Version::Good(self.edition);
        for (target, odds) in [(WORKER, 8), (EXTRA, 3), (KEPT, 4), (CLAIM, 12), (MIGRATE, 6)] {
            if self.one_in(odds) && self.files.remove(target).is_none() {
                self.files.insert(target, good);
            }
        }
        for (target, version) in self.files.clone() {
            if target != CLAIM && (target == HOOK || !version.is_good() || self.rng.u8(..3) > 0) {
                self.files.insert(target, good);
            }
        }
        if self.one_in(4) {
            let target = self.declared(&[WEB, WORKER, MIGRATE, HOOK]);
            let crashes = is_job(target) || self.rng.bool();
            self.files.insert(target, if crashes { Version::Crashing } else { Version::Unpullable }(self.edition));
        }
    }

    fn command(&mut self) -> Command {
        // A rollback has nowhere to go before there is a second version.
        match self.rng.u8(..if self.edition == 0 { 9 } else { 22 }) {
            0..6 => {
                self.edit_files();
                Command::Apply { state: self.files.clone(), only: None }
            }
            6..8 => {
                self.edit_files();
                let only = Some(self.declared(&[WEB, WORKER, EXTRA, SETTINGS]));
                Command::Apply { state: self.files.clone(), only }
            }
            8 | 9 => Command::Delete { only: self.one_in(3).then(|| self.declared(&[WEB, WORKER, EXTRA])) },
            10 | 11 => Command::Apply { state: self.files.clone(), only: None },
            12 | 13 => Command::Rollback { only: Some(self.declared(&[WEB, WORKER, EXTRA, SETTINGS])) },
            14 => Command::RollbackToFirst,
            _ => Command::Rollback { only: None },
        }
    }

    /// A run that meets trouble is mostly followed by the same command.
    fn run(&mut self, command: Command) {
        let trouble = self.rng.bool().then(|| self.trouble(&command));
        self.steps.push(Step::Run(command.clone(), trouble));
        let Some(trouble) = trouble else { return };
        if matches!(trouble, Trouble::SuspendMigration | Trouble::Act { act: Act::Pause(_), .. }) && !self.one_in(3) {
            self.steps.push(Step::Act(Act::Resume));
        }
        if !matches!(trouble, Trouble::Cut { how: Cut::LoseReply, .. }) && !self.one_in(4) {
            self.steps.push(Step::Run(command, None));
        }
    }

    fn trouble(&mut self, command: &Command) -> Trouble {
        let migrates = matches!(command, Command::Apply { state, .. }
            if state.get(MIGRATE) == Some(&Version::Good(self.edition)) && command.scope().contains(&MIGRATE));
        if migrates && self.rng.bool() {
            return Trouble::SuspendMigration;
        }
        if !matches!(command, Command::Delete { .. }) && self.rng.u8(..5) < 2 {
            return Trouble::Act { at: self.one_in(3).into(), act: self.act() };
        }
        let how = self.rng.choice([Cut::Interrupt, Cut::Interrupt, Cut::Kill, Cut::Kill, Cut::LoseReply, Cut::Refuse]);
        // Most runs have six to ten writes, and those in the middle leave the most undone.
        Trouble::Cut { at: self.rng.usize(..=5) + self.rng.usize(..=4), how: how.unwrap() }
    }

    fn act(&mut self) -> Act {
        let (workload, any) = (self.declared(&[WEB, WORKER]), self.declared(&[WEB, WORKER, SETTINGS, EXTRA, KEPT]));
        match self.rng.u8(..8) {
            0 | 1 => Act::Scale(workload, 0),
            2 => Act::Scale(workload, 2),
            3 => Act::Pause(workload),
            4 | 5 => Act::Edit(any),
            _ => Act::Delete(any),
        }
    }

    fn act_between_runs(&mut self) -> Act {
        match self.rng.u8(..8) {
            0 => Act::TakeName(EXTRA),
            1 if self.files.contains_key(MIGRATE) => Act::Delete(MIGRATE),
            _ => self.act(),
        }
    }
}
