//! The direct link's labels, pilots and waveform, and the bytes of both links.

use std::f64::consts::TAU;

use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C64, Frame, Matrix, Modulation, Stream, to_c32, to_db};
use pilot_sync::MatchedFilter;
use relay_sim::{Assignment, DirectLink, DirectParams, GroundTruth, Link, LinkParams};

fn create_pilot_params() -> DirectParams {
    DirectParams { tx_antennas: 3, pilots: Some("hadamard:8".into()), ..Default::default() }
}

fn create_burst_params() -> DirectParams {
    DirectParams {
        pilot_power_db: 6.0,
        sps: 3.7,
        delay_symbols: Some(9.0),
        delay_spread_symbols: 2.0,
        carrier_offset: -0.013,
        ..create_pilot_params()
    }
}

/// Sends random 16QAM, and returns the truth, the payload and the received frame.
fn transmit_random_payload(
    link: &DirectLink,
    symbols: usize,
    index: u64,
) -> (GroundTruth, Matrix, Frame) {
    let (mut payload, mut frame) = (Frame::zeros(link.tx_antennas(), symbols), Frame::default());
    let mut stream = Stream::new(1, index);
    stream.fill_symbols(Modulation::Qam16.constellation().points(), payload.as_mut_slice());
    let truth = link.transmit(payload.view(), &mut stream, &mut frame).unwrap();
    (truth, Matrix::from_frame(payload.view()), frame)
}

/// The residual power of a burst after matched filtering and subtraction of its symbols.
fn measure_residual_power(snr_db: f64, symbols: usize) -> f64 {
    let params = create_burst_params();
    let link = DirectLink::new(&params, snr_db).unwrap();
    let (truth, payload, mut frame) = transmit_random_payload(&link, symbols, 0);
    assert!((9.0..11.0).contains(&truth.delay_symbols));
    assert_eq!((frame.antennas(), frame.samples()), link.frame_shape(symbols).unwrap());
    for (time, z) in frame.rows_mut().flat_map(|row| row.iter_mut().enumerate()) {
        *z *= to_c32(C64::cis(-TAU * params.carrier_offset * time as f64));
    }
    let mut received = Frame::default();
    let filter = MatchedFilter::new(link.pulse().unwrap(), params.sps).unwrap();
    filter.symbols(frame.view(), truth.delay_symbols, 8 + symbols, &mut received);
    let pilots = Matrix::from_frame(link.book().unwrap().view()).scaled(10f64.powf(6.0 / 20.0));
    let sent = Matrix::from_fn(3, 8 + symbols, |r, c| match c {
        0..8 => pilots[(truth.sequences[r], c)],
        _ => payload[(r, c - 8)],
    });
    let error = &Matrix::from_frame(received.view()) - &(&truth.channel * &sent);
    error.norm_sqr() / error.as_slice().len() as f64
}

#[test]
fn snr_label_is_the_mean_snr_for_any_antenna_count() {
    for (tx_antennas, correlation) in [(1, 0.0), (3, 0.7), (6, 0.0)] {
        let params = DirectParams { tx_antennas, correlation, ..Default::default() };
        let link = DirectLink::new(&params, 7.0).unwrap();
        let (mut signal, mut noise) = (0.0, 0.0);
        for index in 0..10_000 {
            let (truth, payload, frame) = transmit_random_payload(&link, 8, index);
            let noise_free = &truth.channel * &payload;
            signal += noise_free.norm_sqr();
            noise += (&Matrix::from_frame(frame.view()) - &noise_free).norm_sqr();
        }
        assert!((to_db(signal / noise) - 7.0).abs() < 0.1, "{}", to_db(signal / noise));
    }
}

#[test]
fn matched_filter_recovers_the_symbols_with_the_labelled_noise() {
    assert!(measure_residual_power(100.0, 20) < 1e-3);
    assert!((to_db(measure_residual_power(7.0, 20_000)) + 7.0).abs() < 0.1);
}

#[test]
fn assignments_select_the_expected_sequences() {
    let link =
        |assignment| DirectLink::new(&DirectParams { assignment, ..create_pilot_params() }, 0.0);
    let sequences =
        |link: &DirectLink, index| transmit_random_payload(link, 0, index).0.sequences.to_vec();
    assert_eq!(sequences(&link(Assignment::First).unwrap(), 0), [0, 1, 2]);
    assert_eq!(sequences(&link(Assignment::Separate).unwrap(), 0), [3, 4, 5]);
    let (any, mut last) = (link(Assignment::Any).unwrap(), [0.0f64; 8]);
    for drawn in (0..8000).map(|index| sequences(&any, index)) {
        assert!(drawn[0] != drawn[1] && !drawn[..2].contains(&drawn[2]));
        last[drawn[2]] += 1.0;
    }
    assert!(last.iter().all(|count| (count - 1000.0).abs() < 4.0 * 1000f64.sqrt()));
}

#[test]
fn invalid_parameter_errors_name_the_key() {
    for (name, params) in [
        ("`rx_antennas`", DirectParams { rx_antennas: 0, ..create_burst_params() }),
        ("`tx_antennas`", DirectParams { tx_antennas: 9, ..create_burst_params() }),
        ("`pilots`", DirectParams { pilots: Some("hadamard:7".into()), ..create_burst_params() }),
        ("`pilot_power_db`", DirectParams { pilots: None, ..create_burst_params() }),
        ("`sps`", DirectParams { sps: 1.1, ..create_burst_params() }),
        ("`delay_symbols`", DirectParams { sps: 1.0, ..create_burst_params() }),
        ("`rolloff`", DirectParams { rolloff: 1.5, ..create_burst_params() }),
        ("`pulse_span`", DirectParams { pulse_span: Some(1), ..create_burst_params() }),
        ("`carrier_offset`", DirectParams { carrier_offset: 0.7, ..create_burst_params() }),
    ] {
        assert!(DirectLink::new(&params, 0.0).unwrap_err().to_string().contains(name), "{name}");
    }
    assert!(DirectLink::new(&create_burst_params(), 0.0).unwrap().frame_shape(usize::MAX).is_err());
}

/// A dataset's manifest must give the same samples on any machine and in any later release.
#[test]
fn simulated_bytes_are_identical_at_every_simd_level() {
    let fingerprint = |params: &LinkParams| {
        let (link, mut frame) = (Link::new(params, 5.0).unwrap(), Frame::default());
        let points = Modulation::Psk8.constellation();
        link.simulate(&points, 333, &mut Stream::new(7, 3), &mut frame).unwrap();
        let words = frame.as_slice().iter().flat_map(|z| [z.re.to_bits(), z.im.to_bits()]);
        words.fold(0u32, |hash, word| hash.wrapping_mul(31).wrapping_add(word))
    };
    let links = [LinkParams::default(), LinkParams::Direct(create_burst_params())];
    for level in SimdLevel::ALL {
        assert_eq!(
            with_simd_level(level, || links.each_ref().map(fingerprint)),
            [2052487724, 1779597734]
        );
    }
}

#[test]
fn ofdm_symbols_are_the_inverse_dft_of_the_payload_with_a_prefix() {
    let params = DirectParams {
        tx_antennas: 2,
        ofdm_fft_size: Some(32),
        ofdm_subcarriers: Some(20),
        ofdm_prefix_fraction: Some(0.125),
        ..Default::default()
    };
    let link = DirectLink::new(&params, 120.0).unwrap();
    let (truth, payload, frame) = transmit_random_payload(&link, 60, 0);
    assert_eq!(link.frame_shape(60), Ok((4, 3 * 36)));
    assert!(truth.flat_channel().is_err());
    let received = &truth.channel * &payload;
    for (n, &actual) in frame.row(3).iter().enumerate() {
        let (symbol, time) = (n / 36, (n % 36) as f64 - 4.0);
        let terms = (-10..=10).filter(|&k| k != 0).zip(&received.row(3)[20 * symbol..]);
        let sum: C64 = terms.map(|(k, x)| x * C64::cis(TAU * f64::from(k) * time / 32.0)).sum();
        assert!((actual - to_c32(sum / 20f64.sqrt())).norm() < 1e-4, "sample {n}");
    }
}

#[test]
fn invalid_ofdm_keys_are_named() {
    let cases = [
        (Some(100), None, "`ofdm_fft_size` must be a power of two, got 100"),
        (Some(64), Some(64), "`ofdm_subcarriers` must be from 2 to 63, got 64"),
        (None, Some(20), "`ofdm_subcarriers` needs `ofdm_fft_size`"),
    ];
    for (ofdm_fft_size, ofdm_subcarriers, expected) in cases {
        let params = DirectParams { ofdm_fft_size, ofdm_subcarriers, ..Default::default() };
        assert_eq!(DirectLink::new(&params, 10.0).unwrap_err().to_string(), expected);
    }
}
