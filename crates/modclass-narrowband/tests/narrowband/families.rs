//! Each family's name and estimates.

use mimo_core::{C32, Stream};
use modclass_narrowband::Modulation;
use relay_sim::{LineCode, NarrowbandParams, WaveformKind};

use crate::{
    add_noise, assert_relative_error, build_params, find_only_signal, list_names, transmit,
};

#[test]
fn each_family_gets_its_name_and_carrier() {
    for (index, &kind) in (0..).zip(&WaveformKind::ALL[..Modulation::ALL.len()]) {
        let stream = &mut Stream::new(1, index);
        let signal = find_only_signal(&add_noise(
            transmit(&build_params(kind, 12.0), 1200, stream),
            0.1,
            stream,
        ));
        assert_eq!(signal.modulation.name(), kind.name());
        assert!((signal.band.centre - 0.07).abs() < 0.01, "{kind}: {:?}", signal.band);
        assert!((signal.probabilities.iter().map(|(_, p)| p).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn fsk_rate_and_deviation_do_not_depend_on_index_or_gaussian_filter() {
    let cases = [
        (WaveformKind::Fsk2, 0.25),
        (WaveformKind::Fsk2, 1.0),
        (WaveformKind::Fsk2, 15.0),
        (WaveformKind::Fsk4, 0.3),
    ];
    for (index, (kind, modulation_index)) in (0..).zip(cases) {
        for gaussian_bt in [None, Some(0.4)] {
            let (sps, stream) = (7.3 + 4.0 * modulation_index, &mut Stream::new(2, index));
            let params =
                NarrowbandParams { modulation_index, gaussian_bt, ..build_params(kind, sps) };
            let signal = find_only_signal(&add_noise(transmit(&params, 800, stream), 0.03, stream));
            assert_eq!(signal.modulation.name(), kind.name(), "{params:?}");
            // A tenth of a symbol over the burst.
            assert_relative_error(signal.symbol_rate, sps.recip(), 0.1 / 800.0 * 3.0);
            let outer_level = if kind == WaveformKind::Fsk4 { 1.5 } else { 0.5 };
            assert_relative_error(
                signal.frequency_deviation,
                outer_level * modulation_index / sps,
                0.06,
            );
        }
    }
}

#[test]
fn ook_chip_rate_does_not_depend_on_line_code() {
    for (index, line_code) in (0..).zip([LineCode::Nrz, LineCode::Manchester, LineCode::Pwm]) {
        let params = NarrowbandParams { line_code, ..build_params(WaveformKind::Ook, 41.7) };
        let stream = &mut Stream::new(3, index);
        let signal = find_only_signal(&add_noise(transmit(&params, 300, stream), 0.2, stream));
        assert_eq!(signal.modulation, Modulation::Ook);
        assert_relative_error(signal.symbol_rate, 41.7f64.recip(), 0.005);
    }
}

#[test]
fn soft_symbols_are_the_sent_bits() {
    let stream = &mut Stream::new(4, 0);
    let bits: Vec<bool> = (0..400).map(|_| stream.random_index(2) == 1).collect();
    let chips = || bits.iter().flat_map(|&bit| [bit; 16]);
    let integrate = |cycles: &mut f32, bit| {
        *cycles = (*cycles + if bit { 0.15 } else { 0.05 }) % 1.0;
        Some(C32::cis(std::f32::consts::TAU * *cycles))
    };
    let fsk: Vec<C32> = chips().scan(0.0, integrate).collect();
    let ook = chips().zip(0..).map(|(bit, n)| f32::from(bit) * C32::cis(0.5 * n as f32)).collect();
    for (samples, threshold) in [(fsk, 0.0), (ook, 0.5)] {
        let symbols = find_only_signal(&add_noise(samples, 0.03, stream)).symbols;
        let decisions: Vec<bool> = symbols.iter().map(|&symbol| symbol > threshold).collect();
        assert!(
            decisions.len() > 380 && bits.windows(decisions.len()).any(|sent| sent == decisions)
        );
    }
}

#[test]
fn binary_phase_modulation_with_a_residual_carrier_is_pm() {
    let stream = &mut Stream::new(5, 0);
    let phases: Vec<f32> = (0..2000).map(|_| [-1.1, 1.1][stream.random_index(2)]).collect();
    let samples = (0..16_000).map(|n| C32::cis(phases[n / 8] + 0.25 * n as f32)).collect();
    assert_eq!(list_names(&add_noise(samples, 0.01, stream)), ["PM"]);
}

#[test]
fn audio_tones_on_fm_are_not_fsk() {
    let stream = &mut Stream::new(6, 0);
    let (mut audio, mut phase, mut samples) = (0f32, 0f32, Vec::new());
    for _ in 0..1000 {
        let tone = [1200.0, 2200.0][stream.random_index(2)] / 24_000.0;
        for _ in 0..20 {
            audio = (audio + std::f32::consts::TAU * tone) % std::f32::consts::TAU;
            phase = (phase + 0.3 + 0.8 * audio.sin()) % std::f32::consts::TAU;
            samples.push(C32::cis(phase));
        }
    }
    assert_eq!(list_names(&add_noise(samples, 0.01, stream)), ["FM"]);
}

#[test]
fn speech_with_a_small_deviation_is_fm() {
    let stream = &mut Stream::new(7, 0);
    let phase = |n: usize| {
        let (time, level) = (n as f32, if n / 4000 % 3 == 1 { 0.4 } else { 0.0 });
        0.25 * time + level * ((0.11 * time).sin() + (0.173 * time).sin() + (0.239 * time).sin())
    };
    let samples = (0..24_000).map(|n| C32::cis(phase(n))).collect();
    assert_eq!(list_names(&add_noise(samples, 1e-3, stream)), ["FM"]);
}
