//! Estimators against their bounds.

use std::f64::consts::{PI, TAU};

use mimo_core::{C32, C64, Frame, FrameView, Modulation, to_c32};
use mimo_dsp::carrier::{estimate_carrier, estimate_carrier_by_squaring};
use mimo_dsp::centroid::{estimate_band_centre, estimate_centroid, track_band_centre};
use mimo_dsp::change_point::{detect_active_ranges, segment_by_power};
use mimo_dsp::phase::{track_phase, wrap_cycles};
use mimo_dsp::spectral_line::{find_strongest_line, track_line};
use mimo_dsp::timing::{estimate_clock_offset, estimate_symbol_times};
use mimo_dsp::{
    CumulativePower, MatchedFilter, Pulse, PulseShaper, Spectrum, dc, fft, shift_carrier,
};

use crate::{add_noise, generate_noise, generate_symbols, rms};

const ROLLOFF: f64 = 0.35;

/// QPSK at an Es/N0 of 10 dB.
fn generate_waveform(seed: u64, symbol_count: usize, sps: f64, delay_symbols: f64) -> Vec<C32> {
    let symbols = generate_symbols(seed, Modulation::Qpsk, symbol_count);
    let mut samples = vec![C32::ZERO; (symbol_count as f64 * sps) as usize];
    let shaper = PulseShaper::new(Pulse::with_rolloff(ROLLOFF).unwrap(), sps).unwrap();
    shaper.shape(&symbols, delay_symbols, &mut samples);
    add_noise(seed, 0.1, &mut samples);
    samples
}

#[test]
fn carrier_frequency_error_is_near_the_cramer_rao_bound() {
    let (count, offset, snr) = (1000, 0.013, 100.0);
    let bound = (6.0 / (snr * f64::from(count).powi(3))).sqrt() / TAU;
    for (modulation, order) in [(Modulation::Bpsk, 2), (Modulation::Qpsk, 4), (Modulation::Psk8, 8)]
    {
        let errors = (0..30).map(|seed| {
            let mut symbols = generate_symbols(seed, modulation, count as usize);
            shift_carrier(&mut symbols, offset);
            add_noise(seed, snr.recip() as f32, &mut symbols);
            let carrier = estimate_carrier(&symbols).unwrap();
            assert_eq!(carrier.order, order);
            carrier.phase.mean_slope(count.into()) - offset
        });
        // An RMS of 30 trials has a relative standard error of 13%.
        let ratio = rms(errors) / bound;
        assert!((0.5..1.7).contains(&ratio), "order {order}: {ratio}");
    }
}

#[test]
fn noise_has_no_significant_carrier() {
    for seed in 0..30 {
        let noise = generate_noise(seed, 1.0, 1000);
        assert!(estimate_carrier(&noise).is_none_or(|carrier| !carrier.is_significant()));
        assert!(estimate_carrier_by_squaring(&noise, 1.0).is_none());
    }
}

#[test]
fn timing_error_with_a_clock_offset_is_near_the_modified_bound() {
    let (count, sps, delay) = (4000, 4.3, 0.27);
    // MCRB = 1/(8π² ξ N Es/N0), with ξ the pulse's normalised mean-square bandwidth. Fitting a
    // slope as well doubles it.
    let xi = 1.0 / 12.0 + ROLLOFF * ROLLOFF * (0.25 - 2.0 / (PI * PI));
    let bound = (2.0 / (8.0 * PI * PI * xi * count as f64 * 10.0)).sqrt();
    let errors = (0..10).flat_map(|seed| {
        let spectrum =
            Spectrum::new(FrameView::single(&generate_waveform(seed, count, sps, delay)));
        let times = estimate_symbol_times(&spectrum, (1.0 + 2e-4) / sps, ROLLOFF, 200.0);
        assert!(times.len() > count - 6);
        times.into_iter().map(move |time| wrap_cycles(time / sps - delay))
    });
    // Without the data, only the band edges carry timing, which costs a factor of about two.
    let ratio = rms(errors) / bound;
    assert!((1.0..4.0).contains(&ratio), "{ratio}");
}

#[test]
fn band_centre_is_found_and_its_drift_is_tracked() {
    let (sps, centre, drift) = (8.0, 0.02, 1e-6);
    let mut samples = generate_waveform(1, 4000, sps, 0.0);
    shift_carrier(&mut samples, centre);
    let estimate =
        estimate_band_centre(&Spectrum::new(FrameView::single(&samples)), 1.0 / sps, 0.06);
    // One spectral cell.
    assert!((estimate - centre).abs() * sps < 1.0 / 64.0);

    let chirp = |n: usize| to_c32(C64::cis(PI * drift * (n * n) as f64));
    samples.iter_mut().enumerate().for_each(|(n, z)| *z *= chirp(n));
    let frame = FrameView::single(&samples);
    let phase = track_band_centre(frame, &Spectrum::new(frame), 1.0 / sps, 0.08);
    for time in [4000.0, 28_000.0] {
        let frequency = phase.at(time + 1.0) - phase.at(time);
        assert!((frequency - centre - drift * time).abs() * sps < 0.04);
    }
}

#[test]
fn line_in_noise_has_the_expected_frequency_power_and_phase() {
    let (count, frequency) = (2048, -0.2137);
    let mut samples = vec![C32::ONE; count];
    shift_carrier(&mut samples, frequency);
    add_noise(1, 1.0, &mut samples);
    let spectrum = fft::transform_padded(samples.iter().copied(), 4 * count);
    let peak =
        find_strongest_line(&spectrum.iter().map(C32::norm_sqr).collect::<Vec<_>>(), 0.0, 0.4);
    let bound = (6.0 / (count as f64).powi(3)).sqrt() / TAU;
    assert!((peak.frequency - frequency).abs() < 4.0 * bound);
    assert!((track_line(&samples, 1.0).unwrap().power_fraction - 0.5).abs() < 0.12);

    // A residual of 6 cycles must be unwrapped. Blocks of 32 at 0 dB have a phase variance of 1/64.
    shift_carrier(&mut samples, 0.003 - frequency);
    let phase = track_phase(&samples, 32);
    let errors = (0..64).map(|i| f64::from(i) * 32.0 + 15.5).map(|t| phase.at(t) - 0.003 * t);
    assert!(rms(errors) * TAU < 1.4 / 8.0);
}

#[test]
fn active_ranges_merge_when_the_gap_gains_less_than_two_penalties() {
    let ratios = [[-1.0; 10], [1.0; 10], [-0.5; 10], [1.0; 10], [-1.0; 10]].concat();
    assert_eq!(detect_active_ranges(ratios.iter().copied(), 2.0), [10..20, 30..40]);
    assert_eq!(detect_active_ranges(ratios.iter().copied(), 3.0).first(), Some(&(10..40)));
}

#[test]
fn segmentation_splits_at_a_burst_and_not_at_a_fade() {
    let noise = generate_noise(3, 1.0, 6000);
    let apply_gain = |gain: fn(usize) -> f32| -> Vec<f32> {
        noise.iter().enumerate().map(|(n, z)| z.norm_sqr() * gain(n)).collect()
    };
    let burst = apply_gain(|n| if (2000..2300).contains(&n) { 10.0 } else { 1.0 });
    let [_, burst, _] = &segment_by_power(&burst, 1.0)[..] else { panic!("expected 3 segments") };
    assert!(burst.cells.start.abs_diff(2000) < 10 && burst.cells.end.abs_diff(2300) < 10);
    assert_eq!(segment_by_power(&apply_gain(|n| 1.0 + n as f32 / 6000.0), 1.0).len(), 1);
}

#[test]
fn dc_estimate_is_not_biased_by_an_unmodulated_burst() {
    let (offset, variance) = (C64::new(0.3, -0.2), 0.01);
    let mut samples = vec![to_c32(offset); 8192];
    add_noise(1, variance, &mut samples);
    assert_eq!(dc::estimate_from_pauses(&samples, &[C64::ZERO]), None);
    samples[..2048].iter_mut().for_each(|z| *z += 10.0);
    let estimate = dc::estimate_from_pauses(&samples, &[C64::ZERO]).unwrap();
    assert!((estimate - offset).norm() < 4.0 * (f64::from(variance) / 6144.0).sqrt());
}

#[test]
fn estimators_accept_empty_and_tiny_inputs() {
    for samples in (0..4).map(|count| vec![C32::ONE; count]) {
        let spectrum = Spectrum::new(FrameView::single(&samples));
        assert!(estimate_carrier(&samples).is_none());
        assert!(estimate_symbol_times(&spectrum, 0.25, ROLLOFF, 10.0).is_empty());
        assert!(estimate_band_centre(&spectrum, 0.25, 0.1).is_finite());
        assert_eq!(dc::estimate_from_pauses(&samples, &[C64::ZERO]), None);
    }
    assert!(segment_by_power(&[], 1.0).is_empty());
}

#[test]
fn centroid_error_is_within_its_reported_standard_error() {
    let (sps, offset) = (4.0, 0.3);
    let normalised_errors = (0..50).map(|seed| {
        let mut samples = generate_waveform(seed, 500, sps, 0.0);
        shift_carrier(&mut samples, offset / sps);
        let (centroid, error) = estimate_centroid(FrameView::single(&samples), sps);
        (centroid - offset) / error
    });
    // An RMS of 50 trials has a relative standard error of 10%.
    let ratio = rms(normalised_errors);
    assert!((0.4..1.4).contains(&ratio), "{ratio}");
}

#[test]
fn clock_offset_leaves_a_small_timing_error_at_the_last_symbol() {
    let filter = MatchedFilter::new(Pulse::with_rolloff(ROLLOFF).unwrap(), 4.0).unwrap();
    for offset in [0.0, 1e-4, -5e-4] {
        let samples = generate_waveform(1, 8200, 4.0 * (1.0 + offset), 0.0);
        let mut symbols = Frame::default();
        let estimate = estimate_clock_offset(31, 256, &mut |start| {
            filter.symbols(FrameView::single(&samples), start, 256, &mut symbols);
            symbols.view().mean_power()
        });
        // Each block's timing has a standard error of about 0.025 symbol, so the slope's over 31
        // blocks accumulates to 0.025 √(12/31).
        assert!((estimate - offset).abs() * 7936.0 < 4.0 * 0.0156, "{estimate}");
    }
}

#[test]
fn dc_detection_finds_an_offset_and_ignores_a_constant_burst() {
    let (offset, variance) = (C64::new(0.3, -0.2), 0.1);
    let mut samples = generate_noise(2, variance, 4096);
    samples[1000..1064].iter_mut().for_each(|z| *z += 3.0);
    assert_eq!(dc::detect_offset(FrameView::single(&samples), 16, 12), None);
    samples.iter_mut().for_each(|z| *z += to_c32(offset));
    let estimate = dc::detect_offset(FrameView::single(&samples), 16, 12).unwrap()[0];
    // A median has π/2 times the variance of a mean.
    assert!((estimate - offset).norm() < 4.0 * (PI / 2.0 * f64::from(variance) / 4032.0).sqrt());
}

#[test]
fn power_drop_is_located_and_stationary_noise_has_none() {
    let mut samples = generate_noise(4, 1.0, 2000);
    assert_eq!(
        CumulativePower::new(FrameView::single(&samples)).find_first_power_drop(0, 0.0),
        None
    );
    samples[..700].iter_mut().for_each(|z| *z *= 10.0);
    let powers = CumulativePower::new(FrameView::single(&samples));
    assert!(powers.find_first_power_drop(0, 0.0).unwrap().abs_diff(700) <= 3);
    assert!(powers.find_signal_end(1.0).abs_diff(700) <= 3);
}

#[test]
fn receiver_offsets_match_a_fractional_delay_and_a_frequency_offset() {
    use mimo_dsp::receiver_offsets::{Sampling, align_receivers};

    let shaper =
        mimo_dsp::PulseShaper::new(mimo_dsp::Pulse::with_rolloff(0.35).unwrap(), 4.0).unwrap();
    let symbols = crate::generate_symbols(1, mimo_core::Modulation::Qpsk, 1000);
    let receive = |delay_symbols: f64, frequency: f64| {
        let mut frame = mimo_core::Frame::zeros(2, 4000);
        shaper.shape(&symbols, 0.0, frame.row_mut(0));
        shaper.shape(&symbols, delay_symbols, frame.row_mut(1));
        frame.row_mut(1).iter_mut().for_each(|z| *z *= 0.8);
        mimo_dsp::shift_carrier(frame.row_mut(1), frequency);
        crate::add_noise(1, 1e-3, frame.as_mut_slice());
        align_receivers(frame.view(), Sampling::Oversampled).map(|(_, offsets)| offsets)
    };
    assert_eq!(receive(0.0, 0.0), None);
    let offsets = receive(12.4, 3e-3).unwrap();
    assert!((offsets.delays[1] - 49.6).abs() < 0.15, "{offsets:?}");
    assert!((offsets.frequencies[1] - 3e-3).abs() < 1e-5, "{offsets:?}");
}

#[test]
fn a_sample_mean_is_significant_only_with_an_offset() {
    let count_significant = |offset: f64| {
        let is_significant = |&seed: &u64| {
            let mut samples = crate::generate_noise(seed, 1.0, 4096);
            let mean = samples.iter().sum::<mimo_core::C32>() / 4096.0;
            samples.iter_mut().for_each(|z| *z -= mean);
            mimo_dsp::dc::is_mean_significant(&samples, mimo_core::to_c64(mean) + offset)
        };
        (0..200).filter(is_significant).count()
    };
    // The mean's standard deviation is 1/64, and the false-alarm probability about 0.4%.
    assert!(count_significant(0.0) <= 4);
    assert_eq!(count_significant(0.1), 200);
}
