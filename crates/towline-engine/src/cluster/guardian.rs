//! Cleans up after this process when it ends with no chance to do so itself, as after `kill -9`.

use std::io::{self, Write as _};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const SHELL: &str = "/bin/sh";
const SCRIPT: &str = include_str!("guardian.sh");

/// A shell that waits on a pipe which only this process holds. When the system closes that pipe, the shell kills the
/// watched program and removes the folder. Dropping the guardian dismisses it, and it does neither.
///
/// Where there is no shell, all of this does nothing.
pub(crate) struct Guardian(Option<Child>);

impl Guardian {
    pub(super) fn of(folder: &Path) -> Self {
        let shell = cfg!(unix).then(|| start(folder));
        Self(shell.and_then(|shell| shell.inspect_err(|error| tracing::debug!("cannot run {SHELL}: {error}")).ok()))
    }

    /// Give `None` as soon as the program has been waited for, since its id may then become another's.
    pub fn watch(&mut self, program: Option<u32>) {
        self.tell(&program.map(|id| id.to_string()).unwrap_or_default());
    }

    /// Has it do its work now, and waits for that.
    pub fn clean_up(&mut self) {
        // Closing the pipe would not do if a fork of this process held it too.
        self.tell("now");
        if let Some(mut shell) = self.0.take() {
            let _ = shell.wait();
        }
    }

    fn tell(&mut self, line: &str) {
        if let Some(pipe) = self.0.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            let _ = pipe.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            let _ = shell.kill();
            let _ = shell.wait();
        }
    }
}

fn start(folder: &Path) -> io::Result<Child> {
    let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
    path.extend(std::env::var_os("PATH"));
    let mut command = Command::new(SHELL);
    command.args(["-c", SCRIPT, "towline-guardian"]).arg(std::path::absolute(folder)?);
    command.env_clear().env("PATH", path).current_dir("/");
    // A terminal's signals, and CI's, go to our whole group.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::io::Read as _;
    use std::os::unix::process::CommandExt as _;
    use std::time::{Duration, Instant};

    use super::*;

    /// Returns once the script has printed a byte. Its output closes when it and all that it started have ended.
    fn program(script: &str, has_group: bool) -> Child {
        let mut command = Command::new(SHELL);
        if has_group {
            command.process_group(0);
        }
        let mut child = command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        child
    }

    /// What the guardian sees of our death.
    fn close_pipe(mut guardian: Guardian) {
        guardian.0.take().unwrap().wait().unwrap();
    }

    #[test]
    fn a_program_ends_with_all_that_it_started() {
        // A grandchild of a program in our own group, and a process of the program's group whose parent is gone.
        for (script, has_group) in [("(sleep 60 & echo; wait) & wait", false), ("(sleep 60 &); echo; read _", true)] {
            for end in [close_pipe, |mut guardian: Guardian| guardian.clean_up()] {
                let folder = tempfile::tempdir().unwrap();
                let (mut guardian, mut child) = (Guardian::of(folder.path()), program(script, has_group));
                guardian.watch(Some(child.id()));
                let start = Instant::now();
                end(guardian);
                child.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
                assert!(start.elapsed() < Duration::from_secs(50), "{script}");
                assert_eq!((child.wait().unwrap().code(), folder.path().exists()), (None, false), "{script}");
            }
        }
    }

    #[test]
    fn only_the_folder_goes_whatever_its_name() {
        let root = tempfile::tempdir().unwrap();
        let (ours, other) = (root.path().join("other 'a' \"b\" $c *\n"), root.path().join("other"));
        [&ours, &other].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        std::fs::write(ours.join("kubeconfig"), "").unwrap();
        close_pipe(Guardian::of(&ours));
        assert_eq!((ours.exists(), other.exists()), (false, true));
    }

    #[test]
    fn a_program_that_is_no_longer_watched_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let mut child = program("echo; read _; exit 7", true);
        let [mut dismissed, mut relieved] = [(); 2].map(|()| Guardian::of(folder.path()));
        dismissed.watch(Some(child.id()));
        drop(dismissed);
        assert!(folder.path().exists());
        relieved.watch(Some(child.id()));
        relieved.watch(None);
        close_pipe(relieved);
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
}
