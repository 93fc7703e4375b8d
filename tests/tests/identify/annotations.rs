//! `--annotate`: reruns, overridden parameters, and other recordings.

use iq_io::Recording;

use crate::*;

fn list_labels(sandbox: &Sandbox) -> Vec<String> {
    let annotations = Recording::open(sandbox.path("a.sigmf-meta")).unwrap().annotations().unwrap();
    annotations.iter().map(|annotation| annotation.label().unwrap().to_owned()).collect()
}

#[test]
fn a_rerun_replaces_earlier_annotations_and_states_its_own_parameters() {
    let sandbox = with_capture();
    for (rate, centre) in [(1e6, 1e9), (2e6, 2e9)] {
        let options = format!("--sample-rate {rate} --frequency {centre}");
        sandbox.run(&format!("identify qpsk.cf32 --annotate a.sigmf-meta {options}"));
        let copy = Recording::open(sandbox.path("a.sigmf-meta")).unwrap();
        assert_eq!(copy.sample_rate(), Some(rate));
        assert_eq!(copy.tunings()[0].centre_frequency, Some(centre));
        let [annotation] = &copy.annotations().unwrap()[..] else { panic!("expected one") };
        let (low, high) = annotation.band().unwrap();
        assert_near(&((low + high) / 2.0).into(), centre + OFFSET * rate, 1e-3 * rate);
    }
}

#[test]
fn a_rerun_keeps_the_annotations_of_other_windows_and_bands() {
    let sandbox = Sandbox::new();
    let frames = [Modulation::Qpsk, Modulation::Bpsk].map(generate_waveform);
    sandbox.write("a.cf32", frames.map(|frame| encode_cf32(frame.row(0))).concat());
    let command = "identify a.cf32 --sample-rate 1k --annotate a.sigmf-meta";
    for options in ["--length 8000", "--start 8000", "--start 9000", "--length 8000 --band 300:450"]
    {
        sandbox.run(&format!("{command} {options}"));
    }
    assert_eq!(list_labels(&sandbox), ["QPSK", "BPSK"]);
}

#[test]
fn a_recording_with_the_same_length_and_ends_needs_force_and_replaces_the_pair() {
    let sandbox = Sandbox::new();
    let padding = encode_cf32(generate_noise(1, 2000, 0.02).row(0));
    for (name, modulation) in [("x.cf32", Modulation::Qpsk), ("y.cf32", Modulation::Bpsk)] {
        sandbox.write(
            name,
            [&padding[..], &encode_cf32(generate_waveform(modulation).row(0)), &padding].concat(),
        );
    }
    sandbox.run("identify x.cf32 --annotate a.sigmf-meta");
    let command = "identify y.cf32 --annotate a.sigmf-meta";
    let output = sandbox.command(command.split(' ')).assert().code(1).get_output().clone();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["another recording", "--force"]);
    assert!(output.stdout.is_empty(), "the target is checked before the work starts");
    assert_eq!(list_labels(&sandbox), ["QPSK"]);

    sandbox.run(&format!("{command} --force"));
    assert_eq!(list_labels(&sandbox), ["BPSK"]);
    assert!(sandbox.read("a.sigmf-data") == sandbox.read("y.cf32"));
}
