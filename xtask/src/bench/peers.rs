//! Setting up and running the programs of `xtask/peers/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::{Bench, Timing, get_cache_directory};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    LightGbm,
    NumPy,
    Numba,
    Py3gpp,
    ScikitLearn,
    Sionna,
    Urh,
    Weka,
}

/// Sets each peer up when it is first needed.
pub struct Peers {
    /// The user's interpreter, instead of our own environment.
    python: Option<PathBuf>,
    installations: BTreeMap<Peer, Result<Installation>>,
    /// The first release's executable, once it is given or built.
    release_program: Option<Result<PathBuf>>,
}

struct Installation {
    /// The interpreter, or Weka's jar.
    path: PathBuf,
    version: String,
}

/// The commit of the first release.
pub const RELEASE: &str = "e7598ec";
const THREAD_COUNT_VARIABLES: [&str; 4] =
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"];
const DEBIAN_WEKA: &str = "usr/share/java/weka.jar";

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::LightGbm => "LightGBM",
            Self::NumPy => "NumPy",
            Self::Numba => "Numba",
            Self::Py3gpp => "py3gpp",
            Self::ScikitLearn => "scikit-learn",
            Self::Sionna => "Sionna",
            Self::Urh => "URH",
            Self::Weka => "Weka",
        }
    }

    /// A Python peer's module, and what pip must install for its script.
    fn python_requirements(self) -> Option<(&'static str, &'static [&'static str])> {
        match self {
            Self::LightGbm => Some(("lightgbm", &["lightgbm>=4", "pandas>=2.2"])),
            Self::NumPy => Some(("numpy", &["numpy>=2", "scipy>=1.14"])),
            Self::Numba => Some(("numba", &["numba>=0.61"])),
            Self::Py3gpp => Some(("py3gpp", &["py3gpp"])),
            Self::ScikitLearn => Some(("sklearn", &["scikit-learn>=1.6", "pandas>=2.2"])),
            Self::Sionna => Some(("sionna", &["sionna-no-rt>=2"])),
            Self::Urh => Some(("urh", &["urh"])),
            Self::Weka => None,
        }
    }
}

impl Peers {
    pub fn new(python: Option<&Path>, release_program: Option<&Path>) -> Result<Self> {
        // A bare name is looked up in `PATH`; a relative path must survive the change of directory.
        let resolve = |path: &Path| match path.components().count() {
            1 => Ok(path.to_owned()),
            _ => std::path::absolute(path),
        };
        Ok(Self {
            python: python.map(resolve).transpose()?,
            installations: BTreeMap::new(),
            release_program: release_program.map(resolve).transpose()?.map(Ok),
        })
    }

    /// The first release's executable, or `None` if it could not be built.
    pub fn get_release_program(&mut self) -> Option<&Path> {
        self.release_program.get_or_insert_with(build_release).as_deref().ok()
    }

    /// The peer's result, or `None` if it could not be set up.
    pub(super) fn run(&mut self, peer: Peer, task: &str, bench: &Bench) -> Result<Option<Timing>> {
        let set_up = || match peer.python_requirements() {
            Some((module, packages)) => set_up_python(self.python.as_deref(), module, packages),
            None => set_up_weka(),
        };
        let Ok(installation) = self.installations.entry(peer).or_insert_with(set_up) else {
            return Ok(None);
        };
        let scripts = crate::resolve_workspace_path("xtask/peers");
        let mut command;
        if let Some((module, _)) = peer.python_requirements() {
            command = Command::new(&installation.path);
            command.envs(THREAD_COUNT_VARIABLES.map(|name| (name, "1")));
            command.arg("-B").arg(scripts.join(format!("with_{module}.py")));
        } else {
            command = build_java_command(&installation.path);
            command.arg("-XX:+UseSerialGC").arg(scripts.join("WithWeka.java"));
        }
        let stdout = capture_stdout(command.current_dir(&bench.directory).arg(task))?;
        Ok(Some(serde_json::from_str(stdout.lines().last().unwrap_or_default())?))
    }

    /// The versions of the peers that ran, and why each other was skipped.
    pub fn notes(&self) -> Vec<String> {
        let (mut versions, mut notes) = (Vec::new(), Vec::new());
        for (peer, installations) in &self.installations {
            match installations {
                Ok(installation) => {
                    versions.push(format!("{} {}", peer.name(), installation.version))
                }
                Err(cause) => notes.push(format!("Skipped {}: {cause:#}", peer.name())),
            }
        }
        if let Some(Err(cause)) = &self.release_program {
            notes.push(format!("Skipped {RELEASE}: {cause:#}"));
        }
        notes.extend((!versions.is_empty()).then(|| format!("Peers: {}.", versions.join(", "))));
        notes
    }
}

/// Builds `RELEASE` in a clone of this repository, with its own lock file and profile.
fn build_release() -> Result<PathBuf> {
    let directory = get_cache_directory().join(RELEASE);
    if !directory.join(".git").exists() {
        let repository = crate::resolve_workspace_path("");
        capture_stdout(Command::new("git").arg("clone").args([&repository, &directory]))?;
    }
    capture_stdout(Command::new("git").args(["checkout", RELEASE]).current_dir(&directory))?;
    eprintln!("  cargo build of {RELEASE}");
    let arguments =
        ["build", "--release", "--locked", "--package=mimoscope", "--target-dir=target"];
    capture_stdout(Command::new(env!("CARGO")).args(arguments).current_dir(&directory))?;
    Ok(directory.join("target/release/mimoscope").with_extension(std::env::consts::EXE_EXTENSION))
}

fn set_up_python(given: Option<&Path>, module: &str, packages: &[&str]) -> Result<Installation> {
    let path = given.map_or_else(|| install(packages), |path| Ok(path.to_owned()))?;
    let distribution = packages[0].split('>').next().unwrap_or_default();
    let script =
        format!("import {module}, importlib.metadata as m; print(m.version('{distribution}'))");
    Ok(Installation { version: capture_stdout(Command::new(&path).args(["-c", &script]))?, path })
}

/// Adds `packages` to our own environment, and returns its interpreter.
fn install(packages: &[&str]) -> Result<PathBuf> {
    let environment = get_cache_directory().join("python");
    let programs = environment.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let program = |name| programs.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    if !program("pip").exists() {
        capture_stdout(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    }
    eprintln!("  pip install {}", packages.join(" "));
    capture_stdout(
        Command::new(program("python")).args(["-m", "pip", "install", "-qq"]).args(packages),
    )?;
    Ok(program("python"))
}

/// The jar that `WEKA_JAR` names, or else Debian's, which is unpacked here if it is not installed.
fn set_up_weka() -> Result<Installation> {
    let installed = Some(Path::new("/").join(DEBIAN_WEKA)).filter(|jar| jar.exists());
    let path = match std::env::var_os("WEKA_JAR").map(PathBuf::from).or(installed) {
        Some(jar) => std::path::absolute(jar)?,
        None => unpack_weka().context("set WEKA_JAR to the path of weka.jar")?,
    };
    let modules = capture_stdout(Command::new("java").arg("--list-modules"))?;
    ensure!(modules.contains("jdk.compiler"), "it needs a JDK, not only a Java runtime");
    let stdout = capture_stdout(build_java_command(&path).arg("weka.core.Version"))?;
    Ok(Installation { version: stdout.lines().next().unwrap_or_default().to_owned(), path })
}

fn unpack_weka() -> Result<PathBuf> {
    let directory = get_cache_directory().join("weka");
    if !directory.join(DEBIAN_WEKA).exists() {
        fs::create_dir_all(&directory)?;
        let script = "apt-get download weka && dpkg --extract weka_*.deb .";
        capture_stdout(Command::new("sh").args(["-c", script]).current_dir(&directory))?;
    }
    Ok(directory.join(DEBIAN_WEKA))
}

fn build_java_command(jar: &Path) -> Command {
    let mut command = Command::new("java");
    command.arg("-cp").arg(jar);
    command
}

fn capture_stdout(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        bail!("{program} failed: {}", stderr.trim().lines().last().unwrap_or_default());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
