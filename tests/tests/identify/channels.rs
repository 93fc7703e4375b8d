//! Real channels, space-time codes and a user's constellation, from a file to an answer.

use crate::*;

/// The answers for the frames that `link` describes, after the keys `kind` and `rx_antennas`.
fn identify_scenario(link: &str, options: &str) -> (Sandbox, Vec<Value>) {
    let sandbox = Sandbox::new();
    let head = "frames = 4\nsymbols = 1000\nsnr_db = 28\nmodulations = '16QAM'";
    sandbox.write("s.toml", format!("{head}\n[link]\nkind = 'direct'\nrx_antennas = 4\n{link}"));
    sandbox.run("simulate s.toml --out d");
    let answers = sandbox.json(&format!("identify d/iq.npy --json {options}"));
    assert_eq!(answers.len(), 4);
    (sandbox, answers)
}

#[test]
fn a_space_time_code_is_in_the_answer_and_the_table() {
    let (sandbox, answers) = identify_scenario("space_time_code = 'ostbc3-3/4'", "--sps 1");
    for answer in answers {
        assert_eq!(
            (&answer["space_time_code"], &answer["tx_antennas"]),
            (&"ostbc3-3/4".into(), &3.into())
        );
    }
    assert_mentions(&sandbox.run("identify d/iq.npy --sps 1"), &["ostbc3-3/4", "16QAM"]);
}

#[test]
fn a_fading_capture_has_one_transmitter_and_a_doppler_spread() {
    let answers = identify_scenario("tx_antennas = 1\nsps = 4\ndoppler = 3e-4", "--sps 4").1;
    let mut mean_spread = 0.0;
    for answer in &answers {
        assert_eq!((&answer["modulation"], &answer["tx_antennas"]), (&"16QAM".into(), &1.into()));
        mean_spread += answer["impairments"]["doppler_spread"].as_f64().unwrap() / 4.0;
    }
    // One frame's own spread is f_D / √2 times the root of an F(7, 8) variable, whose standard
    // deviation is 0.43. This is 2.5 standard errors of the mean of four.
    assert_near(&mean_spread.into(), 3e-4 / 2f64.sqrt(), 1.15e-4);
}

#[test]
fn a_receiver_that_is_late_by_a_fraction_of_a_symbol_adds_no_transmitter() {
    let (sent, noise) = (generate_waveform(Modulation::Qpsk), generate_noise(2, SAMPLES - 2, 0.02));
    let frame = Frame::from_fn(2, SAMPLES - 2, |antenna, n| {
        sent.row(0)[n + 2 - 2 * antenna] * [1.0, 0.9][antenna] + noise.row(antenna)[n]
    });
    let answer = identify_frame(&frame, "");
    assert_eq!((&answer["modulation"], &answer["tx_antennas"]), (&"QPSK".into(), &1.into()));
    assert_near(&answer["impairments"]["receiver_delays"][1], 2.0 / SPS, 0.05);
}

#[test]
fn a_capture_of_twenty_symbols_has_too_few_symbols() {
    let frame = generate_waveform(Modulation::Qpsk).view().window(500..600).to_frame();
    assert_eq!(identify_frame(&frame, "")["reason_code"], "too-few-symbols");
}

#[test]
fn a_constellation_file_adds_a_candidate_in_each_of_its_forms() {
    let points = [(0.0, 0.5), (1.5, 0.0), (-1.0, 1.0), (-1.0, -1.0), (0.5, -1.5)]
        .map(|(i, q)| C32::new(i, q));
    let mut sent = Frame::zeros(1, 500);
    Stream::new(1, 0).fill_symbols(&points, sent.as_mut_slice());
    let sandbox = Sandbox::new();
    sandbox.write("a.npy", encode_npy(&[&receive_frame(&sent)]));
    let list = |format: fn(&C32) -> String| points.iter().map(format).collect::<String>();
    let mut array = NpyWriter::new(Vec::new(), &[points.len() as u64]).unwrap();
    array.write(&points).unwrap();
    for (name, contents) in [
        ("star.npy", array.finish().unwrap()),
        ("star.csv", list(|z| format!("{},{}\n", z.re, z.im)).into()),
        ("star.csv", list(|z| format!(" ({}{:+}j)\n", z.re, z.im)).into()),
        (
            "star.csv",
            format!(
                "\u{feff}I;Q\r\n{}",
                list(|z| format!("{};{}\r\n", z.re, z.im).replace('.', ","))
            )
            .into(),
        ),
    ] {
        sandbox.write(name, contents);
        let answers =
            sandbox.json(&format!("identify a.npy --sps 1 --json --constellation {name}"));
        assert_eq!(answers[0]["modulation"], "star");
    }
    sandbox.write("bad.csv", "1,0\n0,one\n");
    assert_mentions(
        &sandbox.fail(1, "identify a.npy --constellation bad.csv"),
        &["bad.csv", "line 2"],
    );
}
