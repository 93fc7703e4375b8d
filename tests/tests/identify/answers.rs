//! What is answered, and how it is printed.

use end_to_end::repository;
use serde_json::json;

use crate::*;

#[test]
fn sample_recording_matches_its_ground_truth() {
    let sandbox = Sandbox::new();
    for name in ["sample.sigmf-meta", "sample.sigmf-data"] {
        sandbox.write(name, std::fs::read(repository("data").join(name)).unwrap());
    }
    let answers = sandbox.json("identify --json sample.sigmf-meta");
    let [mimo, ofdm, bursts, fsk] = &answers[..] else { panic!("{answers:?}") };
    assert_eq!((&mimo["modulation"], &mimo["tx_antennas"]), (&json!("16QAM"), &json!(2)));
    assert_near(&mimo["symbol_rate"], 200e3, 200.0);
    assert_near(&mimo["frequency"], 433.67e6, 200.0);
    assert_eq!((&ofdm["modulation"], &ofdm["tx_antennas"]), (&json!("QPSK"), &json!(2)));
    assert_near(&ofdm["ofdm"]["fft_size"], 512.0, 1.0);
    assert_eq!(ofdm["ofdm"]["active_subcarriers"], 32);
    assert_eq!((&bursts["modulation"], &bursts["tx_antennas"]), (&json!("8PSK"), &json!(1)));
    assert_near(&bursts["length"], 16_000.0, 800.0);
    assert!(fsk["waveform"] == "fsk" && fsk["modulation"] == "2FSK");
    assert_near(&fsk["symbol_rate"], 25e3, 100.0);
    assert_eq!(mimo["waveform"], "single-carrier");

    let table = sandbox.run("identify sample.sigmf-meta");
    assert_eq!(table.lines().count(), 6);
    assert_mentions(&table, &["modulation", "16QAM", "200.00 kBd", "433.6700 MHz", "2FSK"]);
}

#[test]
fn json_has_every_field_and_null_where_one_does_not_apply() {
    let answer = with_capture().json("identify --json qpsk.cf32").remove(0);
    let populated = "file frame start length verdict warnings waveform modulation confidence \
        probabilities tx_antennas tx_probabilities tx_at_least streams snr_db symbol_rate \
        carrier_offset bandwidth";
    populated.split(' ').for_each(|field| assert!(!answer[field].is_null(), "{field}"));
    for field in ["reason", "reason_code", "sample_rate", "frequency", "delay_symbols"] {
        assert_eq!(answer.get(field), Some(&Value::Null), "{field}");
    }
    let probabilities = answer["probabilities"].as_object().unwrap();
    assert_eq!(
        (probabilities.len(), &probabilities["QPSK"]),
        (Modulation::ALL.len(), &answer["confidence"])
    );
    assert_near(&json!(probabilities.values().flat_map(Value::as_f64).sum::<f64>()), 1.0, 1e-9);
    assert_near(&answer["symbol_rate"], 1.0 / SPS, 2e-4);
    assert_near(&answer["carrier_offset"], OFFSET, 1e-4);
    assert_near(&answer["snr_db"], 24.0, 1.0);
}

#[test]
fn a_rate_and_a_centre_put_the_answer_in_hertz_and_a_band_narrows_the_search() {
    let sandbox = with_capture();
    let run = |band: &str| {
        let line = "identify --json qpsk.cf32 --sample-rate 2M --frequency 1e9 --band";
        sandbox.json(&format!("{line} {band}")).remove(0)
    };
    for band in ["-200k:500k", "999.8M:1000.5M"] {
        assert_near(&run(band)["symbol_rate"], 400e3, 400.0);
        assert_near(&run(band)["frequency"], 1e9 + 160e3, 200.0);
    }
    assert_eq!(run("-900k:-300k")["verdict"], "no-signal");
}

#[test]
fn symbols_with_no_noise_are_named() {
    for modulation in Modulation::ALL {
        let answer = identify_frame(&generate_symbols(modulation, 1, 2000), "--sps 1");
        assert_eq!(answer["modulation"], modulation.to_string());
    }
}

#[test]
fn answer_is_invariant_to_scale_phase_conjugation_and_antenna_order() {
    let mimo = receive_frame(&generate_symbols(Modulation::Qam16, 2, 600));
    for (frame, options) in [(mimo, "--sps 1"), (generate_waveform(Modulation::Qam16), "")] {
        let (reference, last) = (identify_frame(&frame, options), frame.antennas() - 1);
        for variant in [
            map_samples(&frame, |z| z * 1e-9),
            map_samples(&frame, |z| z * 1e9),
            map_samples(&frame, |z| z * C32::cis(1.0)),
            map_samples(&frame, |z| z.conj()),
            Frame::from_fn(last + 1, frame.samples(), |antenna, n| frame.row(last - antenna)[n]),
        ] {
            let answer = identify_frame(&variant, options);
            assert_eq!(answer["modulation"], "16QAM");
            assert_eq!(answer["tx_antennas"], reference["tx_antennas"]);
            assert_near(&answer["snr_db"], reference["snr_db"].as_f64().unwrap(), 0.5);
        }
    }
}

#[test]
fn a_dead_or_repeated_antenna_does_not_change_the_answer() {
    let mimo = receive_frame(&generate_symbols(Modulation::Psk8, 2, 600));
    for (frame, count) in [(mimo, 2), (receive_frame(&generate_waveform(Modulation::Psk8)), 1)] {
        for gain in [0.0, 1.0] {
            let sample = |antenna: usize, n: usize| match antenna {
                0 => frame.row(1)[n] * gain,
                _ => frame.row(antenna)[n],
            };
            let answer = identify_frame(&Frame::from_fn(4, frame.samples(), sample), "");
            assert_eq!(
                (&answer["modulation"], &answer["tx_antennas"]),
                (&json!("8PSK"), &json!(count))
            );
        }
    }
}

#[test]
fn silence_noise_and_impulses_are_never_a_modulation() {
    let mut impulsive = generate_noise(1, SAMPLES, 1.0);
    impulsive.as_mut_slice().iter_mut().step_by(397).for_each(|z| *z *= 80.0);
    let mut random = Stream::new(3, 0);
    let mut byte = || random.random_index(256) as f32;
    let uniform = Frame::from_fn(1, SAMPLES, |_, _| C32::new(byte(), byte()));
    let zeros = Frame::zeros(2, SAMPLES);
    for frame in
        [zeros, generate_noise(1, SAMPLES, 1.0), generate_noise(4, 512, 1.0), impulsive, uniform]
    {
        for options in ["", "--sps 1"] {
            let answer = identify_frame(&frame, options);
            assert!(answer["verdict"] == "no-signal" || answer["verdict"] == "unknown", "{answer}");
        }
    }
}

#[test]
fn a_real_signal_stored_as_complex_is_not_bpsk_unless_it_is_symbols() {
    let real = |frame: &Frame| map_samples(frame, |z| z.re.into());
    let passband = generate_waveform(Modulation::Qpsk);
    let upconverted = Frame::from_fn(1, SAMPLES, |_, n| passband.row(0)[n] * C32::cis(n as f32));
    assert_eq!(identify_frame(&real(&upconverted), "")["modulation"], "QPSK");
    for length in [SAMPLES, 20_000] {
        let tone = Frame::from_fn(1, length, |_, n| (0.05 * n as f32).sin().into());
        assert_eq!(identify_frame(&tone, "")["modulation"], "CW", "{length} samples");
    }
    assert_eq!(
        identify_frame(&real(&generate_symbols(Modulation::Bpsk, 1, 500)), "--sps 1")["modulation"],
        "BPSK"
    );
}

#[test]
fn frames_are_answered_in_order_on_any_number_of_threads_or_pooled() {
    let sandbox = Sandbox::new();
    let [bpsk, qpsk] =
        [Modulation::Bpsk, Modulation::Qpsk].map(|m| receive_frame(&generate_symbols(m, 2, 128)));
    sandbox.write("a.npy", encode_npy(&[&bpsk, &qpsk, &qpsk].repeat(4)));
    let line = "identify a.npy --sps 1 --modulations bpsk,QPSK,qam16";
    let answers = sandbox.json(&format!("{line} --json --threads 2"));
    assert_eq!(answers, sandbox.json(&format!("{line} --json --threads 1")));
    for (frame, answer) in answers.iter().enumerate() {
        assert_eq!(answer["frame"], frame);
        assert_eq!(answer["modulation"], if frame % 3 == 0 { "BPSK" } else { "QPSK" });
    }
    assert!(sandbox.run(line).ends_with("12 answers: 8 × QPSK, 4 × BPSK\n"));

    sandbox.write("a.npy", encode_npy(&[&qpsk; 3]));
    let [pooled] = &sandbox.json(&format!("{line} --json --pool"))[..] else { panic!() };
    assert_eq!((&pooled["length"], &pooled["frame"]), (&json!(384), &Value::Null));
}

#[test]
fn clipping_warning_appears_only_for_clipped_samples() {
    let clean = generate_waveform(Modulation::Qpsk);
    let clipped = map_samples(&clean, |z| C32::new(z.re.clamp(-1.0, 1.0), z.im.clamp(-1.0, 1.0)));
    assert_mentions(&identify_frame(&clipped, "")["warnings"].to_string(), &["clipping"]);
    assert_eq!(identify_frame(&clean, "")["warnings"], json!([]));
}
