//! Exit codes and the options that every command takes.

use std::fs::File;
use std::process::{Command, Stdio};

use end_to_end::{Sandbox, program};

#[test]
fn bad_usage_exits_with_two() {
    let sandbox = Sandbox::new();
    assert!(sandbox.fail(2, "").contains("Usage"));
    assert!(sandbox.fail(2, "merge out --threads 0").contains("--threads"));
}

#[test]
fn bad_input_exits_with_one_and_names_the_file() {
    assert!(Sandbox::new().fail(1, "merge nowhere --threads 1").contains("nowhere"));
}

/// A run whose only shard is corrupt, and a table that has a class of one row.
fn create_inputs_with_warnings() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "frames = 2\nsymbols = 64");
    sandbox.run("simulate s.toml --out d --shard 0/1");
    sandbox.write("d/shards/0.iq.npy.part", "corrupt");
    sandbox.write("t.csv", "a,class\n5,x\n2,x\n8,y\n9,y\n4,z\n");
    sandbox
}

#[test]
fn log_level_follows_verbose_and_rust_log() {
    for (flag, directives, shows_warning, shows_debug) in [
        (None, "", true, false),
        (None, "off", false, false),
        (None, "mimoscope=trace", true, false),
        (None, "mimo_experiments=debug", true, true),
        (None, "x=invalid", true, false),
        (Some("-v"), "", true, true),
        (Some("-vv"), "error", true, true),
    ] {
        let sandbox = create_inputs_with_warnings();
        let mut command = sandbox.command(flag.into_iter().chain(["resume", "d"]));
        let result = command.env("RUST_LOG", directives).assert().success();
        let log = String::from_utf8_lossy(&result.get_output().stderr);
        assert_eq!(log.contains("warning: d: corrupt shard 0"), shows_warning, "{log}");
        assert_eq!(log.contains("DEBUG mimo_experiments"), shows_debug, "{log}");
    }
}

#[test]
fn closed_or_full_stderr_changes_no_exit_code() {
    for (line, expected) in
        [("train t.csv --out m.json", 0), ("-v resume d", 0), ("merge absent", 1), ("merge", 2)]
    {
        let closed_pipe = Stdio::from(std::io::pipe().unwrap().1);
        let full_device = File::options().write(true).open("/dev/full").map(Stdio::from);
        for stderr in full_device.into_iter().chain([closed_pipe]) {
            let sandbox = create_inputs_with_warnings();
            let mut command = Command::new(program());
            command.current_dir(sandbox.path("")).args(line.split(' ')).stderr(stderr);
            assert_eq!(command.output().unwrap().status.code(), Some(expected), "{line}");
        }
    }
}
