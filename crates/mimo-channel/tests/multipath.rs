//! The tapped delay line against its statistics and against a scalar reference.

use std::f64::consts::{PI, TAU};

use mimo_channel::{
    Correlation, DelayFilter, DelayProfile, Error, Jakes, Kronecker, MultipathChannel,
    MultipathFading, Rician, StandardProfile, TimingOffsets,
};
use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, C64, Frame, Stream, from_db, to_c32, to_c64};

const DRAW_COUNT: usize = 10_000;

fn create_fading(
    rx_count: usize,
    tx_count: usize,
    profile: DelayProfile,
    doppler: f64,
) -> MultipathFading {
    let correlate = |count| Correlation::exponential(count, C64::ZERO).unwrap();
    MultipathFading {
        spatial: Kronecker::new(&correlate(rx_count), &correlate(tx_count)),
        profile,
        doppler: Jakes::new(doppler).unwrap(),
        line_of_sight: None,
    }
}

fn draw_channels(fading: &MultipathFading, sample_count: usize) -> Vec<MultipathChannel> {
    (0..DRAW_COUNT)
        .map(|index| fading.draw(sample_count, &mut Stream::new(1, index as u64)))
        .collect()
}

/// Checks a sample mean to within four of its standard errors.
#[track_caller]
fn assert_mean<T: Into<C64>>(values: impl Iterator<Item = T>, expected: impl Into<C64>) {
    let values: Vec<C64> = values.map(Into::into).collect();
    let (count, expected) = (values.len() as f64, expected.into());
    let mean = values.iter().sum::<C64>() / count;
    let standard_error = values.iter().map(|z| (z - mean).norm_sqr()).sum::<f64>().sqrt() / count;
    assert!(
        (mean - expected).norm() < 4.0 * standard_error,
        "{mean} ± {standard_error}, expected {expected}"
    );
}

/// The textbook's quotient.
fn evaluate_raised_cosine(rolloff: f64, time: f64) -> f64 {
    let t = time + 1e-9;
    (PI * t).sin() / (PI * t) * (PI * rolloff * t).cos() / (1.0 - (2.0 * rolloff * t).powi(2))
}

#[test]
fn standard_profiles_have_the_published_delay_spreads() {
    // Nanoseconds, or 1 for the normalised profiles.
    let expected = [
        (7, 43.0, 0.5),
        (9, 357.0, 0.5),
        (9, 991.0, 0.5),
        (23, 1.0, 1e-3),
        (23, 1.0, 1e-3),
        (24, 1.0, 1e-3),
    ];
    for (model, (tap_count, spread, tolerance)) in StandardProfile::ALL.into_iter().zip(expected) {
        let profile = model.profile();
        assert_eq!(profile.taps().len(), tap_count);
        assert!((profile.rms_delay_spread() - spread).abs() < tolerance, "{model:?}");
        let scaled = profile.with_rms_delay_spread(0.25).unwrap();
        assert!((scaled.rms_delay_spread() - 0.25).abs() < 1e-12);
        assert!((scaled.taps().iter().map(|tap| tap.power).sum::<f64>() - 1.0).abs() < 1e-12);
        assert!(scaled.taps().iter().map(|tap| tap.power * tap.delay).sum::<f64>().abs() < 1e-12);
    }
}

#[test]
fn taps_are_uncorrelated_with_the_profile_powers_and_kronecker_correlation() {
    let profile = StandardProfile::Eva.profile();
    let rho = C64::new(0.4, 0.5);
    let correlation = Correlation::exponential(2, rho).unwrap();
    let fading = MultipathFading {
        spatial: Kronecker::new(&correlation, &correlation),
        ..create_fading(2, 2, profile.clone(), 1e-3)
    };
    let draws: Vec<_> = draw_channels(&fading, 100)
        .iter()
        .map(|channel| channel.compute_tap_matrices(70.0))
        .collect();
    for (index, tap) in profile.taps().iter().enumerate() {
        assert_mean(draws.iter().map(|h| h[index][(1, 0)].norm_sqr()), tap.power);
        assert_mean(
            draws.iter().map(|h| h[index][(0, 1)] * h[index][(1, 1)].conj()),
            rho * tap.power,
        );
    }
    assert_mean(draws.iter().map(|h| h[0][(0, 0)] * h[1][(0, 0)].conj()), 0.0);
}

#[test]
fn jakes_frequencies_reproduce_j0_at_every_lag_of_the_frame() {
    for doppler in [0.0, 1e-6, 1e-4, 1e-3, 0.013] {
        let frequencies = Jakes::new(doppler).unwrap().compute_frequencies(1000);
        for lag in (0..=1000).map(f64::from) {
            let sum: C64 =
                frequencies.iter().map(|frequency| C64::cis(TAU * frequency * lag)).sum();
            let error = sum / frequencies.len() as f64 - libm::j0(TAU * doppler * lag);
            assert!(error.norm() <= 1e-6, "doppler {doppler}, lag {lag}: {error}");
        }
    }
}

#[test]
fn doppler_fading_is_gaussian_with_autocorrelation_j0() {
    let (doppler, filter) = (0.01, DelayFilter::for_symbols(0.3).unwrap());
    let input = Frame::from_fn(1, 100, |_, _| C32::ONE);
    let channels = draw_channels(&create_fading(1, 1, DelayProfile::flat(), doppler), 100);
    let gains: Vec<_> = channels
        .iter()
        .map(|channel| channel.apply(&filter, input.view()).unwrap().into_vec())
        .collect();
    for lag in [0, 10, 38, 61, 90] {
        let products = gains.iter().map(|h| to_c64(h[5 + lag] * h[5].conj()));
        assert_mean(products, libm::j0(TAU * doppler * lag as f64));
    }
    assert_mean(gains.iter().map(|h| to_c64(h[50]).norm_sqr().powi(2)), 2.0);
}

#[test]
fn rician_fading_has_the_moments_of_its_k_factor() {
    for (k_db, doppler) in [(0.0, 0.0), (6.0, 1e-2), (15.0, 0.0)] {
        let line_of_sight = Some(Rician::new(k_db).unwrap());
        let fading =
            MultipathFading { line_of_sight, ..create_fading(2, 2, DelayProfile::flat(), doppler) };
        let draws: Vec<_> = draw_channels(&fading, 50)
            .iter()
            .map(|channel| channel.compute_narrowband_matrix(30.0))
            .collect();
        let k = from_db(k_db);
        assert_mean(draws.iter().map(|h| h[(1, 1)].norm_sqr()), 1.0);
        assert_mean(
            draws.iter().map(|h| h[(1, 1)].norm_sqr().powi(2)),
            (k * k + 4.0 * k + 2.0) / (k + 1.0).powi(2),
        );
        // A rank-one LOS matrix contributes no K² term to E|det H|².
        let determinants =
            draws.iter().map(|h| (h[(0, 0)] * h[(1, 1)] - h[(0, 1)] * h[(1, 0)]).norm_sqr());
        assert_mean(determinants, (4.0 * k + 2.0) / (k + 1.0).powi(2));
    }
}

#[test]
fn symbol_rate_output_matches_the_scalar_reference_at_every_simd_level() {
    let (rolloff, tx_delays, rx_delays) = (0.35, [0.2, -0.45], [0.0, 0.0, 140.7]);
    let profile = DelayProfile::new(&[(0.0, 0.0), (0.7, -3.0), (2.4, -6.0)]).unwrap();
    let filter = DelayFilter::for_symbols(rolloff).unwrap();
    for sample_count in [0, 1, 15, 32, 33, 101] {
        let mut stream = Stream::new(2, sample_count as u64);
        let mut channel =
            create_fading(3, 2, profile.clone(), 0.02).draw(sample_count, &mut stream);
        channel.set_tx_delays(&tx_delays).unwrap();
        channel.set_rx_delays(&rx_delays).unwrap();
        let mut input = Frame::zeros(2, sample_count);
        stream.fill_gaussian(1.0, input.as_mut_slice());
        let delay_input = |tx: usize, time: usize, delay: f64| {
            let lags = delay as i64 - 40..delay as i64 + 40;
            let pulse = |lag: i64| evaluate_raised_cosine(rolloff, lag as f64 - delay);
            let norm = lags.clone().map(|lag| pulse(lag).powi(2)).sum::<f64>().sqrt();
            let symbol = |lag: i64| {
                input.row(tx)[(time as i64 - lag).rem_euclid(sample_count as i64) as usize]
            };
            lags.map(|lag| to_c64(symbol(lag)) * pulse(lag)).sum::<C64>() / norm
        };
        let outputs = SimdLevel::ALL
            .map(|level| with_simd_level(level, || channel.apply(&filter, input.view()).unwrap()));
        assert!(outputs.iter().all(|output| output == &outputs[0]));
        for (rx, time) in (0..3).flat_map(|rx| (0..sample_count).map(move |time| (rx, time))) {
            let mut expected = C64::ZERO;
            for (matrix, tap) in
                channel.compute_tap_matrices(time as f64).iter().zip(profile.taps())
            {
                for tx in 0..2 {
                    expected += matrix[(rx, tx)]
                        * delay_input(tx, time, tap.delay + tx_delays[tx] + rx_delays[rx]);
                }
            }
            // The filter's truncation and interpolation errors are near −60 dB.
            let error = (to_c64(outputs[0].row(rx)[time]) - expected).norm();
            assert!(error < 1e-2, "{sample_count} samples, antenna {rx}, sample {time}: {error}");
        }
    }
}

#[test]
fn waveform_filter_has_the_frequency_response_of_the_taps() {
    let profile = StandardProfile::TdlC.profile().with_rms_delay_spread(2.0).unwrap();
    let mut channel = create_fading(1, 1, profile.clone(), 0.0).draw(200, &mut Stream::new(3, 0));
    for (bandwidth, fraction) in [(0.3, 0.0), (0.3, 0.5), (0.65, -0.5), (0.9, 0.45)] {
        let frequency = bandwidth * fraction;
        let tone =
            Frame::from_fn(1, 200, |_, time| to_c32(C64::cis(TAU * frequency * time as f64)));
        let output =
            channel.apply(&DelayFilter::for_waveform(bandwidth).unwrap(), tone.view()).unwrap();
        let taps = channel.compute_tap_matrices(0.0);
        let terms = taps
            .iter()
            .zip(profile.taps())
            .map(|(h, tap)| h[(0, 0)] * C64::cis(TAU * frequency * (100.0 - tap.delay)));
        let error = (to_c64(output.row(0)[100]) - terms.sum::<C64>()).norm();
        assert!(error < 1e-2, "frequency {frequency}: {error}");
    }
    let (filter, input) =
        (DelayFilter::for_waveform(0.3).unwrap(), Frame::from_fn(1, 200, |_, _| C32::ONE));
    for delay in [-1e6, 300.5] {
        channel.set_rx_delays(&[delay]).unwrap();
        assert_eq!(channel.apply(&filter, input.view()).unwrap().view().mean_power(), 0.0);
    }
}

#[test]
fn timing_offsets_are_uniform_within_the_maximum() {
    let offsets = TimingOffsets::new(3.0).unwrap().draw(DRAW_COUNT, &mut Stream::new(4, 0));
    assert!(offsets.iter().all(|offset| offset.abs() <= 3.0));
    assert_mean(offsets.iter().copied(), 0.0);
    assert_mean(offsets.iter().map(|offset| offset * offset), 3.0);
}

#[test]
fn invalid_parameters_return_errors() {
    assert!(DelayProfile::new(&[]).is_err() && DelayProfile::new(&[(f64::NAN, 0.0)]).is_err());
    let equal_delays = DelayProfile::new(&[(0.1, 0.0), (0.1, -3.0)]).unwrap();
    assert_eq!(equal_delays.with_rms_delay_spread(1.0), Err(Error::SingleDelay(1.0)));
    assert_eq!(
        Jakes::new(0.7).unwrap_err().to_string(),
        "`max_doppler` must be from 0 to 0.5, got 0.7"
    );
    assert!(Rician::new(f64::INFINITY).is_err() && TimingOffsets::new(-1.0).is_err());
    let mut channel =
        create_fading(3, 2, DelayProfile::flat(), 0.0).draw(8, &mut Stream::new(5, 0));
    assert!(
        channel.set_tx_delays(&[0.0]).is_err() && channel.set_tx_delays(&[0.0, f64::NAN]).is_err()
    );
    assert!(
        channel.apply(&DelayFilter::for_symbols(0.0).unwrap(), Frame::zeros(3, 8).view()).is_err()
    );
}
