//! No command replaces a file that is not an earlier output of the same kind, without `--force`.

use std::fs;

use end_to_end::Sandbox;

const SCENARIO: &str = "frames = 3\nsymbols = 64\nsnr_db = 20\nmodulations = ['BPSK', 'QPSK']";
/// Commands that write one file, each with the extension that it requires.
const FILE_COMMANDS: [(&str, &str); 6] = [
    ("features data --out", "csv"),
    ("features data --out", "arff"),
    ("features data --out", "npy"),
    ("train data --backend c45 --out", "json"),
    ("identify data/iq.npy --sps 1 --report", "html"),
    ("identify data/iq.npy --sps 1 --symbols-out", "npy"),
];

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", SCENARIO);
    sandbox.run("simulate s.toml --out data");
    sandbox
}

/// A `float64` matrix with the header that `numpy.save` writes.
fn encode_numpy_matrix() -> Vec<u8> {
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }");
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 48]].concat()
}

#[track_caller]
fn assert_protected(sandbox: &Sandbox, line: &str, name: &str) {
    let before = sandbox.read(name);
    let message = sandbox.fail(1, line);
    assert!(message.contains("--force"), "{line}: {message}");
    assert!(sandbox.read(name) == before, "{line} changed {name}");
}

#[test]
fn file_output_replaces_only_its_own_kind_unless_forced() {
    let sandbox = create_sandbox();
    let outputs = FILE_COMMANDS.map(|(command, extension)| {
        let name = format!("first.{extension}");
        sandbox.run(&format!("{command} {name} --force"));
        sandbox.run(&format!("{command} {name}"));
        sandbox.read(&name)
    });
    let user_files = [
        Vec::new(),
        SCENARIO.into(),
        b"frame,height,modulation\n0,1,BPSK\n".into(),
        b"@relation mine\n@attribute frame numeric\n@data\n".into(),
        b"<!doctype html>\n<title>mimoscope notes</title>".into(),
        encode_numpy_matrix(),
        sandbox.read("data/iq.npy"),
    ];
    for ((command, extension), own) in FILE_COMMANDS.iter().zip(&outputs) {
        let (name, line) = (format!("old.{extension}"), format!("{command} old.{extension}"));
        for contents in user_files.iter().chain(&outputs).filter(|&contents| contents != own) {
            sandbox.write(&name, contents);
            assert_protected(&sandbox, &line, &name);
        }
        sandbox.run(&format!("{line} --force"));
        assert!(sandbox.read(&name) == *own, "{line}");
    }
}

#[test]
fn table_with_pilot_features_is_an_earlier_output() {
    let sandbox = Sandbox::new();
    let link = "[link]\nkind = 'direct'\ntx_antennas = [1, 2]\npilots = 'hadamard:8'";
    sandbox.write("s.toml", format!("{SCENARIO}\n{link}"));
    for features in ["joint", "paper", "power", "joint"] {
        sandbox.run(&format!(
            "features s.toml --target tx-antennas --features {features} --out t.csv"
        ));
    }
}

#[test]
fn files_of_other_datasets_and_sweeps_are_protected() {
    let sandbox = create_sandbox();
    sandbox.run("train data --backend c45 --out m.json");
    sandbox.run("sweep s.toml --model m.json --out sweep");
    for (command, name) in [
        ("features s.toml --out", "data/labels.csv"),
        ("features s.toml --out", "data/iq.npy"),
        ("train s.toml --out", "data/manifest.json"),
        ("train s.toml --out", "sweep/model.json"),
        ("identify data/iq.npy --sps 1 --report", "sweep/report.html"),
    ] {
        assert_protected(&sandbox, &format!("{command} {name}"), name);
    }
}

#[test]
fn input_is_not_replaced_even_if_forced() {
    let sandbox = create_sandbox();
    for line in [
        "train s.toml --out s.toml",
        "features data --out data/iq.npy",
        "identify data/iq.npy --symbols-out data/iq.npy",
    ] {
        assert!(sandbox.fail(2, &format!("{line} --force")).contains("is an input"), "{line}");
    }
}

#[test]
fn output_is_checked_before_the_input_is_read() {
    let sandbox = Sandbox::new();
    for (command, extension) in FILE_COMMANDS {
        let message = sandbox.fail(1, &format!("{command} absent/a.{extension}"));
        assert!(message.contains("cannot write absent/a."), "{message}");
    }
}

#[test]
fn run_replaces_a_file_in_its_directory_only_if_forced() {
    let sandbox = create_sandbox();
    for (directory, command, name) in [
        ("a", "simulate s.toml --out", "iq.npy"),
        ("b", "simulate s.toml --format sigmf --out", "iq.sigmf-meta"),
        ("c", "sweep s.toml --out", "report.html"),
        ("d", "merge", "labels.csv"),
        ("e", "resume", "labels.csv"),
    ] {
        if !command.ends_with("--out") {
            sandbox.run(&format!("simulate s.toml --out {directory} --shard 0/1"));
        }
        fs::create_dir_all(sandbox.path(directory)).unwrap();
        let name = format!("{directory}/{name}");
        sandbox.write(&name, "mine");
        assert_protected(&sandbox, &format!("{command} {directory}"), &name);
        sandbox.run(&format!("{command} {directory} --force"));
        assert!(sandbox.run(&format!("merge {directory}")).contains("intact"));
    }
}

#[test]
fn forced_run_replaces_a_different_run_and_keeps_other_files() {
    let sandbox = create_sandbox();
    sandbox.write("other.toml", format!("seed = 2\n{SCENARIO}"));
    sandbox.run("simulate other.toml --format sigmf --out finished");
    sandbox.run("simulate other.toml --out unfinished --shard 0/2");
    for directory in ["finished", "unfinished"] {
        let notes = format!("{directory}/notes.txt");
        sandbox.write(&notes, "mine");
        assert_protected(&sandbox, &format!("simulate s.toml --out {directory}"), &notes);
        sandbox.run(&format!("simulate s.toml --out {directory} --force"));
        assert_eq!(sandbox.list(directory), ["iq.npy", "labels.csv", "manifest.json", "notes.txt"]);
        assert!(sandbox.read(&format!("{directory}/iq.npy")) == sandbox.read("data/iq.npy"));
    }
}

#[test]
#[cfg(unix)]
fn interrupt_during_a_write_leaves_no_file() {
    use std::os::unix::process::ExitStatusExt;
    const SIGINT: i32 = 2;

    // `None` if the table was complete before the signal arrived.
    let interrupt_write = |frames: u32| {
        let sandbox = Sandbox::new();
        sandbox.write("s.toml", format!("frames = {frames}\nsymbols = 8"));
        let mut child = sandbox.spawn("features s.toml --features paper --out t.csv");
        let is_partial_table = |name: &String| {
            name != "s.toml" && fs::metadata(sandbox.path(name)).is_ok_and(|file| file.len() > 0)
        };
        while !sandbox.list("").iter().any(is_partial_table) {
            assert!(child.try_wait().unwrap().is_none_or(|status| status.success()));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        if child.try_wait().unwrap().is_none() {
            let kill = format!("kill -INT {}", child.id());
            std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        }
        let status = child.wait().unwrap();
        (!sandbox.path("t.csv").exists()).then(|| (status.signal(), sandbox.list("")))
    };
    let (signal, names) = (9..15).find_map(|exponent| interrupt_write(1 << exponent)).unwrap();
    assert_eq!((signal, names), (Some(SIGINT), vec!["s.toml".to_owned()]));
}
