//! What a caller is told while it waits.

/// A step that takes long enough to tell the user about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Another process is installing the same programs, or starting or stopping the same sandbox.
    WaitingForAnother,
    #[non_exhaustive]
    Installing {
        package: String,
        installer: String,
    },
    #[non_exhaustive]
    Downloading {
        url: String,
    },
    /// Clearing what a sandbox that died has left.
    Recovering,
    Starting,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::WaitingForAnother => f.write_str("Waiting for another process that is preparing the sandbox"),
            Self::Installing { package, installer } => {
                write!(f, "Installing {package} from conda-forge with {installer} (first time only)")
            }
            Self::Downloading { url } => write!(f, "Downloading {url} (first time only)"),
            Self::Recovering => f.write_str("Clearing away a sandbox that is no longer running"),
            Self::Starting => f.write_str("Starting the sandbox"),
        }
    }
}
