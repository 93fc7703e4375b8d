//! The whole receiver, on captures whose symbols are known.

mod bursts;
mod scene;
mod selection;
mod windows;

use std::assert_matches;
use std::f64::consts::TAU;

use blind_sync::{
    Band, CaptureAnalysis, Error, Settings, Shape, SpectrumSummary, SymbolSegment, Waveform,
    analyse, estimate_symbol_rate,
};
use mimo_core::{C32, C64, Frame, FrameView, Modulation, Stream, to_c32, to_c64, to_db};
use mimo_dsp::{Pulse, PulseShaper};
use proptest::prelude::*;

const SPS: f64 = 5.37;
const CARRIER: f64 = 0.123;

fn analyse_default(frame: FrameView<'_>) -> Result<CaptureAnalysis, Error> {
    analyse(&frame, &Settings::default(), &|_| ())
}

/// 16QAM symbols, and their waveform at an Es/N0 of 25 dB.
fn generate_capture(count: usize, rolloff: f64) -> (Vec<C32>, Vec<C32>) {
    let (mut random, mut symbols) = (Stream::new(1, 0), vec![C32::ZERO; count]);
    random.fill_symbols(Modulation::Qam16.constellation().points(), &mut symbols);
    let mut samples = vec![C32::ZERO; (count as f64 * SPS) as usize];
    let shaper = PulseShaper::new(Pulse::with_rolloff(rolloff).unwrap(), SPS).unwrap();
    shaper.shape(&symbols, 0.3, &mut samples);
    let noise_var = FrameView::single(&samples).mean_power() * SPS / mimo_core::from_db(25.0);
    let mut noise = samples.clone();
    random.fill_gaussian(noise_var as f32, &mut noise);
    let carrier = |n: usize| to_c32(C64::cis(TAU * CARRIER * n as f64));
    (symbols, samples.iter().zip(noise).enumerate().map(|(n, (z, w))| z * carrier(n) + w).collect())
}

/// The SNR of `received` against `sent`, at the best delay, gain and phase.
fn measure_snr_db(sent: &[C32], received: &[C32]) -> f64 {
    let at = |delay: usize| {
        let pairs = || sent[delay..].iter().zip(received).map(|(&a, &b)| (to_c64(a), to_c64(b)));
        let signal_energy = pairs().map(|(a, b)| a.conj() * b).sum::<C64>().norm_sqr()
            / pairs().map(|(a, _)| a.norm_sqr()).sum::<f64>();
        to_db(signal_energy / (pairs().map(|(_, b)| b.norm_sqr()).sum::<f64>() - signal_energy))
    };
    (0..10).map(at).fold(f64::MIN, f64::max)
}

#[test]
fn symbols_are_recovered_within_1_db_of_the_matched_filter_bound() {
    for rolloff in [0.1, 0.35, 0.9] {
        let (sent, samples) = generate_capture(6000, rolloff);
        let signals = analyse_default(FrameView::single(&samples)).unwrap().signals;
        let [signal] = &signals[..] else { panic!("{} signals", signals.len()) };
        assert_eq!(signal.waveform, Waveform::Linear);
        assert!((signal.symbol_rate.unwrap() * SPS - 1.0).abs() < 1e-5);
        assert!((signal.band.centre() - CARRIER).abs() < 1e-6);
        let shape = signal.shape.unwrap();
        assert!(
            matches!(shape, Shape::RootRaisedCosine(_)) && (shape.rolloff() - rolloff).abs() < 0.07
        );
        assert!(measure_snr_db(&sent, signal.symbol_segments[0].symbols.row(0)) > 24.0);
    }
}

#[test]
fn estimate_symbol_rate_is_accurate_on_symbols_and_none_on_noise() {
    let estimate = |samples: &[C32]| {
        estimate_symbol_rate(&FrameView::single(samples), &Settings::default()).unwrap()
    };
    for (count, rolloff) in [(400, 0.9), (1000, 0.35), (6000, 0.1)] {
        let (_, mut samples) = generate_capture(count, rolloff);
        // The timing error accumulated over the capture stays under a tenth of a symbol.
        let drift_symbols = (estimate(&samples).unwrap() * SPS - 1.0) * count as f64;
        assert!(drift_symbols.abs() < 0.1, "{drift_symbols} in {count} symbols");
        Stream::new(2, count as u64).fill_gaussian(1.0, &mut samples);
        assert_eq!(estimate(&samples), None);
    }
}

#[test]
fn two_path_channel_is_equalised() {
    let (sent, direct) = generate_capture(6000, 0.35);
    let multipath: Vec<C32> = direct[7..].iter().zip(&direct).map(|(a, b)| a + b * 0.4).collect();
    let signals = analyse_default(FrameView::single(&multipath)).unwrap().signals;
    // Unequalised, the second path would limit the SNR to 8 dB.
    assert!(measure_snr_db(&sent, signals[0].symbol_segments[0].symbols.row(0)) > 21.0);
}

#[test]
fn long_signal_is_subsampled_and_keeps_its_full_duration() {
    let (_, samples) = generate_capture(30_000, 0.35);
    let settings = Settings { max_symbols: 4000, ..Settings::default() };
    let signals = analyse(&FrameView::single(&samples), &settings, &|_| ()).unwrap().signals;
    let symbols: usize =
        signals[0].symbol_segments.iter().map(|segment| segment.symbols.samples()).sum();
    assert!((3000..5000).contains(&symbols));
    assert_eq!((signals[0].bursts.len(), signals[0].duration()), (1, samples.len() as u64));
}

#[test]
fn short_pause_is_excluded_from_the_symbols() {
    let (_, mut samples) = generate_capture(3000, 0.35);
    samples[8000..8100].fill(C32::ZERO);
    let signals = analyse_default(FrameView::single(&samples)).unwrap().signals;
    let [before, after] = &signals[0].symbol_segments[..] else { panic!("{signals:?}") };
    // The matched filter spreads each edge over the pulse's main lobe and first side lobes.
    let error = before.span.end.abs_diff(8000).max(after.span.start.abs_diff(8100));
    assert!((error as f64) < 4.0 * SPS, "{:?} {:?}", before.span, after.span);
}

#[test]
fn spectrum_summary_has_the_expected_densities() {
    let mut samples = vec![C32::ZERO; 50_000];
    Stream::new(2, 0).fill_gaussian(100.0, &mut samples);
    samples.iter_mut().zip(0..).for_each(|(z, n)| *z += 10.0 * C32::I.powu(n % 4));
    let overview = SpectrumSummary::from_source(&FrameView::single(&samples)).unwrap();
    let spectrum: Vec<f64> = overview.spectrum_db.iter().copied().map(f64::from).collect();
    assert_eq!(
        (overview.band, mimo_core::argmax(&spectrum)),
        (Band::COMPLEX, spectrum.len() * 3 / 4)
    );
    assert!((spectrum[..200].iter().sum::<f64>() / 200.0 - 20.0).abs() < 0.3);
}

#[test]
fn invalid_input_error_names_the_value() {
    let mut frame = Frame::zeros(2, 1_200_000);
    frame.row_mut(1)[1_100_000] = C32::new(f32::NAN, 0.0);
    assert!(analyse_default(frame.view()).unwrap_err().to_string().contains("1100000"));
    assert_matches!(analyse_default(Frame::zeros(1, 31).view()), Err(Error::TooShort(31)));
    assert_matches!(analyse_default(Frame::zeros(17, 99).view()), Err(Error::Antennas(17)));
    let settings = Settings { band: Band { low: 0.2, high: 0.1 }, ..Settings::default() };
    assert_matches!(analyse(&frame.view(), &settings, &|_| ()), Err(Error::BadSetting { .. }));
    let settings = Settings { max_symbols: 100, ..Settings::default() };
    let error = analyse(&frame.view(), &settings, &|_| ()).unwrap_err();
    assert_eq!(error.to_string(), "`max_symbols` must be at least 256, got 100");
}

/// Segments of tones, keyed carriers, steps, impulses and noise, of any size.
fn arbitrary_samples() -> impl Strategy<Value = Vec<C32>> {
    let segment = (0..6u8, 1..1500usize, 1..40usize, -0.5..0.5f64, prop_oneof![-2..2, -44..37]);
    let render = |(kind, length, period, frequency, exponent): (u8, usize, usize, f64, i32)| {
        let mut noise = vec![C32::ZERO; length];
        Stream::new(length as u64, 0).fill_gaussian(1.0, &mut noise);
        let sample = move |n: usize| {
            let held = to_c64(noise[n / period]);
            let z = [
                C64::ZERO,
                C64::ONE,
                held,
                held.re.signum().into(),
                f64::from(n.is_multiple_of(period)).into(),
                to_c64(noise[n]),
            ];
            to_c32(
                z[usize::from(kind)]
                    * C64::from_polar(10f64.powi(exponent), TAU * frequency * n as f64),
            )
        };
        (0..length).map(sample)
    };
    prop::collection::vec(segment, 1..5)
        .prop_map(move |segments| segments.into_iter().flat_map(render).collect())
}

proptest! {
    #[test]
    fn any_capture_gives_well_formed_signals(
        samples in arbitrary_samples(),
        antennas in 1..4usize,
        samples_per_symbol in prop::option::weighted(0.3, prop_oneof![1.001..30.0, 30.0..1e9]),
        rolloff in prop::option::weighted(0.2, prop_oneof![Just(0.0), 0.0..=1.0]),
        band in prop::option::weighted(0.3, (-0.5..0.49f64, 1e-6..1.0f64)),
    ) {
        let count = samples.len() / antennas;
        let frame = FrameView::new(&samples[..count * antennas], antennas).unwrap();
        let band = band.map_or(Band::COMPLEX, |(low, width)| Band { low, high: (low + width).min(0.5) });
        let settings = Settings { samples_per_symbol, rolloff, band, ..Settings::default() };
        let analysis = analyse(&frame, &settings, &|_| ());
        prop_assert_eq!(analysis.is_ok(), count >= 32);
        for signal in analysis.iter().flat_map(|analysis| &analysis.signals) {
            prop_assert!(signal.band.width() > 0.0 && signal.band.centre().abs() <= 0.5);
            prop_assert!(signal.bursts.is_sorted_by(|a, b| a.end < b.start));
            prop_assert!(signal.bursts.last().is_some_and(|last| last.end <= count as u64));
            prop_assert_eq!(signal.waveform == Waveform::Linear, !signal.symbol_segments.is_empty());
            for SymbolSegment { symbols, .. } in &signal.symbol_segments {
                prop_assert!(symbols.samples() >= 32 && symbols.view().check_finite().is_ok());
            }
        }
    }
}
