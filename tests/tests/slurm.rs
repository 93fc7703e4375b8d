//! `--slurm` against the scripts in `mock-slurm/`. `.ci/slurm` tests it on a real cluster.
#![cfg(unix)]

use assert_cmd::assert::Assert;
use end_to_end::{Sandbox, repository};

fn submit(sandbox: &Sandbox, options: &str) -> Assert {
    sandbox.write("s.toml", "frames = 2\nsymbols = 16");
    let path = format!("{}:/usr/bin:/bin", repository("tests/mock-slurm").display());
    let line = format!("simulate s.toml --out d {options}");
    sandbox.command(line.split(' ')).env("PATH", path).env("SQUEUE_STATES", "all").assert()
}

#[test]
fn resubmission_queries_the_cluster_of_the_jobs_without_filters() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        submit(&sandbox, "--slurm 2%1 -- --clusters=west,east --quiet").success();
    }
    let log = sandbox.text("sbatch.log");
    let [array, merge] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}") };
    assert!(array.contains("--array=0-1%1") && !log.contains("--quiet"), "{log}");
    assert!(merge.contains("--clusters=east --dependency=afterany:1"), "{merge}");
}

#[test]
fn rejected_submission_frees_the_shard_count_but_keeps_computed_shards() {
    let sandbox = Sandbox::new();
    sandbox.write("reject", "");
    let rejected = submit(&sandbox, "--slurm 2000").code(1);
    assert!(String::from_utf8_lossy(&rejected.get_output().stderr).contains("MaxArraySize"));
    assert!(sandbox.list("d").is_empty());
    submit(&sandbox, "--shard 0/2").success();
    submit(&sandbox, "--slurm 2").code(1);
    assert!(sandbox.path("d/shards/0.json").exists());
}
