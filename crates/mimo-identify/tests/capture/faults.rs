//! Data that is not uniform, and front ends that are not ideal.

use std::f64::consts::{FRAC_PI_4, TAU};

use mimo_core::{C32, C64, Frame, FrameView, Modulation, Stream, to_c64};
use mimo_dsp::{Spectrum, shift_carrier, taper};
use mimo_identify::{Answer, Identifier, Options};

use crate::cases::{build_config, identify, map_samples};
use crate::waveforms::{Kind, SignalConfig};
use Modulation::{Bpsk, Psk8, Qam16, Qpsk};

const SPS: f64 = 5.0;
const SYMBOL_COUNT: usize = 3200;

fn configure(kind: Kind) -> SignalConfig {
    let samples = (SYMBOL_COUNT - 60) * SPS as usize;
    SignalConfig { samples, rolloff: Some(0.35), snr_db: 22.0, ..build_config(kind, SPS, 0.06) }
}

/// The answer with the most samples must have `name` and the symbol rate, and no other answer may
/// have a different name but `tolerated`.
#[track_caller]
fn check_answers(frame: &Frame, name: &str, tolerated: Option<&str>) -> Answer {
    let answers = identify(frame);
    let summary: Vec<_> =
        answers.iter().map(|a| (&a.modulation, &a.reason_code, a.symbol_rate, a.length)).collect();
    let mut names = answers.iter().filter_map(|answer| answer.modulation.as_deref());
    assert!(names.all(|other| other == name || Some(other) == tolerated), "{name}: {summary:?}");
    let longest = answers.iter().max_by_key(|answer| answer.length).unwrap();
    assert_eq!(longest.modulation.as_deref(), Some(name), "{summary:?}");
    assert!((longest.symbol_rate.unwrap() * SPS - 1.0).abs() < 1e-3, "{name}: {summary:?}");
    longest.clone()
}

/// Sends the points whose indices `select` makes from the symbol index and a random index.
fn send_points(modulation: Modulation, seed: u64, select: impl Fn(usize, usize) -> usize) -> Frame {
    let (config, mut random) = (configure(Kind::Linear(modulation)), Stream::new(30, seed));
    let constellation = modulation.constellation();
    let points = constellation.points();
    let draw = |k| to_c64(points[select(k, random.random_index(points.len())) % points.len()]);
    let symbols: Vec<C64> = (0..SYMBOL_COUNT).map(draw).collect();
    config.add_noise(&[config.modulate(&symbols)], &mut random)
}

/// Applies a frequency `response` to `frame`.
fn filter_frame(frame: FrameView<'_>, response: &dyn Fn(f64) -> f64) -> Frame {
    Spectrum::new(frame).filter(0.5, 1.0, response).view().to_frame()
}

#[test]
fn padding_changes_neither_the_name_nor_the_output_symbol_count() {
    for (seed, (modulation, point)) in (0..).zip([(Qam16, 0), (Qam16, 1), (Qpsk, 2), (Bpsk, 0)]) {
        let frame =
            send_points(modulation, seed, |k, data| if k % 800 < 300 { data } else { point });
        let answer = check_answers(&frame, modulation.name(), None);
        let symbol_count = answer.streams[0].symbols.len() as f64;
        assert!((symbol_count * SPS / frame.samples() as f64 - 1.0).abs() < 0.02, "{modulation}");
    }
}

#[test]
fn idle_flags_are_not_amplitude_modulation() {
    let frame =
        send_points(Bpsk, 4, |k, data| if k < 2000 { usize::from(k % 8 == 0) } else { data });
    check_answers(&frame, "BPSK", None);
}

#[test]
fn frames_that_are_half_flag_bytes_keep_their_symbol_rate() {
    for seed in 40..48 {
        let is_flag_edge = |k: usize| usize::from(matches!(k % 8, 0 | 7));
        let frame =
            send_points(Bpsk, seed, |k, data| if k % 800 < 400 { data } else { is_flag_edge(k) });
        check_answers(&frame, "BPSK", None);
    }
}

#[test]
fn short_runs_of_padding_do_not_divide_a_signal() {
    for seed in 50..54 {
        let frame = send_points(Qam16, seed, |k, data| if k % 200 < 140 { data } else { 0 });
        check_answers(&frame, "16QAM", None);
        assert_eq!(identify(&frame).len(), 1, "seed {seed}");
    }
}

#[test]
fn a_looped_test_pattern_keeps_its_name_and_rate() {
    for (modulation, period) in [(Qpsk, 100), (Qam16, 255)] {
        let draw = |k: usize, _| Stream::new(31, (k % period) as u64).random_index(16);
        check_answers(&send_points(modulation, 5, draw), modulation.name(), None);
    }
}

#[test]
fn text_keeps_its_name_in_gray_and_in_natural_order() {
    let text = include_bytes!("../../LICENSE-APACHE");
    for (levels, start) in [([0, 1, 3, 2], 500), ([0, 1, 2, 3], 500), ([0, 1, 2, 3], 2500)] {
        let select_point = |k: usize, _| {
            let nibble = usize::from(text[start + k / 2] >> (4 - 4 * (k % 2)));
            let [row, column] = [nibble >> 2, nibble].map(|bits| levels[bits & 3]);
            4 * row + column
        };
        check_answers(&send_points(Qam16, 7, select_point), "16QAM", None);
    }
}

#[test]
fn a_nearly_constant_half_of_the_symbols_gives_no_other_name() {
    let frame =
        send_points(Qam16, 6, |k, data| if k % 2 == 0 { [2, 6, 6, 7][data % 4] } else { data });
    for answer in identify(&frame) {
        assert!(matches!(answer.modulation.as_deref(), None | Some("16QAM")), "{answer:?}");
    }
}

#[test]
fn qpsk_with_phase_steps_of_an_eighth_turn_is_not_8psk() {
    let identifier = mimo_identify::Identifier::new(mimo_identify::Options::symbols()).unwrap();
    for (period, rotated_count) in [(20, 10), (20, 3)] {
        let (mut random, mut frame) = (Stream::new(33, 0), Frame::zeros(1, 120));
        let mut sent = [mimo_core::C32::ZERO; 120];
        random.fill_gaussian(0.01, frame.as_mut_slice());
        random.fill_symbols(Qpsk.constellation().points(), &mut sent);
        for (index, sample) in frame.as_mut_slice().iter_mut().enumerate() {
            let phase = std::f32::consts::FRAC_PI_4 * f32::from(index % period < rotated_count);
            *sample += sent[index] * mimo_core::C32::cis(phase);
        }
        for answer in identifier.identify(frame.view()).unwrap() {
            let name = answer.modulation.as_deref();
            assert!(matches!(name, None | Some("QPSK")), "{rotated_count} of {period}: {name:?}");
        }
    }
}

#[test]
fn bpsk_headers_do_not_change_the_payloads_name() {
    let (config, mut random) = (configure(Kind::Linear(Qam16)), Stream::new(32, 0));
    let draw = |k: usize| {
        let constellation = if k % 500 < 120 { Bpsk } else { Qam16 }.constellation();
        to_c64(constellation.points()[random.random_index(constellation.points().len())])
    };
    let symbols: Vec<C64> = (0..SYMBOL_COUNT).map(draw).collect();
    check_answers(
        &config.add_noise(&[config.modulate(&symbols)], &mut random),
        "16QAM",
        Some("BPSK"),
    );
}

#[test]
fn a_short_burst_may_open_with_an_unmodulated_carrier() {
    let config = SignalConfig { samples: 2500, ..configure(Kind::Linear(Qpsk)) };
    let mut random = Stream::new(33, 0);
    let draw = |k| match k {
        150..220 => C64::cis(FRAC_PI_4),
        220..360 => C64::cis(FRAC_PI_4 * (2 * random.random_index(4) + 1) as f64),
        _ => C64::ZERO,
    };
    let symbols: Vec<C64> = (0..600).map(draw).collect();
    check_answers(&config.add_noise(&[config.modulate(&symbols)], &mut random), "QPSK", None);
}

#[test]
fn an_iq_image_that_overlaps_the_signal_is_removed() {
    let frame = configure(Kind::Linear(Qam16)).receive(&mut Stream::new(34, 0));
    let row = frame.row(0);
    let impair = |_, n: usize| C32::new(row[n + 1].re, 0.6 * row[n + 1].im + 0.6 * row[n].im);
    let answer = check_answers(&Frame::from_fn(1, row.len() - 1, impair), "16QAM", None);
    assert!(answer.snr_db.unwrap() > 20.0, "{:?}", answer.snr_db);
}

#[test]
fn clipped_psk_is_not_fsk() {
    for (seed, modulation) in (0..).zip([Qpsk, Psk8]) {
        let config = SignalConfig { snr_db: 30.0, ..configure(Kind::Linear(modulation)) };
        let clip = |z: C32| C32::new(z.re.clamp(-0.5, 0.5), z.im.clamp(-0.5, 0.5));
        let frame = map_samples(&config.receive(&mut Stream::new(35, seed)), clip);
        check_answers(&frame, modulation.name(), None);
    }
}

#[test]
fn a_tilted_passband_neither_adds_nor_hides_a_rotation() {
    for (kind, name) in [(Kind::Linear(Qpsk), "QPSK"), (Kind::QuarterPiQpsk, "pi/4-QPSK")] {
        let frame = configure(kind).receive(&mut Stream::new(36, 0));
        // 8 dB per symbol rate.
        let tilt = |f: f64| 10f64.powf(0.4 * ((f - 0.06) * SPS).clamp(-0.8, 0.8));
        check_answers(&filter_frame(frame.view(), &tilt), name, None);
    }
}

#[test]
fn doppler_that_is_corrected_in_steps_is_tracked() {
    for (seed, (modulation, step)) in
        (0..).zip([(Bpsk, 0.2), (Qpsk, 0.2), (Qpsk, 0.13), (Psk8, 0.08)])
    {
        let (config, mut random) = (configure(Kind::Linear(modulation)), Stream::new(37, seed));
        let (mut samples, mut phase) = (config.transmit(&mut random), 0.0);
        for (n, z) in samples.iter_mut().enumerate() {
            phase += ((n as f64 / 5000.0 + 0.3).fract() - 0.5) * step / SPS;
            *z *= C64::cis(TAU * phase);
        }
        check_answers(&config.add_noise(&[samples], &mut random), modulation.name(), None);
    }
}

#[test]
fn the_receivers_stopband_is_not_taken_for_the_noise_floor() {
    let config = SignalConfig { snr_db: 4.0, offset: 0.0, ..configure(Kind::Linear(Bpsk)) };
    let frame = config.receive(&mut Stream::new(38, 0));
    let filtered = filter_frame(frame.view(), &|f| taper(f * SPS, 0.85, 0.95).max(0.03));
    check_answers(&filtered, "BPSK", None);
}

#[test]
fn given_symbols_are_named_rotating_only_at_the_exact_angle() {
    let identifier = Identifier::new(Options::symbols()).unwrap();
    for (modulation, rotation, expected) in
        [(Qpsk, 0.125, Some("pi/4-QPSK")), (Bpsk, 0.25, Some("pi/2-BPSK")), (Qpsk, 0.115, None)]
    {
        let (mut random, mut symbols) = (Stream::new(39, 0), vec![C32::ZERO; 600]);
        random.fill_symbols(modulation.constellation().points(), &mut symbols);
        shift_carrier(&mut symbols, rotation);
        let config = SignalConfig { sps: 1.0, ..configure(Kind::Linear(modulation)) };
        let frame = config.add_noise(&[symbols.into_iter().map(to_c64).collect()], &mut random);
        assert_eq!(identifier.identify(frame.view()).unwrap()[0].modulation.as_deref(), expected);
    }
}
