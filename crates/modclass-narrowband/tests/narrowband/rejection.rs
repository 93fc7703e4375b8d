//! Signals of other families, which no model may take.

use mimo_core::{C32, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper, fft, shift_carrier};
use modclass_narrowband::{Settings, search};
use relay_sim::{NarrowbandParams, WaveformKind};

use crate::{add_noise, build_params, list_names, transmit};

const SPS: usize = 8;

fn draw_symbols(modulation: Modulation, count: usize, stream: &mut Stream) -> Vec<C32> {
    let mut symbols = vec![C32::ZERO; count];
    stream.fill_symbols(modulation.constellation().points(), &mut symbols);
    symbols
}

/// Root-raised-cosine pulses of unit power, or rectangular ones.
fn shape_pulses(symbols: &[C32], is_rectangular: bool) -> Vec<C32> {
    let mut samples: Vec<C32> = symbols.iter().flat_map(|&symbol| [symbol; SPS]).collect();
    if !is_rectangular {
        let shaper = PulseShaper::new(Pulse::with_rolloff(0.35).unwrap(), SPS as f64).unwrap();
        shaper.shape(symbols, 0.3, &mut samples);
        samples.iter_mut().for_each(|sample| *sample *= (SPS as f32).sqrt());
    }
    shift_carrier(&mut samples, 0.06);
    samples
}

#[test]
fn linear_modulations_are_not_taken_with_any_pulse_clipping_or_carrier_leak() {
    let modulations = [
        Modulation::Bpsk,
        Modulation::Qpsk,
        Modulation::Psk8,
        Modulation::Pam4,
        Modulation::Qam16,
        Modulation::Apsk16,
    ];
    for (index, modulation) in (0..).zip(modulations) {
        for (is_rectangular, leak, limit) in [
            (false, 0.0, 9.0),
            (true, 0.0, 9.0),
            (false, 0.3, 9.0),
            (true, 0.3, 9.0),
            (false, 0.0, 0.3),
        ] {
            let stream = &mut Stream::new(20, index);
            let symbols: Vec<C32> =
                draw_symbols(modulation, 1500, stream).iter().map(|s| s + leak).collect();
            let mut samples = add_noise(shape_pulses(&symbols, is_rectangular), 0.02, stream);
            samples
                .iter_mut()
                .for_each(|z| *z = C32::new(z.re.clamp(-limit, limit), z.im.clamp(-limit, limit)));
            assert_eq!(
                list_names(&samples),
                [""; 0],
                "{modulation} {is_rectangular} {leak} {limit}"
            );
        }
    }
}

#[test]
fn offset_and_rotated_psk_are_not_fsk() {
    for (index, &kind) in (0..).zip(&WaveformKind::ALL[9..]) {
        for (rolloff, noise_variance) in [(0.2, 0.01), (0.5, 0.4), (1.0, 0.01)] {
            let (params, stream) = (
                NarrowbandParams { rolloff, ..build_params(kind, 8.0) },
                &mut Stream::new(21, index),
            );
            let samples = add_noise(transmit(&params, 1500, stream), noise_variance, stream);
            assert_eq!(list_names(&samples), [""; 0], "{kind} {rolloff}");
        }
    }
}

#[test]
fn ofdm_and_noise_are_not_taken() {
    let stream = &mut Stream::new(22, 0);
    let mut ofdm = Vec::new();
    for _ in 0..200 {
        let mut symbol = draw_symbols(Modulation::Qpsk, 64, stream);
        symbol[20..44].fill(C32::ZERO);
        fft::inverse(&mut symbol, 64);
        ofdm.extend(symbol[48..].iter().chain(&symbol));
    }
    for samples in [ofdm, vec![C32::ZERO; 300], vec![C32::ZERO; 20_000], vec![C32::ONE; 20_000]] {
        assert_eq!(list_names(&add_noise(samples, 0.1, stream)), [""; 0]);
    }
}

#[test]
fn a_separate_tone_beside_qpsk_is_cw() {
    let stream = &mut Stream::new(23, 0);
    let qpsk = shape_pulses(&draw_symbols(Modulation::Qpsk, 2000, stream), false);
    let samples =
        qpsk.iter().zip(0..).map(|(z, n)| z + 0.25 * C32::cis(-1.875 * n as f32)).collect();
    let samples = add_noise(samples, 0.02, stream);
    assert_eq!(list_names(&samples), ["CW"]);
    let result = search(&samples, &Settings::default());
    assert!(
        !result.is_complete && !result.explained.iter().any(|region| region.band.contains(0.06))
    );
}

#[test]
fn degenerate_input_gives_no_signal() {
    let mut impulse = vec![C32::ZERO; 5000];
    impulse[2500] = C32::new(f32::MAX, -f32::MAX);
    let constants = [C32::ZERO, C32::ONE, C32::new(f32::NAN, 0.0), C32::new(f32::INFINITY, 0.0)];
    for samples in
        constants.map(|z| vec![z; 5000]).into_iter().chain([vec![], vec![C32::ONE], impulse])
    {
        assert_eq!(list_names(&samples), [""; 0]);
    }
}

#[test]
fn rectangular_phase_steps_are_not_fsk() {
    for (index, step) in (0..).zip([std::f32::consts::FRAC_PI_2, std::f32::consts::FRAC_PI_4]) {
        let stream = &mut Stream::new(24, index);
        let modulation = [Modulation::Bpsk, Modulation::Qpsk][index as usize];
        let symbols = draw_symbols(modulation, 1000, stream).into_iter().zip(0..);
        let rotated: Vec<C32> = symbols.map(|(z, k)| z * C32::cis(step * k as f32)).collect();
        assert_eq!(list_names(&add_noise(shape_pulses(&rotated, true), 1e-3, stream)), [""; 0]);
    }
}

#[test]
fn linear_modulation_with_a_dc_offset_a_spur_and_impulses_is_not_named() {
    let modulations = [Modulation::Bpsk, Modulation::Qpsk, Modulation::Psk8, Modulation::Qam16];
    for index in 0..60 {
        let stream = &mut Stream::new(25, index);
        let symbols = draw_symbols(modulations[index as usize % modulations.len()], 2000, stream);
        let mut samples = add_noise(shape_pulses(&symbols, false), 0.1, stream);
        let offset = 2.0 + 8.0 * stream.uniform() as f32;
        let spur_step = std::f32::consts::TAU * 0.12 * stream.uniform() as f32;
        for (n, z) in samples.iter_mut().enumerate() {
            *z += offset + 0.3 * C32::cis(spur_step * n as f32);
            if stream.random_index(500) == 0 {
                let [magnitude, angle] = [50.0, 6.3].map(|max| (max * stream.uniform()) as f32);
                *z += C32::from_polar(magnitude, angle);
            }
        }
        let names = list_names(&samples);
        assert!(names.iter().all(|&name| name == "CW"), "capture {index}: {names:?}");
    }
}

/// A tone that hops among twelve subcarriers, and later bursts of π/4-QPSK beside them, as an
/// NB-IoT device sends for random access and for data.
#[test]
fn hopping_tones_and_the_side_lobes_of_bursts_are_not_on_off_keying() {
    for index in 0..4 {
        let stream = &mut Stream::new(26, index);
        let (mut samples, mut phase) = (vec![C32::ZERO; 8000], 0f32);
        for _ in 0..60 {
            let step = std::f32::consts::TAU * (0.03 + 0.012 * stream.random_index(12) as f32);
            for _ in 0..400 {
                phase = (phase + step) % std::f32::consts::TAU;
                samples.push(C32::cis(phase));
            }
        }
        for _ in 0..2 {
            samples.extend([C32::ZERO; 10_000]);
            let symbols = draw_symbols(Modulation::Qpsk, 400, stream).into_iter().zip(0..);
            let rotate = |(z, k)| [z * C32::cis(std::f32::consts::FRAC_PI_4 * k as f32); 23];
            samples.extend(symbols.flat_map(rotate));
        }
        shift_carrier(&mut samples, -0.1);
        assert_eq!(list_names(&add_noise(samples, 1e-4, stream)), [""; 0], "capture {index}");
    }
}

#[test]
fn noisy_half_pi_bpsk_is_not_msk() {
    // An Es/N0 of 9 dB.
    let params = NarrowbandParams { rolloff: 0.42, ..build_params(WaveformKind::Pi2Bpsk, 8.0) };
    for index in 0..20 {
        let stream = &mut Stream::new(27, index);
        let samples = add_noise(transmit(&params, 2000, stream), 1.0, stream);
        assert_eq!(list_names(&samples), [""; 0], "capture {index}");
    }
}
