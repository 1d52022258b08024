//! Starting, finding and stopping a sandbox from outside its supervisor.

use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::time::Duration;

use serde::Serialize;

use crate::error::{Context, Error, Result};
use crate::folder::{self, Folder};
use crate::order::{
    CLUSTER_FILE, Cluster, FAILURE_FILE, Failure, ORDER_FILE, Options, Order, PROCESSES_FILE, SUPERVISOR,
};
use crate::process::{Process, Signal};
use crate::programs::{Program, Programs};
use crate::progress::Progress;
use crate::supervisor;

const DIR_VARIABLE: &str = "TOWLINE_SANDBOX_DIR";

/// A place where one sandbox may run.
#[derive(Clone, Debug)]
pub struct Sandbox {
    dir: PathBuf,
    folder: Folder,
}

/// Whether a sandbox is running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Status {
    Down,
    Starting,
    Running(Cluster),
    /// It ended without being taken down. The next `up` or `down` clears what it left.
    #[non_exhaustive]
    Dead {
        reason: String,
        folder: PathBuf,
    },
}

/// The sandbox that [`Sandbox::up`] started or found. A tethered one lives only as long as this does.
#[derive(Debug)]
#[non_exhaustive]
pub struct Started {
    pub cluster: Cluster,
    /// Whether it was running already.
    pub reused: bool,
    _tether: Option<ChildStdin>,
}

impl Sandbox {
    /// The sandbox in `TOWLINE_SANDBOX_DIR`, or else the user's default one.
    pub fn from_env() -> Result<Self, Error> {
        match folder::path_setting(DIR_VARIABLE) {
            Some(dir) => Self::at(&dir),
            None => Self::at(&folder::user_folder("XDG_STATE_HOME", ".local/state")?.join("sandbox")),
        }
    }

    pub fn at(dir: &Path) -> Result<Self, Error> {
        let dir = std::path::absolute(dir).cannot_at("locate", dir)?;
        Ok(Self { folder: Folder::new(dir.join("cluster")), dir })
    }

    pub fn status(&self) -> Result<Status, Error> {
        if !self.folder.is_ours() {
            return Ok(Status::Down);
        }
        if folder::is_locked(&self.folder.log(SUPERVISOR)) {
            return Ok(self.folder.read_json(CLUSTER_FILE)?.map_or(Status::Starting, Status::Running));
        }
        let failure = self.folder.read_json::<Failure>(FAILURE_FILE)?;
        let reason = failure.map_or_else(|| "its supervisor has ended".to_owned(), |failure| failure.message);
        Ok(Status::Dead { reason, folder: self.folder.path().to_owned() })
    }

    /// Returns the running sandbox, after starting it if need be.
    ///
    /// `supervisor` must run a program that calls `Sandbox::from_env()?.serve()`.
    pub fn up(
        &self,
        options: &Options,
        programs: &Programs,
        supervisor: Command,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Started, Error> {
        if !cfg!(unix) {
            return Err(Error::new(
                "the sandbox cannot run here: Kubernetes' servers are not released for this system",
            )
            .hint("run Towline in WSL, or point it at another cluster with --context"));
        }
        let _turn = folder::lock(&self.lock_path(), progress)?;
        // A sandbox that is starting while we hold the lock was left by an `up` that was cut short.
        let mut status = self.status()?;
        while status == Status::Starting {
            std::thread::sleep(Duration::from_millis(20));
            status = self.status()?;
        }
        match status {
            Status::Running(cluster) => return Ok(Started { cluster, reused: true, _tether: None }),
            Status::Dead { .. } => {
                progress(Progress::Recovering);
                self.clear()?;
            }
            Status::Down | Status::Starting => {}
        }
        let order = Order {
            options: options.clone(),
            api_server: programs.find(Program::ApiServer, progress)?,
            controller_manager: programs.find(Program::ControllerManager, progress)?,
            scheduler: programs.find(Program::Scheduler, progress)?,
            etcd: programs.find(Program::Etcd, progress)?,
        };
        progress(Progress::Starting);
        self.folder.create()?;
        self.folder.write_json(ORDER_FILE, &order)?;
        let mut child = self.spawn(supervisor, options.tethered)?;
        let cluster = self.await_ready(&mut child)?;
        let tether = child.stdin.take();
        // Without this, a caller that outlives the sandbox would collect zombies.
        std::thread::spawn(move || child.wait());
        Ok(Started { cluster, reused: false, _tether: tether })
    }

    /// Stops the sandbox and removes its data. Says whether there was one.
    pub fn down(&self, progress: &mut dyn FnMut(Progress)) -> Result<bool, Error> {
        if !self.folder.is_ours() {
            return Ok(false);
        }
        let _turn = folder::lock(&self.lock_path(), progress)?;
        self.clear()?;
        Ok(true)
    }

    /// Runs the control plane and the node until told to stop. For the process that [`Sandbox::up`] starts, on a
    /// thread with no async runtime.
    pub fn serve(&self) -> Result<(), Error> {
        let Some(order) = self.folder.read_json::<Order>(ORDER_FILE)?.filter(|_| !self.has_been_served()) else {
            return Err(Error::setting("no sandbox is waiting to be served").hint("run `towline sandbox up`"));
        };
        let outcome = supervisor::run(&self.folder, &order);
        if let Err(error) = &outcome {
            let failure = Failure { message: error.message.clone(), details: error.details.clone() };
            self.folder.write_json(FAILURE_FILE, &failure)?;
        } else if order.options.tethered {
            self.folder.remove()?;
            // The folder stays if its owner keeps anything else in it.
            let _ = std::fs::remove_file(self.lock_path()).and_then(|()| std::fs::remove_dir(&self.dir));
        }
        outcome
    }

    fn has_been_served(&self) -> bool {
        self.folder.file(PROCESSES_FILE).exists()
    }

    fn lock_path(&self) -> PathBuf {
        self.dir.join("sandbox.lock")
    }

    fn spawn(&self, mut supervisor: Command, tethered: bool) -> Result<Child> {
        // The lock on the log travels with the open file, so it is held for exactly as long as the supervisor lives.
        let log = folder::lock(&self.folder.log(SUPERVISOR), &mut |_| {})?;
        supervisor
            .env(DIR_VARIABLE, &self.dir)
            .current_dir(self.folder.path())
            .stdin(if tethered { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .cannot("start the sandbox's supervisor")
    }

    /// Needs no deadline, since the supervisor gives up by itself.
    fn await_ready(&self, supervisor: &mut Child) -> Result<Cluster> {
        loop {
            if let Some(exit) = supervisor.try_wait().cannot("watch the sandbox's supervisor")? {
                self.end_processes()?;
                let error = match self.folder.read_json::<Failure>(FAILURE_FILE)? {
                    Some(Failure { message, details }) => Error { details, ..Error::new(message) },
                    None => Error::new(format!("the sandbox's supervisor ended ({exit})"))
                        .quoting(&std::fs::read(self.folder.log(SUPERVISOR)).unwrap_or_default()),
                };
                return Err(error.hint(format!("the logs are in {}", self.folder.path().display())));
            }
            if let Some(cluster) = self.folder.read_json(CLUSTER_FILE)? {
                return Ok(cluster);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn clear(&self) -> Result<()> {
        self.end_processes()?;
        self.folder.remove()
    }

    fn end_processes(&self) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(10);
        let recorded = || Ok::<_, Error>(self.folder.read_json::<Vec<Process>>(PROCESSES_FILE)?.unwrap_or_default());
        // Asked first, the supervisor also ends a child that it has not yet written down.
        if let Some(supervisor) = recorded()?.iter().find(|process| process.name == SUPERVISOR) {
            supervisor.end(Signal::Terminate, PATIENCE);
        }
        match recorded()?.iter().find(|process| !process.end(Signal::Kill, PATIENCE)) {
            Some(Process { name, pid, .. }) => Err(Error::new(format!("cannot stop the sandbox's {name}"))
                .hint(format!("end process {pid} as the user who started it"))),
            None => Ok(()),
        }
    }
}
