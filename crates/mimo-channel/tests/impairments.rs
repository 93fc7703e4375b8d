//! Hardware impairments, shaping, codes and stream powers against their theory.

use std::assert_matches;
use std::f64::consts::TAU;

use mimo_channel::{
    CarrierOffsets, Error, ImpulsiveNoise, IqImbalance, MaxwellBoltzmann, Noise, PhaseNoise,
    RappAmplifier, SpaceTimeEncoder, StreamPowers, propagate,
};
use mimo_core::{
    C32, C64, Frame, Matrix, Modulation, SpaceTimeCode, Stream, from_db, to_c64, to_db,
};

const SAMPLE_COUNT: usize = 100_000;

fn create_ones(antenna_count: usize, sample_count: usize) -> Frame {
    Frame::from_fn(antenna_count, sample_count, |_, _| C32::ONE)
}

fn compute_phase_steps(row: &[C32]) -> Vec<f64> {
    row.array_windows().map(|[a, b]| to_c64(b * a.conj()).arg()).collect()
}

/// Checks a sample mean to within four of its standard errors.
#[track_caller]
fn assert_mean(values: impl Iterator<Item = f64>, expected: f64) {
    let values: Vec<_> = values.collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let standard_error = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>().sqrt() / count;
    assert!(
        (mean - expected).abs() < 4.0 * standard_error,
        "{mean} ± {standard_error}, expected {expected}"
    );
}

#[test]
fn phase_noise_is_a_wiener_process_per_oscillator() {
    let variance = 2f64.to_radians().powi(2);
    let mut common = create_ones(2, 1000);
    PhaseNoise::common(2.0).unwrap().apply(&mut Stream::new(1, 0), &mut common);
    assert_eq!(common.row(0), common.row(1));
    assert_mean(compute_phase_steps(common.row(0)).iter().map(|step| step * step), variance);

    let mut frame = create_ones(2, SAMPLE_COUNT);
    PhaseNoise::per_antenna(2.0).unwrap().apply(&mut Stream::new(1, 0), &mut frame);
    let [first, second] = [0, 1].map(|antenna| compute_phase_steps(frame.row(antenna)));
    assert_mean(first.iter().zip(&second).map(|(a, b)| a * b), 0.0);
    for lag in [1, 10, 300] {
        assert_mean(
            second.chunks_exact(lag).map(|steps| steps.iter().sum::<f64>().powi(2)),
            lag as f64 * variance,
        );
    }
}

#[test]
fn carrier_offsets_are_constant_and_uniform_across_antennas() {
    let mut frame = create_ones(2000, 300);
    CarrierOffsets::new(0.03).unwrap().apply(&mut Stream::new(2, 0), &mut frame);
    let estimate_offset = |row| {
        let steps = compute_phase_steps(row);
        assert!(steps.iter().all(|step| (step - steps[0]).abs() < 1e-5));
        steps[0] / TAU
    };
    let offsets: Vec<_> = frame.rows().map(estimate_offset).collect();
    assert_mean(offsets.iter().copied(), 0.0);
    assert_mean(offsets.iter().map(|offset| offset * offset), 0.03 * 0.03 / 3.0);
}

#[test]
fn iq_imbalance_has_the_theoretical_image_rejection_ratio_and_unit_gain() {
    for (gain_db, phase_deg) in [(1.0, 5.0), (0.3, 0.0), (0.0, 2.0), (6.0, 40.0)] {
        let mut frame = Frame::from_fn(16, 2, |_, time| [C32::ONE, C32::I][time]);
        IqImbalance::new(gain_db, phase_deg).unwrap().apply(&mut Stream::new(3, 0), &mut frame);
        let (g, cos) = (from_db(gain_db / 2.0), f64::to_radians(phase_deg).cos());
        let expected_db = to_db((1.0 + 2.0 * g * cos + g * g) / (1.0 - 2.0 * g * cos + g * g));
        for row in frame.rows() {
            // z → μ z + ν z*.
            let [mu, nu] = [-C32::I, C32::I].map(|i| to_c64(row[0] + i * row[1]) / 2.0);
            assert!((to_db(mu.norm_sqr() / nu.norm_sqr()) - expected_db).abs() < 1e-3);
            assert!((mu.norm_sqr() + nu.norm_sqr() - 1.0).abs() < 1e-6);
        }
        assert!(frame.rows().any(|row| row != frame.row(0)), "the signs are random");
    }
}

#[test]
fn amplifier_follows_the_rapp_curve_and_preserves_the_reference_power() {
    for (backoff_db, smoothness, am_pm_deg) in
        [(3.0, 2.0, 10.0), (-20.0, 100.0, -90.0), (100.0, 0.5, 0.0)]
    {
        let mut input = Frame::zeros(2, 333);
        Stream::new(4, 0).fill_gaussian(0.25, &mut input.as_mut_slice()[1..]);
        let mut output = input.clone();
        RappAmplifier::new(backoff_db, smoothness, am_pm_deg).unwrap().apply(30..333, &mut output);
        let power = input.view().window(30..333).mean_power();
        assert!((output.view().window(30..333).mean_power() / power - 1.0).abs() < 1e-6);
        let compress = |x: C32| {
            let drive = to_c64(x).norm_sqr() / (power * from_db(backoff_db));
            // Scaled by max(d, 1), since dᵖ can overflow.
            let scale = drive.max(1.0);
            let gain = (scale.powf(-smoothness) + (drive / scale).powf(smoothness))
                .powf(-0.5 / smoothness)
                / scale.sqrt();
            to_c64(x)
                * C64::from_polar(gain, f64::to_radians(am_pm_deg) * 2.0 * drive / (1.0 + drive))
        };
        let gain = to_c64(output.row(0)[1]).norm() / compress(input.row(0)[1]).norm();
        for (&x, &y) in input.as_slice().iter().zip(output.as_slice()) {
            assert!((to_c64(y) - gain * compress(x)).norm() < 1e-5, "{x} → {y}");
        }
    }
}

#[test]
fn impulsive_noise_has_the_total_variance_and_the_mixture_tail() {
    let (noise, mut stream) = (ImpulsiveNoise::new(0.02, 20.0).unwrap(), Stream::new(5, 0));
    let background_var = noise.background_variance(0.6);
    assert!((background_var - 0.2).abs() < 1e-12);
    let mut frame = Frame::zeros(1, SAMPLE_COUNT);
    propagate(
        &Matrix::identity(1),
        &Noise::white(background_var).unwrap(),
        &mut stream,
        &mut frame,
    )
    .unwrap();
    noise.add_impulses(0.6, &mut stream, &mut frame).unwrap();
    let powers = || frame.as_slice().iter().map(|&z| to_c64(z).norm_sqr());
    assert_mean(powers(), 0.6);
    for threshold in [0.2f64, 1.0, 20.0] {
        let expected = 0.98 * (-threshold / 0.2).exp() + 0.02 * (-threshold / 20.2).exp();
        assert_mean(powers().map(|power| f64::from(power > threshold)), expected);
    }
}

#[test]
fn shaping_has_the_requested_entropy_and_unit_power() {
    for (modulation, loss_bits) in [
        (Modulation::Pam4, 0.99),
        (Modulation::Qam16, 0.5),
        (Modulation::Apsk32, 0.01),
        (Modulation::Qam256, 3.0),
    ] {
        let shaping = MaxwellBoltzmann::new(&modulation.constellation(), loss_bits).unwrap();
        let (points, probabilities) = (shaping.points(), shaping.probabilities());
        let entropy: f64 = probabilities.iter().map(|p| -p * p.log2()).sum();
        assert!((entropy - ((points.len() as f64).log2() - loss_bits)).abs() < 1e-8);

        let mut symbols = vec![C32::ZERO; SAMPLE_COUNT];
        shaping.fill_symbols(&mut Stream::new(6, 0), &mut symbols);
        assert_mean(symbols.iter().map(|&z| to_c64(z).norm_sqr()), 1.0);
        let get_probability =
            |z: &C32| probabilities[points.iter().position(|point| point == z).unwrap()];
        assert_mean(symbols.iter().map(|z| -get_probability(z).log2()), entropy);

        // ln P is linear in |x|².
        let pairs = points.iter().zip(probabilities).map(|(&z, p)| (to_c64(z).norm_sqr(), p.ln()));
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (first, last) = (pairs[0], pairs[pairs.len() - 1]);
        let slope = (last.1 - first.1) / (last.0 - first.0);
        assert!(
            pairs
                .iter()
                .all(|(power, log)| (first.1 + slope * (power - first.0) - log).abs() < 1e-4)
        );
    }
}

#[test]
fn shaping_leaves_psk_uniform_and_rejects_an_unreachable_entropy() {
    let psk = MaxwellBoltzmann::new(&Modulation::Psk8.constellation(), 0.5).unwrap();
    assert_eq!(psk.probabilities(), [0.125; 8]);
    let qam = Modulation::Qam16.constellation();
    assert_matches!(MaxwellBoltzmann::new(&qam, 2.0), Err(Error::EntropyLoss { limit: 2.0, .. }));
}

#[test]
fn encoded_antennas_are_orthogonal_with_unit_power() {
    for code in SpaceTimeCode::CODES {
        let mut symbols = vec![C32::ZERO; 5 * code.symbols_per_block()];
        Stream::new(7, 0).fill_symbols(Modulation::Psk8.constellation().points(), &mut symbols);
        let frame = SpaceTimeEncoder::new(code).encode(&symbols);
        assert_eq!(
            (frame.antennas(), frame.samples()),
            (code.antenna_count(), 5 * code.block_length())
        );
        let covariance =
            Matrix::from_frame(frame.view()).gram().scaled(1.0 / frame.samples() as f64);
        assert!(covariance.plus_diagonal(-1.0).norm_sqr() < 1e-11, "{code}");
    }
    let (a, b) = (C32::new(1.0, 2.0), C32::new(3.0, 4.0));
    let frame = SpaceTimeEncoder::new(SpaceTimeCode::Alamouti).encode(&[a, b, a]);
    assert_eq!(frame.as_slice(), [a, -b.conj(), a, C32::ZERO, b, a.conj(), C32::ZERO, a.conj()]);
}

#[test]
fn stream_powers_span_the_range_with_a_mean_of_one() {
    let (powers, mut frame) = (StreamPowers::new(3, 10.0).unwrap(), create_ones(3, 1));
    powers.apply(&mut frame).unwrap();
    assert!((frame.view().mean_power() - 1.0).abs() < 1e-6);
    for [stronger, weaker] in frame.as_slice().array_windows() {
        assert!((to_db(to_c64(stronger / weaker).norm_sqr()) - 5.0).abs() < 1e-5);
    }
    assert_eq!(StreamPowers::new(1, 10.0).unwrap().amplitudes(), [1.0]);
}

#[test]
fn invalid_parameter_errors_name_the_parameter() {
    for (name, error) in [
        ("`step_deg`", PhaseNoise::common(-1.0).err()),
        ("`max_offset`", CarrierOffsets::new(f64::NAN).err()),
        ("`phase_deg`", IqImbalance::new(1.0, 90.0).err()),
        ("`smoothness`", RappAmplifier::new(3.0, 0.0, 0.0).err()),
        ("`probability`", ImpulsiveNoise::new(f64::NAN, 10.0).err()),
        ("`range_db`", StreamPowers::new(2, -1.0).err()),
        (
            "`entropy_loss_bits`",
            MaxwellBoltzmann::new(&Modulation::Qam16.constellation(), -1.0).err(),
        ),
    ] {
        assert!(error.unwrap().to_string().contains(name), "{name}");
    }
}
