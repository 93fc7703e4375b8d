//! The count, the modulation and the reported impairments on channels that are not flat and static.

use mimo_core::Modulation::{self, Bpsk, Psk8, Qam16, Qpsk};
use mimo_core::{C32, Frame, SpaceTimeCode, Stream};
use modclass_likelihood::{Analysis, Verdict};
use relay_sim::{DirectLink, DirectParams, Impairments, Oscillators};

use crate::link::SimulatedLink;
use crate::{assert_rate, classify_frame};

const MODULATIONS: [Modulation; 4] = [Bpsk, Qpsk, Psk8, Qam16];
const TRIALS: u64 = 16;

fn simulate(antennas: (usize, usize), impairments: &Impairments, snr_db: f64, seed: u64) -> Frame {
    let (tx_antennas, rx_antennas) = antennas;
    let impairments = impairments.clone();
    let params = DirectParams { tx_antennas, rx_antennas, impairments, ..Default::default() };
    let (link, mut frame) = (DirectLink::new(&params, snr_db).unwrap(), Frame::default());
    let constellation = MODULATIONS[seed as usize % MODULATIONS.len()].constellation();
    link.simulate(&constellation, 512, &mut Stream::new(seed, 0), &mut frame).unwrap();
    frame
}

fn is_right(analysis: &Analysis, modulation: Modulation, count: usize) -> bool {
    analysis.verdict == Verdict::Identified
        && (Modulation::ALL[analysis.best], analysis.count) == (modulation, count)
}

/// Asserts 95% right answers for (transmit, receive) `antennas`, and returns those answers.
#[track_caller]
fn assert_identified(
    antennas: (usize, usize),
    impairments: &Impairments,
    snr_db: f64,
) -> Vec<Analysis> {
    let classify = |seed: u64| {
        let analysis = classify_frame(&simulate(antennas, impairments, snr_db, seed));
        is_right(&analysis, MODULATIONS[seed as usize % MODULATIONS.len()], antennas.0)
            .then_some(analysis)
    };
    let analyses: Vec<Analysis> = (0..TRIALS).filter_map(classify).collect();
    assert_rate(analyses.len(), TRIALS, 0.95);
    analyses
}

/// The median of a reported value, which counts as −∞ where it is missing.
fn compute_median(analyses: &[Analysis], value: fn(&Analysis) -> Option<f64>) -> f64 {
    let mut values: Vec<f64> =
        analyses.iter().map(|a| value(a).unwrap_or(f64::NEG_INFINITY)).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[test]
fn flat_frames_report_no_impairment_and_no_code() {
    let analyses = assert_identified((2, 4), &Impairments::default(), 20.0);
    let is_plain =
        |a: &&Analysis| a.impairments.is_empty() && a.space_time_code == Some(SpaceTimeCode::None);
    assert_rate(analyses.iter().filter(is_plain).count(), analyses.len() as u64, 0.99);
}

#[test]
fn multipath_adds_no_streams_and_its_delay_spread_is_reported() {
    let impairments = Impairments { delay_profile: Some("0:0;2:0".into()), ..Default::default() };
    // Two taps two symbols apart, with the power fractions p and 1 − p: 2 √(p (1 − p)). For two
    // Rayleigh antennas p is Beta(2, 2), which makes the median 0.94; more antennas bring it near 1.
    let expected = 0.96;
    for antennas in [(1, 2), (2, 4), (3, 8)] {
        let analyses = assert_identified(antennas, &impairments, 22.0);
        let spread = compute_median(&analyses, |a| a.impairments.delay_spread_symbols);
        assert!((spread / expected - 1.0).abs() < 0.15, "{antennas:?}: {spread}");
    }
}

#[test]
fn fading_adds_no_streams_and_its_doppler_spread_is_reported() {
    let doppler = 6e-4;
    let impairments = Impairments { doppler: Some(doppler), ..Default::default() };
    for antennas in [(1, 4), (2, 4)] {
        let analyses = assert_identified(antennas, &impairments, 22.0);
        // The RMS width of the Jakes spectrum is f_D / √2.
        let spread = compute_median(&analyses, |a| a.impairments.doppler_spread);
        assert!((spread * 2f64.sqrt() / doppler - 1.0).abs() < 0.4, "{antennas:?}: {spread}");
    }
}

#[test]
fn iq_imbalance_adds_no_streams_and_its_image_is_reported() {
    let impairments =
        Impairments { rx_iq_gain_db: Some(1.0), rx_iq_phase_deg: Some(5.0), ..Default::default() };
    let analyses = assert_identified((2, 4), &impairments, 30.0);
    // (1 − 2 g cos φ + g²) / (1 + 2 g cos φ + g²). BPSK has no image.
    let image_db = compute_median(&analyses, |a| a.impairments.iq_image_db);
    assert!((image_db + 22.8).abs() < 1.0, "{image_db}");
}

#[test]
fn several_impairments_at_once_add_no_streams() {
    let impairments = Impairments {
        delay_profile: Some("TDL-C".into()),
        rms_delay_spread_symbols: Some(0.15),
        doppler: Some(1e-4),
        rx_iq_gain_db: Some(0.5),
        rx_phase_noise_deg: Some(0.3),
        phase_noise_oscillators: Some(Oscillators::PerAntenna),
        ..Default::default()
    };
    assert_identified((2, 4), &impairments, 24.0);
}

#[test]
fn impulses_on_single_antennas_are_replaced() {
    let (impulse_probability, impulse_power_db) = (Some(0.02), Some(30.0));
    let impairments = Impairments { impulse_probability, impulse_power_db, ..Default::default() };
    let analyses = assert_identified((2, 4), &impairments, 8.0);
    let fraction = compute_median(&analyses, |a| a.impairments.impulse_fraction);
    assert!((fraction / 0.02 - 1.0).abs() < 0.4, "{fraction}");
}

#[test]
fn space_time_codes_are_recognised_with_their_antennas() {
    let cases = SpaceTimeCode::CODES.map(|code| (code, 2)).into_iter();
    for (code, rx_antennas) in cases.chain([(SpaceTimeCode::Alamouti, 1)]) {
        let impairments = Impairments { space_time_code: Some(code), ..Default::default() };
        for analysis in assert_identified((code.antenna_count(), rx_antennas), &impairments, 24.0) {
            assert_eq!(
                (analysis.space_time_code, analysis.count_is_lower_bound),
                (Some(code), false)
            );
        }
    }
}

#[test]
fn a_space_time_code_is_recognised_with_a_carrier_offset() {
    let code = SpaceTimeCode::Alamouti;
    let impairments = Impairments { space_time_code: Some(code), ..Default::default() };
    let mut frame = simulate((2, 4), &impairments, 20.0, 3);
    frame.rows_mut().for_each(|row| mimo_dsp::shift_carrier(row, 4e-3));
    let analysis = classify_frame(&frame);
    assert!(is_right(&analysis, Qam16, 2) && analysis.space_time_code == Some(code));
    assert!((analysis.streams[0].carrier_offset - 4e-3).abs() < 2e-5);
}

#[test]
fn unsynchronised_receivers_show_one_transmitter() {
    let (source, channel) = SimulatedLink::new(1, &[Qam16], 1100).receive(2, 25.0);
    let amplitude = |antenna: usize| channel[(antenna, 0)].norm() as f32;
    let frame = Frame::from_fn(2, 1000, |antenna, time| match antenna {
        0 => source.row(0)[time + 40] / amplitude(0),
        _ => C32::cis(0.1 * time as f32) * source.row(1)[time] * 0.7 / amplitude(1),
    });
    let analysis = classify_frame(&frame);
    assert!(is_right(&analysis, Qam16, 1));
    assert_eq!(analysis.impairments.receiver_delays, Some(vec![0.0, 40.0]));
    let offset = analysis.impairments.receiver_frequency_offsets.unwrap()[1];
    assert!((offset - 0.1 / std::f64::consts::TAU).abs() < 1e-4, "{offset}");
}

#[test]
fn a_long_fading_frame_is_fitted_in_segments() {
    let impairments = Impairments { doppler: Some(2e-4), ..Default::default() };
    let params = DirectParams { tx_antennas: 2, rx_antennas: 4, impairments, ..Default::default() };
    let (link, mut frame) = (DirectLink::new(&params, 22.0).unwrap(), Frame::default());
    link.simulate(&Qam16.constellation(), 20_000, &mut Stream::new(1, 0), &mut frame).unwrap();
    assert!(is_right(&classify_frame(&frame), Qam16, 2));
}

#[test]
fn streams_with_a_common_preamble_stay_apart() {
    let is_separated = |&seed: &u64| {
        let mut link = SimulatedLink::new(seed, &[Qpsk, Qpsk], 512);
        let preamble = link.sent.row(0)[..100].to_vec();
        link.sent.row_mut(1)[..100].copy_from_slice(&preamble);
        is_right(&classify_frame(&link.receive(4, 20.0).0), Qpsk, 2)
    };
    assert_rate((0..TRIALS).filter(is_separated).count(), TRIALS, 0.98);
}

#[test]
fn filtered_fading_noise_is_not_identified() {
    let identified = (0..TRIALS).filter(|&seed| {
        let mut noise = vec![C32::ZERO; 600];
        Stream::new(seed, 1).fill_gaussian(1.0, &mut noise);
        let mut link = SimulatedLink::new(seed, &[Qpsk, Qpsk], 512);
        link.sent =
            Frame::from_fn(2, 512, |row, time| noise[time + row] * (1.0 + time as f32 / 512.0));
        classify_frame(&link.receive(4, 20.0).0).verdict == Verdict::Identified
    });
    assert_rate(TRIALS as usize - identified.count(), TRIALS, 0.99);
}

#[test]
fn a_periodic_waveform_is_not_equalised_into_a_constellation() {
    for seed in 0..TRIALS {
        let (mut random, mut period) = (Stream::new(seed, 2), [C32::ZERO; 14]);
        random.fill_gaussian(1.0, &mut period);
        let mut frame = Frame::zeros(1, 400);
        random.fill_gaussian(1e-3, frame.as_mut_slice());
        frame.as_mut_slice().iter_mut().zip(period.iter().cycle()).for_each(|(z, p)| *z += p);
        let analysis = classify_frame(&frame);
        assert!(
            analysis.impairments.is_empty() && analysis.space_time_code.is_none(),
            "seed {seed}"
        );
    }
}

#[test]
fn noise_on_a_converters_grid_is_not_a_shaped_constellation() {
    for variance in [6.0, 12.0, 25.0] {
        let mut frame = Frame::zeros(1, 4096);
        Stream::new(1, 3).fill_gaussian(variance, frame.as_mut_slice());
        let quantise = |x: f32| x.floor() + 0.5;
        frame.as_mut_slice().iter_mut().for_each(|z| *z = C32::new(quantise(z.re), quantise(z.im)));
        assert_ne!(classify_frame(&frame).verdict, Verdict::Identified, "variance {variance}");
    }
}

/// The two paths of each stream separate, and phase tracking then makes them identical.
#[test]
fn paths_that_rotate_in_opposite_directions_are_not_counted_as_streams() {
    let is_overcounted = |&seed: &u64| {
        let mut link = SimulatedLink::new(seed, &[Qpsk; 2], 512);
        link.sent = Frame::from_fn(4, 512, |path, time| {
            let radians_per_symbol = if path % 2 == 0 { 2e-3 } else { -2e-3 };
            link.sent.row(path / 2)[time] * C32::cis(radians_per_symbol * time as f32)
        });
        let analysis = classify_frame(&link.receive(4, 25.0).0);
        analysis.verdict == Verdict::Identified && analysis.count > 2
    };
    assert_eq!((0..TRIALS).filter(is_overcounted).count(), 0);
}
