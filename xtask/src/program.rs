//! The `mimoscope` program, for tasks that run it as users do.

use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
// A dependency only so that the build below finds its libraries compiled.
use mimoscope as _;

/// Builds it in the release profile, beside this program, and returns its path.
pub fn build() -> anyhow::Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(crate::resolve_workspace_path("")).args([
        "build",
        "--release",
        "--package",
        "mimoscope",
    ]);
    ensure!(cargo.status()?.success(), "mimoscope did not build");
    let profiles = std::env::current_exe()?.with_file_name("..");
    Ok(profiles.join("release/mimoscope").with_extension(std::env::consts::EXE_EXTENSION))
}
