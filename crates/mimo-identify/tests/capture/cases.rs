//! Particular captures and options.

use mimo_core::{C32, C64, Frame, FrameView, Modulation, Stream};
use mimo_identify::{Answer, Identifier, Options, ReadError, Source, Verdict, Waveform};

use crate::scenarios::generate_bursts;
use crate::waveforms::{BPSK, Kind, QAM16, QPSK, SignalConfig};

pub fn build_config(kind: Kind, sps: f64, offset: f64) -> SignalConfig {
    SignalConfig { sps, offset, ..SignalConfig::random(kind, &mut Stream::new(0, 0)) }
}

fn identify_with(options: Options, frame: &Frame) -> Vec<Answer> {
    Identifier::new(options).unwrap().identify(frame.view()).unwrap()
}

pub fn identify(frame: &Frame) -> Vec<Answer> {
    identify_with(Options::default(), frame)
}

/// The answers' names in alphabetical order, with "?" for none.
pub fn list_names(answers: &[Answer]) -> Vec<&str> {
    let mut names: Vec<_> =
        answers.iter().map(|a| a.modulation.as_deref().unwrap_or("?")).collect();
    names.sort_unstable();
    names
}

pub fn map_samples(frame: &Frame, change: impl Fn(C32) -> C32) -> Frame {
    Frame::from_fn(frame.antennas(), frame.samples(), |antenna, n| change(frame.row(antenna)[n]))
}

/// QPSK, 16QAM 6 dB weaker, BPSK and FSK, side by side.
fn generate_four_signals() -> Frame {
    let mut random = Stream::new(1, 0);
    let parts = [
        (build_config(QPSK, 8.0, -0.25), 1.0),
        (build_config(QAM16, 10.0, -0.08), 0.5),
        (build_config(BPSK, 25.0, 0.1), 0.5),
        (build_config(Kind::Fsk(2, 0.5, Some(0.5)), 12.0, 0.3), 1.0),
    ];
    let mut sum = vec![C64::ZERO; 16_384];
    for (part, gain) in parts {
        sum.iter_mut().zip(part.transmit(&mut random)).for_each(|(sum, z)| *sum += gain * z);
    }
    SignalConfig { snr_db: 25.0, ..parts[0].0 }.add_noise(&[sum], &mut random)
}

#[test]
fn separate_signals_get_separate_answers() {
    assert_eq!(list_names(&identify(&generate_four_signals())), ["16QAM", "BPSK", "MSK", "QPSK"]);
}

#[test]
fn a_band_selects_its_signal_and_answers_are_in_hertz() {
    let band = Some((-150e3, -10e3));
    let options = Options { sample_rate: Some(1e6), band, ..Options::default() };
    let answers = identify_with(options, &generate_four_signals());
    assert_eq!(list_names(&answers), ["16QAM"]);
    assert!((answers[0].symbol_rate.unwrap() - 100e3).abs() < 10.0);
    assert!((answers[0].carrier_offset.unwrap() + 80e3).abs() < 10.0);
    assert!((answers[0].snr_db.unwrap() - 20.0).abs() < 1.0);
}

#[test]
fn bursts_of_one_transmitter_are_pooled() {
    let scenario = generate_bursts(build_config(QPSK, 5.0, 0.07), 6, 400, &mut Stream::new(2, 0));
    let answers = identify(&scenario.frame);
    assert_eq!((list_names(&answers), answers[0].bursts.len()), (vec!["QPSK"], 6));
    assert!(answers[0].length.abs_diff(6 * 2000) < 6 * 50);
}

#[test]
fn time_multiplexed_transmitters_get_separate_answers() {
    let mut random = Stream::new(3, 0);
    for second in [build_config(QAM16, 5.0, 0.07), build_config(QAM16, 5.5, 0.07)] {
        let first = SignalConfig { samples: 6000, ..build_config(QPSK, 5.0, 0.07) };
        let slots = [first, SignalConfig { samples: 4000, ..second }].repeat(2);
        let sent =
            slots.iter().flat_map(|slot| [vec![C64::ZERO; 3000], slot.transmit(&mut random)]);
        let answers = identify(&first.add_noise(&[sent.flatten().collect()], &mut random));
        assert_eq!(list_names(&answers), ["16QAM", "QPSK"]);
        assert!(answers[0].length.abs_diff(12_000) < 200 && answers[1].start.abs_diff(12_000) < 50);
    }
}

#[test]
fn frames_are_pooled() {
    let mut random = Stream::new(4, 0);
    let config = SignalConfig { samples: 2000, ..build_config(QAM16, 4.0, 0.02) };
    let frames: Vec<Frame> = (0..4).map(|_| config.receive(&mut random)).collect();
    let views: Vec<FrameView<'_>> = frames.iter().map(Frame::view).collect();
    let answers = Identifier::new(Options::default()).unwrap().identify_pooled(&views).unwrap();
    assert_eq!((list_names(&answers), answers[0].length), (vec!["16QAM"], 8000));
}

#[test]
fn symbols_are_recognised() {
    let (mut random, mut symbols) = (Stream::new(5, 0), vec![C32::ZERO; 3000]);
    for modulation in Modulation::ALL {
        random.fill_symbols(modulation.constellation().points(), &mut symbols);
        let sent = symbols.iter().map(|&z| mimo_core::to_c64(z)).collect();
        let config = SignalConfig {
            sps: 1.0,
            ..SignalConfig::random(Kind::Linear(modulation), &mut random)
        };
        let answers = identify(&config.add_noise(&[sent], &mut random));
        assert_eq!(
            (list_names(&answers), answers[0].symbol_rate),
            (vec![modulation.name()], Some(1.0))
        );
    }
}

#[test]
fn known_parameters_are_used() {
    let config = SignalConfig { rolloff: Some(0.25), ..build_config(QPSK, 4.0, 0.03) };
    let frame = config.receive(&mut Stream::new(6, 0));
    let with = |sps| Options { sps: Some(sps), rolloff: Some(0.25), ..Options::default() };
    // The line refines a rate that is only nominal.
    let answers = identify_with(with(4.01), &frame);
    assert_eq!(list_names(&answers), ["QPSK"]);
    assert!((answers[0].bandwidth.unwrap() - 1.25 / 4.0).abs() < 1e-4);
    for wrong in [2.0, 3.5, 8.0] {
        assert_eq!(list_names(&identify_with(with(wrong), &frame)), ["?"]);
    }
}

#[test]
fn identify_is_invariant_to_scale_phase_conjugation_and_quantisation() {
    let frame = build_config(QPSK, 4.4, 0.06).receive(&mut Stream::new(7, 0));
    let changes: [fn(C32) -> C32; 5] = [
        |z| z * 1e-30,
        |z| z * 1e30,
        |z| z * C32::cis(1.0),
        |z| z.conj(),
        |z| C32::new((3.0 * z.re - 0.6).round(), (3.0 * z.im - 0.6).round()),
    ];
    for change in changes {
        assert_eq!(list_names(&identify(&map_samples(&frame, change))), ["QPSK"]);
    }
}

#[test]
fn dead_and_repeated_antennas_add_no_stream() {
    let one = build_config(QAM16, 4.4, 0.06).receive(&mut Stream::new(8, 0));
    for gain in [0.0, 1.0] {
        let answers =
            identify(&Frame::from_fn(2, one.samples(), |i, n| one.row(0)[n] * [gain, 1.0][i]));
        assert_eq!((list_names(&answers), answers[0].tx_antennas), (vec!["16QAM"], Some(1)));
    }
}

#[test]
fn real_samples_are_not_bpsk() {
    let mut random = Stream::new(9, 0);
    let real = |config: SignalConfig, random: &mut Stream| {
        map_samples(&config.receive(random), |z| z.re.into())
    };
    assert_eq!(list_names(&identify(&real(build_config(QPSK, 10.0, 0.2), &mut random))), ["QPSK"]);
    let audio = real(build_config(QPSK, 10.0, 0.2), &mut random);
    for rotation in [C32::I, C32::new(1.0, 1.0)] {
        assert_eq!(list_names(&identify(&map_samples(&audio, |z| z * rotation))), ["QPSK"]);
    }
    let speech = identify(&real(build_config(Kind::Dsb, 6.0, 0.0), &mut random));
    assert!(speech.iter().all(|answer| answer.modulation.is_none()));
}

#[test]
fn noise_and_silence_are_no_signal() {
    for (index, samples) in [32, 100, 1000, 20_000, 300_000].into_iter().enumerate() {
        let mut noise = Frame::zeros(1, samples);
        assert_eq!(identify(&noise)[0].verdict, Verdict::NoSignal);
        Stream::new(10, index as u64).fill_gaussian(1.0, noise.as_mut_slice());
        assert!(samples < 1000 || identify(&noise)[0].verdict == Verdict::NoSignal);
        let impulses = map_samples(&noise, |z| if z.re > 2.0 { z * 30.0 } else { z });
        let steps = [0.6, 1.0, 2.0].map(|gain| {
            map_samples(&noise, |z| C32::new((gain * z.re).round(), (gain * z.im).round()))
        });
        let draw_uniform =
            map_samples(&noise, |z| C32::new((0.7 * z.re).floor(), (0.7 * z.im).floor()));
        let draw_uniform = (samples >= 1000).then_some(&draw_uniform);
        for frame in steps.iter().chain([&noise, &impulses]).chain(draw_uniform) {
            assert!(identify(frame).iter().all(|answer| answer.verdict != Verdict::Identified));
        }
    }
}

#[test]
fn non_linear_signals_get_their_name_and_waveform() {
    let cases = [
        (Kind::Fsk(2, 1.0, None), Some("2FSK"), Some(Waveform::Fsk)),
        (Kind::Fsk(2, 8.0, None), Some("2FSK"), Some(Waveform::Fsk)),
        (Kind::Fsk(2, 0.5, None), Some("MSK"), Some(Waveform::Fsk)),
        (Kind::Fm, Some("FM"), Some(Waveform::Analog)),
        (Kind::Ask(2), Some("OOK"), Some(Waveform::Ook)),
        (Kind::Am, Some("AM"), Some(Waveform::Analog)),
        (Kind::Chirp, Some("CSS"), Some(Waveform::Chirp)),
        (Kind::Tone, Some("CW"), Some(Waveform::Tone)),
        (Kind::Ssb, None, None),
    ];
    for (index, (kind, name, waveform)) in (0..).zip(cases) {
        let sps = if kind == Kind::Fsk(2, 8.0, None) { 100.0 } else { 5.0 };
        let config = SignalConfig { snr_db: 24.0, ..build_config(kind, sps, 0.07) };
        let answers = identify(&config.receive(&mut Stream::new(11, index)));
        let [answer] = &answers[..] else { panic!("{kind:?}: {answers:?}") };
        assert_eq!((answer.modulation.as_deref(), answer.waveform), (name, waveform), "{kind:?}");
        assert_eq!(answer.reason, answer.reason_code.as_ref().map(ToString::to_string));
        assert!(name.is_none() || !answer.plots.is_empty());
    }
}

#[test]
fn restricted_modulations_make_other_signals_unknown() {
    let frame = generate_four_signals();
    let identify_among = |names: &[&str]| {
        let mut options = Options::default();
        options.restrict_modulations(names).unwrap();
        identify_with(options, &frame)
    };
    assert_eq!(list_names(&identify_among(&["gmsk", "OOK"])), ["?", "?", "?", "MSK"]);
    assert_eq!(
        list_names(&identify_among(&["BPSK", "QPSK", "16QAM"])),
        ["16QAM", "?", "BPSK", "QPSK"]
    );
    assert!(Options::default().restrict_modulations(&["SSB"]).is_err());
}

/// Noise of any length, with one burst in it, made as it is read.
struct GeneratedSource {
    samples: u64,
    burst: Frame,
    start: u64,
}

impl Source for GeneratedSource {
    fn antennas(&self) -> usize {
        1
    }

    fn samples(&self) -> u64 {
        self.samples
    }

    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError> {
        assert!(out.samples() < 1 << 21, "the window is not bounded");
        Stream::new(12, start).fill_gaussian(0.05, out.as_mut_slice());
        for (n, z) in (start..).zip(out.as_mut_slice()) {
            *z += self.burst.row(0).get(n.wrapping_sub(self.start) as usize).unwrap_or(&C32::ZERO);
        }
        Ok(())
    }
}

#[test]
fn a_short_burst_is_found_in_a_long_capture() {
    let config = SignalConfig { samples: 4000, snr_db: 60.0, ..build_config(QPSK, 4.0, -0.2) };
    let burst = config.receive(&mut Stream::new(12, 0));
    // The burst straddles two segments.
    let source = GeneratedSource { samples: 8 << 20, burst, start: (5 << 20) - 1500 };
    let reports = std::sync::Mutex::new(Vec::new());
    let identifier = Identifier::new(Options::default()).unwrap();
    let capture =
        identifier.identify_capture(&source, &|fraction| reports.lock().unwrap().push(fraction));
    let answers = capture.unwrap().answers;
    assert_eq!(list_names(&answers), ["QPSK"]);
    assert!(answers[0].start.abs_diff(source.start) < 40 && answers[0].length.abs_diff(4000) < 80);
    let reports = reports.into_inner().unwrap();
    assert!(reports.is_sorted() && reports.last() == Some(&1.0));
}
