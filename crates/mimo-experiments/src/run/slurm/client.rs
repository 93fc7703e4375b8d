//! Calls `sbatch` and `squeue`, and parses their output.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Error;

pub(super) struct SubmittedJob {
    pub id: u64,
    /// Present if `sbatch` was given a cluster.
    pub cluster: Option<String>,
}

/// One line of `squeue`.
pub(super) struct QueuedTask {
    pub job: u64,
    /// The index within a job array.
    pub index: Option<u32>,
}

/// `command` is the script and its arguments.
pub(super) fn submit_job(options: &[OsString], command: [&Path; 3]) -> Result<SubmittedJob, Error> {
    let mut sbatch = Command::new("sbatch");
    // This variable would turn the merge into an array.
    sbatch.env_remove("SBATCH_ARRAY_INX").args(options).arg("--parsable").args(command);
    let reply = capture_output("sbatch", &mut sbatch)?;
    let parse_line = |line: &str| {
        let mut fields = line.trim().split(';');
        let id = fields.next()?.parse().ok()?;
        Some(SubmittedJob { id, cluster: fields.next().map(str::to_owned) })
    };
    let message = format!("no job ID in its output {reply:?}");
    reply.lines().find_map(parse_line).ok_or(Error::Slurm { program: "sbatch", message })
}

/// All of the user's unfinished tasks. Naming jobs to `squeue` is an error once they are purged.
pub(super) fn list_queue(cluster: Option<&str>) -> Result<Vec<QueuedTask>, Error> {
    let mut squeue = Command::new("squeue");
    // These variables filter the listing by state, partition, account, name and more.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"SQUEUE_") {
            squeue.env_remove(name);
        }
    }
    squeue.env_remove("SLURM_CLUSTERS").args(cluster.map(|name| format!("--clusters={name}")));
    squeue.args(["--me", "--all", "--noheader", "--array", "--format=%F %K"]);
    let parse_line = |line: &str| {
        let (job, index) = line.trim().split_once(' ')?;
        Some(QueuedTask { job: job.parse().ok()?, index: index.parse().ok() })
    };
    Ok(capture_output("squeue", &mut squeue)?.lines().filter_map(parse_line).collect())
}

fn capture_output(program: &'static str, command: &mut Command) -> Result<String, Error> {
    let to_error = |message: String| Error::Slurm { program, message };
    let output = command.stdin(Stdio::null()).output();
    let output =
        output.map_err(|cause| to_error(format!("{cause}; is this a Slurm login node?")))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let mut message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    if message.contains("Invalid job array specification") {
        message += "; the shard count may exceed the cluster's MaxArraySize, by default 1001";
    }
    Err(to_error(message))
}
