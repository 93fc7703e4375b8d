//! The batch scripts of a run's two kinds of job.

use std::num::NonZeroU32;

#[derive(Clone, Copy)]
pub(super) enum Stage<'a> {
    /// A job array with these indices.
    Shards { indices: &'a str, max_running: Option<NonZeroU32> },
    /// The merge, after these arrays.
    Merge(&'a [u64]),
}

impl Stage<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shards { .. } => "shard",
            Self::Merge(_) => "merge",
        }
    }

    pub fn script_name(self) -> String {
        format!("{}.sh", self.name())
    }

    /// The filename pattern that makes a log's name unique.
    pub fn id_pattern(self) -> &'static str {
        match self {
            Self::Shards { .. } => "-%a-%A",
            Self::Merge(_) => "-%j",
        }
    }

    /// Paths are passed as arguments, so no name is ever parsed as shell code. The shard count is
    /// in the plan, because Slurm's own count changes when only some indices are submitted again.
    pub fn format_script(self, force: bool) -> String {
        let command = match self {
            Self::Shards { .. } => r#"resume "$2" --shard "$SLURM_ARRAY_TASK_ID""#,
            Self::Merge(_) => r#"merge "$2""#,
        };
        let force = if force { " --force" } else { "" };
        format!(
            "#!/bin/sh\nexec \"$1\" {command}{force} --threads \"${{SLURM_CPUS_ON_NODE:-1}}\"\n"
        )
    }

    /// With `afterok`, a failed shard would leave the merge pending for ever; with `afterany` the
    /// merge's log names that shard.
    pub fn format_option(self) -> Option<String> {
        match self {
            Self::Shards { indices, max_running: None } => Some(format!("--array={indices}")),
            Self::Shards { indices, max_running: Some(limit) } => {
                Some(format!("--array={indices}%{limit}"))
            }
            Self::Merge([]) => None,
            Self::Merge(arrays) => {
                let jobs: Vec<String> = arrays.iter().map(u64::to_string).collect();
                Some(format!("--dependency=afterany:{}", jobs.join(":")))
            }
        }
    }
}
