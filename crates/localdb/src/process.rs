//! Runs PostgreSQL's programs apart from the caller's terminal and environment, and no longer than the caller.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::{Pid, geteuid};
use tokio::sync::watch;

use crate::account::Account;
use crate::error::{Context, Error, Result};

/// Asks PostgreSQL to end its sessions, write a checkpoint and exit.
pub(crate) const FAST_SHUTDOWN: Signal = Signal::SIGINT;
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(30);

/// A command that sees none of the caller's locale or `PG*` variables.
pub(crate) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("LC_ALL", "C").env("TZ", "UTC").current_dir("/").stdin(Stdio::null());
    let needed = ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];
    command.envs(needed.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

/// A [`command`] that runs as `account` and, on Linux, stops when the thread that spawned it ends.
#[allow(unsafe_code)]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn confined(program: &Path, account: Account) -> Command {
    let mut command = command(program);
    // Ctrl-C goes to the terminal's process group, and the database must outlast the calls being drained.
    command.process_group(0);
    let parent = Pid::this();
    // SAFETY: the closure makes only async-signal-safe system calls, allocates nothing and installs no handler.
    unsafe {
        command.pre_exec(move || {
            // A shell starts background jobs with this signal ignored.
            signal(FAST_SHUTDOWN, SigHandler::SigDfl)?;
            #[cfg(target_os = "linux")]
            {
                if let Account::Other(id) = account {
                    crate::account::switch_to(id)?;
                }
                // Only now, because a change of user clears it.
                nix::sys::prctl::set_pdeathsig(FAST_SHUTDOWN)?;
                if nix::unistd::getppid() != parent {
                    return Err(nix::errno::Errno::ESRCH.into());
                }
            }
            Ok(())
        });
    }
    command
}

/// Runs a command to its end and returns what it printed.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).to_owned();
    let output = command.output().map_err(explain).or_cannot_at("run", &program)?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("{} failed: {}", program.display(), reason(&log, output.status))));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Only an error number comes back from a child that failed before exec.
fn explain(error: io::Error) -> io::Error {
    if error.raw_os_error() == Some(nix::libc::EPERM) && geteuid().is_root() {
        return io::Error::other(
            "root needs the SETUID, SETGID, SETPCAP and DAC_OVERRIDE capabilities for that; run as an ordinary user",
        );
    }
    error
}

/// The part of a program's log that best says why it ended.
pub(crate) fn reason(log: &str, status: ExitStatus) -> String {
    let after = |marker| log.lines().rev().find_map(|line| Some(line.split_once(marker)?.1.trim()));
    let said = ["PANIC:", "FATAL:", "error:"].into_iter().find_map(after).or(log.lines().last());
    match said {
        // A program that was killed or told to stop had no complaint of its own.
        Some(line) if status.code().is_some_and(|code| code != 0) => line.to_owned(),
        _ => status.to_string(),
    }
}

/// A running server. Dropping it shuts it down and waits for that.
#[derive(Debug)]
pub(crate) struct Server {
    pid: u32,
    status: watch::Receiver<Option<ExitStatus>>,
}

impl Server {
    pub(crate) fn spawn(mut command: Command) -> Result<Self> {
        let (send_pid, pid) = mpsc::channel();
        let (send_status, status) = watch::channel(None);
        // The parent-death signal fires when the spawning thread ends, so that thread stays as long as the server.
        let supervise = move || {
            let child = command.spawn();
            drop(command);
            match child {
                Ok(mut child) => {
                    let _ = send_pid.send(Ok(child.id()));
                    send_status.send_replace(Some(child.wait().unwrap_or_default()));
                }
                Err(error) => drop(send_pid.send(Err(explain(error)))),
            }
        };
        thread::Builder::new().name("postgres".into()).spawn(supervise).or_cannot("start PostgreSQL")?;
        Ok(Self { pid: pid.recv().or_cannot("start PostgreSQL")?.or_cannot("start PostgreSQL")?, status })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    pub(crate) async fn exited(&self) -> ExitStatus {
        self.status.clone().wait_for(Option::is_some).await.ok().and_then(|status| *status).unwrap_or_default()
    }

    fn is_running(&self) -> bool {
        self.status.borrow().is_none()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The harsher signals lose nothing that was committed: the next start replays the log.
        for signal in [FAST_SHUTDOWN, Signal::SIGQUIT, Signal::SIGKILL] {
            if !self.is_running() {
                return;
            }
            let _ = kill(Pid::from_raw(self.pid.cast_signed()), signal);
            let sent = Instant::now();
            while self.is_running() && sent.elapsed() < SHUTDOWN_PATIENCE {
                thread::sleep(Duration::from_millis(2));
            }
        }
    }
}
