//! Child processes, directories and ports that do not outlive this program.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

/// A shell that cleans up when its pipe closes unannounced. Destructors do not run for statics,
/// Ctrl-C or `kill -9`, but the kernel always closes the pipe.
struct Undertaker(Child);

impl Undertaker {
    fn hire(script: &str, argument: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!("read dismissed || {{ {script}; }}"),
            "undertaker",
            argument,
        ]);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        Self(shell.spawn().expect("sh starts"))
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = pipe.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}

/// A temporary directory.
pub struct Scratch {
    directory: TempDir,
    _undertaker: Undertaker,
}

impl Scratch {
    pub fn new() -> Self {
        let directory = TempDir::with_prefix("fixpoint-").expect("a temporary directory");
        // The pause lets the processes that write here die first.
        let _undertaker = Undertaker::hire(
            r#"sleep 1; rm -rf "$1""#,
            &directory.path().to_string_lossy(),
        );
        Self {
            directory,
            _undertaker,
        }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn join(&self, name: &str) -> String {
        self.path().join(name).display().to_string()
    }

    /// Writes a file and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.join(name);
        fs::write(&path, content).unwrap_or_else(|error| panic!("cannot write {path}: {error}"));
        path
    }
}

/// A running program whose output goes to a file. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
    undertaker: Option<Undertaker>,
}

impl Process {
    pub fn spawn(command: &mut Command, log: impl Into<PathBuf>) -> Self {
        let log = log.into();
        let file = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .expect("a log file");
        Self::start(
            command
                .stdout(file.try_clone().expect("a second handle"))
                .stderr(file),
            log,
        )
    }

    /// Like [`Self::spawn`], but its standard error is a pipe that nobody reads.
    pub fn spawn_unheard(command: &mut Command) -> Self {
        Self::start(
            command.stdout(Stdio::null()).stderr(Stdio::piped()),
            PathBuf::new(),
        )
    }

    fn start(command: &mut Command, log: PathBuf) -> Self {
        let child = command.stdin(Stdio::null()).process_group(0).spawn();
        let child = child
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let undertaker = Some(Undertaker::hire(r#"kill -9 "$1""#, &child.id().to_string()));
        Self {
            child,
            log,
            undertaker,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends `TERM`, `STOP`, `CONT` or the like.
    pub fn signal(&self, name: &str) {
        assert!(
            self.undertaker.is_some(),
            "the process has ended, and its id may be another's by now"
        );
        let sent = Command::new("sh")
            .args(["-c", &format!("kill -s {name} {}", self.id())])
            .status();
        assert!(
            sent.is_ok_and(|status| status.success()),
            "cannot send {name}"
        );
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.undertaker = None;
        let _ = self.child.wait();
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self
            .child
            .try_wait()
            .expect("the child can be waited for")?;
        self.undertaker = None;
        Some(status)
    }

    pub async fn exited(&mut self) -> ExitStatus {
        super::eventually_some("the process exits", async || self.exit_status()).await
    }

    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!(
                "{} ends with {status}:\n{}",
                self.log.display(),
                self.log_tail()
            );
        }
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }

    /// Resident memory in bytes.
    pub fn resident_memory(&self) -> u64 {
        let ps = Command::new("ps")
            .args(["-o", "rss=", "-p", &self.id().to_string()])
            .output()
            .expect("ps runs");
        String::from_utf8_lossy(&ps.stdout)
            .trim()
            .parse::<u64>()
            .expect("the process is running")
            * 1024
    }

    /// The most resident memory so far, in bytes. Only Linux keeps that; elsewhere it is the
    /// current amount.
    pub fn peak_memory(&self) -> u64 {
        let Ok(status) = fs::read_to_string(format!("/proc/{}/status", self.id())) else {
            return self.resident_memory();
        };
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .expect("the process is running");
        peak.trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .expect("a number")
            * 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback TCP port that stays ours while its server restarts.
pub struct Port {
    /// Holding the same number in UDP tells other test programs that it is taken.
    claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        // Below the range that the kernel hands to outgoing connections.
        const FIRST: u32 = 20_000;
        const COUNT: u32 = 12_000;
        let free = (0..COUNT).find_map(|_| {
            let offset = std::process::id()
                .wrapping_mul(97)
                .wrapping_add(NEXT.fetch_add(1, Ordering::Relaxed));
            let address = (Ipv4Addr::LOCALHOST, (FIRST + offset % COUNT) as u16);
            let claim = UdpSocket::bind(address).ok()?;
            // Connecting, not binding: a child that another thread is spawning would briefly
            // inherit a listener.
            TcpStream::connect(address)
                .is_err()
                .then_some(Self { claim })
        });
        free.expect("a free port")
    }

    pub fn address(&self) -> SocketAddr {
        self.claim.local_addr().expect("a bound socket")
    }

    pub fn number(&self) -> u16 {
        self.address().port()
    }
}

/// Keeps the proxy settings of whoever runs the tests from a command.
pub(super) fn forget_proxies(command: &mut Command) {
    for variable in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
        command.env_remove(variable);
        command.env_remove(variable.to_lowercase());
    }
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs a command to its end.
pub async fn run(command: Command, stdin: &str) -> Output {
    let program = command.get_program().to_owned();
    let mut command = tokio::process::Command::from(command);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program:?}: {error}"));
    let mut pipe = child.stdin.take().expect("stdin is piped");
    // A command may well finish without reading its input.
    let feed = async move { pipe.write_all(stdin.as_bytes()).await.ok() };
    let (_, output) = tokio::join!(
        feed,
        tokio::time::timeout(super::PATIENCE, child.wait_with_output())
    );
    let output = output
        .unwrap_or_else(|_| panic!("{program:?} does not finish"))
        .expect("the output can be read");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}
