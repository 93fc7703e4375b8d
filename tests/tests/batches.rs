//! `simulate` and `sweep` give the same bytes however they are run, and lose nothing.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;

use end_to_end::{Sandbox, program};

const SCENARIO: &str = "frames = 40\nsymbols = 128\nsnr_db = [0, 10]\nlink.relays = [1, 3]";
const COMMANDS: [&str; 3] =
    ["simulate s.toml", "simulate s.toml --format sigmf", "sweep s.toml --modulations BPSK,QPSK"];

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", SCENARIO);
    sandbox
}

#[track_caller]
fn assert_same(sandbox: &Sandbox, first: &str, second: &str) {
    assert_eq!(sandbox.list(first), sandbox.list(second));
    for name in sandbox.list(first) {
        let read = |dir| sandbox.read(&format!("{dir}/{name}"));
        assert!(read(first) == read(second), "{name} differs between {first} and {second}");
    }
}

fn flip_a_byte(sandbox: &Sandbox, name: &str) {
    let mut bytes = sandbox.read(name);
    bytes[1000] ^= 1;
    sandbox.write(name, bytes);
}

#[test]
fn threads_and_shards_in_any_order_give_the_same_files() {
    for command in COMMANDS {
        let sandbox = create_sandbox();
        sandbox.run(&format!("{command} --out one --threads 1"));
        sandbox.run(&format!("{command} --out two --threads 2"));
        assert_same(&sandbox, "one", "two");
        for shard in [2, 0, 1] {
            sandbox.run(&format!("{command} --out three --shard {shard}/3"));
        }
        assert_eq!(sandbox.list("three"), ["shards"]);
        sandbox.run("merge three");
        assert_same(&sandbox, "one", "three");
    }
}

#[test]
fn shards_that_start_at_once_and_outnumber_the_chunks_still_merge() {
    let sandbox = create_sandbox();
    sandbox.run("simulate s.toml --out whole");
    std::thread::scope(|scope| {
        for shard in 0..20 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                sandbox.run(&format!("simulate s.toml --out many --shard {shard}/20"))
            });
        }
    });
    sandbox.run("merge many");
    assert_same(&sandbox, "whole", "many");
}

#[test]
fn every_instruction_set_simulates_the_same_bytes() {
    let sandbox = create_sandbox();
    for level in ["widest", "avx2", "scalar"] {
        let mut command = sandbox.command(["simulate", "s.toml", "--out", level]);
        command.env("MIMOSCOPE_SIMD", level).assert().success();
        assert_same(&sandbox, "widest", level);
    }
}

#[test]
fn manifest_reproduces_its_directory() {
    for command in COMMANDS {
        let sandbox = create_sandbox();
        sandbox.run(&format!("{command} --out first"));
        let subcommand = command.split(' ').next().unwrap();
        sandbox.run(&format!("{subcommand} first/manifest.json --out again"));
        assert_same(&sandbox, "first", "again");
    }
}

/// Starts `line` and kills it once it has saved a checkpoint; false if it finished first.
fn kill_midway(sandbox: &Sandbox, line: &str) -> bool {
    let mut child = sandbox.spawn(line);
    while !sandbox.path("killed/shards/0.json").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let merge = sandbox.command(["merge", "killed"]).output().unwrap();
    String::from_utf8_lossy(&merge.stderr).contains("shard 0 of 1 is unfinished")
}

#[test]
fn a_killed_run_resumes() {
    for subcommand in ["simulate", "sweep"] {
        let killed = |frames: u32| {
            let sandbox = Sandbox::new();
            // Many relays make a run that is long relative to its file sizes.
            let scenario =
                format!("frames = {frames}\nsymbols = 64\nsnr_db = 10\nlink.relays = 60");
            sandbox.write("s.toml", scenario);
            let line = format!("{subcommand} s.toml --out killed --threads 1");
            kill_midway(&sandbox, &line).then_some(sandbox)
        };
        let sandbox = (8..16).find_map(|exponent| killed(1 << exponent)).unwrap();
        assert_eq!(sandbox.list("killed"), ["shards"]);
        sandbox.run(&format!("{subcommand} s.toml --out killed"));
        sandbox.run(&format!("{subcommand} s.toml --out whole"));
        assert_same(&sandbox, "whole", "killed");
    }
}

#[test]
fn merge_names_missing_and_corrupt_shards_and_resume_recomputes_them() {
    let sandbox = create_sandbox();
    for shard in [0, 2, 3] {
        sandbox.run(&format!("simulate s.toml --out d --shard {shard}/5"));
    }
    flip_a_byte(&sandbox, "d/shards/2.iq.npy.part");
    let message = sandbox.fail(1, "merge d");
    assert!(message.contains("shards 1,4 of 5 are missing; shard 2 of 5 is corrupt"), "{message}");
    assert_eq!(sandbox.list("d"), ["shards"]);
    sandbox.run("resume d");
    sandbox.run("simulate s.toml --out whole");
    assert_same(&sandbox, "whole", "d");
}

#[test]
fn shards_of_different_plans_are_never_mixed() {
    let sandbox = create_sandbox();
    sandbox.write("other.toml", format!("seed = 2\n{SCENARIO}"));
    sandbox.run("simulate s.toml --out d --shard 0/2");
    assert!(sandbox.fail(1, "simulate other.toml --out d --shard 1/2").contains("different plan"));
    assert!(sandbox.fail(1, "simulate s.toml --out d --shard 1/3").contains("2 shards"));
    sandbox.run("simulate other.toml --out other --shard 1/2");
    for name in ["1.json", "1.iq.npy.part", "1.labels.csv.part"] {
        sandbox.write(&format!("d/shards/{name}"), sandbox.read(&format!("other/shards/{name}")));
    }
    assert!(sandbox.fail(1, "merge d").contains("shard 1 of 2 is from a different plan"));
}

#[test]
fn other_results_are_never_overwritten() {
    let sandbox = create_sandbox();
    sandbox.write("other.toml", format!("seed = 2\n{SCENARIO}"));
    sandbox.run("simulate s.toml --out d");
    sandbox.run("simulate s.toml --out copy");
    assert!(sandbox.fail(1, "simulate other.toml --out d").contains("different plan"));
    assert!(sandbox.run("simulate s.toml --out d").contains("finished already"));
    assert_same(&sandbox, "copy", "d");

    flip_a_byte(&sandbox, "d/iq.npy");
    assert!(sandbox.fail(1, "simulate s.toml --out d").contains("iq.npy is corrupt"));

    sandbox.write("labels.csv", "mine");
    assert!(sandbox.fail(1, "simulate s.toml --out .").contains("labels.csv"));
    sandbox.run("simulate s.toml --out late --shard 0/1");
    sandbox.write("late/labels.csv", "mine");
    assert!(sandbox.fail(1, "merge late").contains("labels.csv"));
    assert_eq!([sandbox.text("labels.csv"), sandbox.text("late/labels.csv")], ["mine"; 2]);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_midway_leaves_nothing_that_looks_finished() {
    let sandbox = create_sandbox();
    // A limit on file size fails a write as a full disk does, and needs no privilege.
    let script = "trap '' XFSZ; ulimit -f 1000; exec \"$0\" simulate s.toml --out d";
    let mut limited = Command::new("sh");
    let output = limited.current_dir(sandbox.path("")).args(["-c", script]).arg(program()).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("iq.npy.part"));
    assert_eq!(sandbox.list("d"), ["shards"]);
    sandbox.run("simulate s.toml --out d");
    sandbox.run("simulate s.toml --out whole");
    assert_same(&sandbox, "whole", "d");
}

#[test]
fn a_dataset_larger_than_the_disk_fails_before_writing() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "frames = 1000000000\nsymbols = 1000000");
    assert!(sandbox.fail(1, "simulate s.toml --out d").contains("no space"));
    assert!(sandbox.list("d").is_empty());
}

#[test]
fn a_bad_scenario_names_its_file_and_key_and_writes_nothing() {
    let sandbox = Sandbox::new();
    for (text, key) in [("link.relais = 2", "relais"), ("link.antennas = [2, 4]", "`antennas`")] {
        sandbox.write("bad.toml", text);
        let message = sandbox.fail(1, "simulate bad.toml --out d");
        assert!(message.contains("bad.toml") && message.contains(key), "{message}");
    }
    assert!(!sandbox.path("d").exists());
}

#[test]
fn impossible_shards_are_bad_usage() {
    let sandbox = create_sandbox();
    for options in [
        "--shard 3/3",
        "--shard 1",
        "--slurm 0",
        "--slurm 2%0",
        "--slurm 2 --shard 0/2",
        "-- --time=1",
        "--slurm 2 -- --array=1",
    ] {
        sandbox.fail(2, &format!("simulate s.toml --out d {options}"));
    }
}

#[test]
fn concurrent_runs_in_one_directory_all_succeed() {
    let sandbox = create_sandbox();
    sandbox.write("s.toml", "frames = 4\nsymbols = 64");
    sandbox.run("simulate s.toml --out whole");
    for round in 0..10 {
        let line = format!("simulate s.toml --out d{round}");
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| sandbox.run(&line));
            }
        });
        assert_same(&sandbox, "whole", &format!("d{round}"));
    }
}

#[test]
fn active_worker_delays_a_merge_and_blocks_a_forced_replacement() {
    let sandbox = create_sandbox();
    sandbox.run("simulate s.toml --out d --shard 0/1");
    let worker_lock = fs::File::open(sandbox.path("d/shards/plan.json")).unwrap();
    worker_lock.lock_shared().unwrap();
    assert!(sandbox.fail(1, "sweep s.toml --out d --force").contains("another process"));
    let mut merge = sandbox.spawn("merge d");
    let mut log = BufReader::new(merge.stderr.take().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("waiting for another process"));
    assert_eq!(sandbox.list("d"), ["shards"]);
    worker_lock.unlock().unwrap();
    assert!(merge.wait().unwrap().success());
}
