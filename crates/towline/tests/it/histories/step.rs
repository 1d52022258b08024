//! What a history is made of.

use super::app::{ALL, MIGRATE, SETTINGS, State, Target, WEB};

#[derive(Clone, Debug)]
pub enum Step {
    Run(Command, Option<Trouble>),
    /// The other actor, between two runs.
    Act(Act),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Command {
    Apply { state: State, only: Option<Target> },
    Rollback { only: Option<Target> },
    RollbackToFirst,
    Delete { only: Option<Target> },
}

impl Command {
    pub fn arguments(&self) -> Vec<&'static str> {
        let words = match *self {
            Self::Apply { only, .. } => [Some("apply"), only, None],
            Self::Rollback { only } => [Some("rollback"), only.and(Some("--only")), only],
            Self::RollbackToFirst => [Some("rollback"), Some("1"), None],
            Self::Delete { only } => [Some("delete"), only, None],
        };
        words.into_iter().flatten().chain(["--yes", "--app", "test"]).collect()
    }

    /// The objects that it answers for. It must leave the others alone.
    pub fn scope(&self) -> Vec<Target> {
        match self {
            Self::Apply { state, only: Some(WEB) } => {
                [WEB, SETTINGS, MIGRATE].into_iter().filter(|target| state.contains_key(target)).collect()
            }
            _ => self.only().map_or(ALL.into(), |target| vec![target]),
        }
    }

    pub fn only(&self) -> Option<Target> {
        match *self {
            Self::Apply { only, .. } | Self::Rollback { only } | Self::Delete { only } => only,
            Self::RollbackToFirst => None,
        }
    }

    pub fn is_rollback(&self) -> bool {
        matches!(self, Self::Rollback { .. } | Self::RollbackToFirst)
    }
}

/// What befalls a run at one of its writes. A run with fewer writes is spared.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    /// `at` counts from 0, over the writes of the lock, the record and the objects.
    Cut { at: usize, how: Cut },
    /// `at` counts only the writes that create or change an object, since the verdict must come after those.
    Act { at: usize, act: Act },
    /// The other actor suspends the migration as soon as the run has created it.
    SuspendMigration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    Interrupt,
    Kill,
    /// The write lands, and its reply is lost.
    LoseReply,
    /// This write and all later ones are forbidden.
    Refuse,
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Scale(Target, u32),
    Pause(Target),
    Edit(Target),
    Delete(Target),
    /// Puts a ConfigMap of its own in the place of the app's.
    TakeName(Target),
    /// Ends every pause and suspension.
    Resume,
}

impl Act {
    pub fn target(self) -> Option<Target> {
        match self {
            Self::Scale(target, _) | Self::Pause(target) | Self::Edit(target) => Some(target),
            Self::Delete(target) | Self::TakeName(target) => Some(target),
            Self::Resume => None,
        }
    }
}
