//! The impairment keys on the symbol-rate, oversampled and relay links.

use std::f64::consts::TAU;

use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, C64, Frame, Matrix, Modulation, SpaceTimeCode, Stream, from_db, to_c64};
use pilot_sync::MatchedFilter;
use proptest::prelude::*;
use relay_sim::{Error, GroundTruth, Link, LinkParams};
use serde_json::{Value, json};

fn create_base_links() -> [Value; 3] {
    [
        json!({ "kind": "direct", "tx_antennas": 2, "rx_antennas": 3 }),
        json!({ "kind": "direct", "tx_antennas": 2, "rx_antennas": 3, "sps": 2.5 }),
        json!({ "kind": "relay", "antennas": 2, "destination_antennas": 3, "relays": 2 }),
    ]
}

/// Impairments under which y = G x + n holds.
fn create_flat_impairments() -> Vec<Value> {
    vec![
        json!({ "rician_k_db": 6 }),
        json!({ "stream_power_range_db": 10 }),
        json!({ "impulse_probability": 0.05, "impulse_power_db": 15 }),
        json!({ "space_time_code": "alamouti" }),
        json!({ "shaping_loss_bits": 0.5 }),
    ]
}

/// The first key of each invalidates y = G x + n.
fn create_non_flat_impairments() -> Vec<Value> {
    vec![
        json!({ "delay_profile": "TDL-B", "rms_delay_spread_symbols": 0.5 }),
        json!({ "doppler": 0.004 }),
        json!({ "max_tx_timing_offset": 0.5 }),
        json!({ "max_rx_timing_offset": 2 }),
        json!({ "max_tx_carrier_offset": 0.01 }),
        json!({ "max_rx_carrier_offset": 0.01 }),
        json!({ "tx_phase_noise_deg": 2 }),
        json!({ "rx_phase_noise_deg": 2, "phase_noise_oscillators": "per-antenna" }),
        json!({ "tx_iq_gain_db": 3, "tx_iq_phase_deg": 10 }),
        json!({ "rx_iq_gain_db": 3, "rx_iq_phase_deg": 10 }),
        json!({ "amplifier_backoff_db": 0, "amplifier_smoothness": 3, "amplifier_am_pm_deg": 10 }),
    ]
}

fn create_impairments() -> Vec<Value> {
    [create_flat_impairments(), create_non_flat_impairments()].concat()
}

fn merge_tables(tables: &[Value]) -> Value {
    tables.iter().flat_map(|table| table.as_object().unwrap().clone()).collect()
}

fn create_link(base: &Value, keys: &Value, snr_db: f64) -> Result<Link, Error> {
    let params: LinkParams =
        serde_json::from_value(merge_tables(&[base.clone(), keys.clone()])).unwrap();
    Link::new(&params, snr_db)
}

fn simulate_frame(link: &Link, symbol_count: usize, index: u64) -> (GroundTruth, Frame) {
    let (qam, mut frame) = (Modulation::Qam16.constellation(), Frame::default());
    let truth = link.simulate(&qam, symbol_count, &mut Stream::new(1, index), &mut frame).unwrap();
    (truth, frame)
}

/// Checks a sample mean to within four of its standard errors.
#[track_caller]
fn assert_mean(values: impl Iterator<Item = f64>, expected: f64, context: &Value) {
    let values: Vec<_> = values.collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let standard_error = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>().sqrt() / count;
    assert!(
        (mean - expected).abs() < 4.0 * standard_error,
        "{context}: {mean} ± {standard_error}, expected {expected}"
    );
}

#[test]
fn direct_link_has_the_labelled_signal_and_noise_power_under_every_impairment() {
    const SYMBOL_COUNT: usize = 48;
    for (base, keys) in create_base_links()[..2]
        .iter()
        .flat_map(|base| create_impairments().into_iter().map(move |keys| (base, keys)))
    {
        let [high_snr, low_snr] =
            [100.0, -60.0].map(|snr_db| create_link(base, &keys, snr_db).unwrap());
        let frames: Vec<_> =
            (0..1000).map(|index| simulate_frame(&high_snr, SYMBOL_COUNT, index)).collect();
        let energies =
            frames.iter().map(|(_, frame)| frame.view().mean_power() * frame.samples() as f64);
        assert_mean(energies.map(|energy| energy / SYMBOL_COUNT as f64), 1.0, &keys);
        assert_mean(
            frames.iter().map(|(truth, _)| from_db(truth.received_snr_db() - 100.0)),
            1.0,
            &keys,
        );
        let noise_powers = (0..300)
            .map(|index| simulate_frame(&low_snr, SYMBOL_COUNT, index).1.view().mean_power());
        assert_mean(noise_powers, from_db(60.0), &keys);
    }
}

#[test]
fn relay_link_frames_have_the_power_of_their_received_snr() {
    // The destination's own noise dominates the noise that the relays forward.
    let base = merge_tables(&[create_base_links()[2].clone(), json!({ "relay_snr_db": 100 })]);
    for keys in create_impairments() {
        let link = create_link(&base, &keys, 5.0).unwrap();
        let ratios = (0..200).map(|index| {
            let (truth, frame) = simulate_frame(&link, 64, index);
            frame.view().mean_power() * from_db(5.0)
                / 2.0
                / (1.0 + from_db(truth.received_snr_db()))
        });
        assert_mean(ratios, 1.0, &keys);
    }
}

#[test]
fn relay_nodes_transmit_unit_power_under_every_impairment() {
    // With one uncorrelated antenna each, a hop's mean output power is its input power.
    let base = json!({ "kind": "relay", "antennas": 1, "relays": 2, "relay_snr_db": 10 });
    for keys in create_non_flat_impairments() {
        // The CSI error removes the coherent gain of precoding.
        let link = create_link(
            &base,
            &merge_tables(&[keys.clone(), json!({ "csi_error_var": 1e6 })]),
            100.0,
        )
        .unwrap();
        assert_mean(
            (0..1000).map(|index| simulate_frame(&link, 32, index).1.view().mean_power()),
            3.0,
            &keys,
        );
    }
}

#[test]
fn flat_channel_explains_the_frame_or_names_the_key() {
    const SYMBOL_COUNT: usize = 20_000;
    let [direct, _, relay] = create_base_links();
    let keys = json!({ "rician_k_db": 6, "stream_power_range_db": 10, "impulse_probability": 0.3, "impulse_power_db": 3 });
    let paper = merge_tables(&[relay.clone(), json!({ "conventions": "paper" })]);
    for base in [&direct, &relay, &paper] {
        let (truth, frame) =
            simulate_frame(&create_link(base, &keys, 10.0).unwrap(), SYMBOL_COUNT, 0);
        let mut symbols = Frame::zeros(2, SYMBOL_COUNT);
        Stream::new(1, 0)
            .fill_symbols(Modulation::Qam16.constellation().points(), symbols.as_mut_slice());
        let noise = &Matrix::from_frame(frame.view())
            - &(truth.flat_channel().unwrap() * &Matrix::from_frame(symbols.view()));
        let white = truth.noise_covariance.cholesky().unwrap().solve_lower(noise);
        let error = white.gram().scaled(1.0 / SYMBOL_COUNT as f64).plus_diagonal(-1.0);
        assert!(
            error.as_slice().iter().all(|z| z.norm() < 5.0 / (SYMBOL_COUNT as f64).sqrt()),
            "{base}: {error:?}"
        );
    }
    for keys in create_non_flat_impairments() {
        for base in [&direct, &relay] {
            let (truth, _) = simulate_frame(&create_link(base, &keys, 10.0).unwrap(), 8, 0);
            let key = keys.as_object().unwrap().keys().next().unwrap();
            assert!(truth.flat_channel().unwrap_err().to_string().contains(key), "{key}");
        }
    }
}

#[test]
fn oversampled_multipath_has_the_impulse_response_of_the_symbol_rate_link() {
    let keys = json!({ "delay_profile": "0:0;1500:-3", "symbol_rate_hz": 1e6, "max_tx_timing_offset": 0.3 });
    let [symbol_rate, oversampled] = [1.0, 4.0].map(|sps| {
        let base = json!({ "kind": "direct", "tx_antennas": 1, "rx_antennas": 1, "sps": sps });
        let Ok(Link::Direct(link)) = create_link(&base, &keys, 120.0) else { panic!("{base}") };
        let impulse = Frame::from_fn(1, 32, |_, time| C32::from(f32::from(time == 16)));
        let (mut stream, mut frame) = (Stream::new(2, 0), Frame::default());
        if link.pulse().is_none() {
            // The oversampled link first draws its burst delay.
            stream.uniform();
        }
        let truth = link.transmit(impulse.view(), &mut stream, &mut frame).unwrap();
        if let Some(pulse) = link.pulse() {
            MatchedFilter::new(pulse, sps).unwrap().symbols(
                frame.clone().view(),
                truth.delay_symbols,
                32,
                &mut frame,
            );
        }
        Matrix::from_frame(frame.view())
    });
    // The symbol-rate link rescales each tap by up to 0.7 dB.
    assert!((&symbol_rate - &oversampled).norm_sqr() < 0.01 * symbol_rate.norm_sqr());
    assert!(
        symbol_rate
            .as_slice()
            .iter()
            .filter(|z| z.norm_sqr() > 0.01 * symbol_rate.norm_sqr())
            .count()
            > 1
    );
}

#[test]
fn doppler_and_oscillator_keys_are_per_symbol_at_any_sample_rate() {
    const LAG: usize = 20;
    let wiener = (-f64::to_radians(10.0).powi(2) * LAG as f64 / 2.0).exp();
    let angle = TAU * 0.015 * LAG as f64;
    for (keys, expected) in [
        (json!({ "doppler": 0.015 }), libm::j0(angle)),
        (json!({ "tx_phase_noise_deg": 10 }), wiener),
        (json!({ "max_rx_carrier_offset": 0.015 }), angle.sin() / angle),
    ] {
        for sps in [1, 3] {
            let base = json!({ "kind": "direct", "tx_antennas": 1, "rx_antennas": 1, "sps": sps });
            let Ok(Link::Direct(link)) = create_link(&base, &keys, 120.0) else { panic!("{base}") };
            let (ones, mut frame) = (Frame::from_fn(1, 48, |_, _| C32::ONE), Frame::default());
            let correlations = (0..3000).map(|index| {
                link.transmit(ones.view(), &mut Stream::new(3, index), &mut frame).unwrap();
                let [first, second] =
                    [20, 20 + LAG].map(|symbol| to_c64(frame.row(0)[symbol * sps]));
                (second * first.conj()).re * sps as f64
            });
            assert_mean(correlations, expected, &keys);
        }
    }
}

#[test]
fn space_time_codes_set_the_antenna_count_and_start_at_the_reported_slot() {
    for code in SpaceTimeCode::CODES {
        for kind in ["direct", "relay"] {
            let mut keys = json!({ "space_time_code": code });
            if kind == "relay" {
                keys["relay_snr_db"] = 120.into();
            }
            let link = create_link(&json!({ "kind": kind }), &keys, 120.0).unwrap();
            assert_eq!(link.tx_antennas(), code.antenna_count());
            let mut is_slot_seen = vec![false; code.block_length()];
            for (truth, frame) in (0..60).map(|index| simulate_frame(&link, 17, index)) {
                assert_eq!((truth.space_time_code, frame.samples()), (code, 17));
                is_slot_seen[truth.first_code_slot] = true;
                let start = code.block_length() - truth.first_code_slot;
                let received =
                    Matrix::from_frame(frame.view().window(start..start + code.block_length()));
                let adjoint = truth.flat_channel().unwrap().adjoint();
                let gram = adjoint.gram().solve_hermitian(&(&adjoint * &received)).unwrap().gram();
                let energy: C64 = gram[(0, 0)];
                assert!(
                    gram.plus_diagonal(-energy.re).norm_sqr() < 1e-4 * energy.norm_sqr(),
                    "{code} {kind}"
                );
            }
            assert!(!is_slot_seen.contains(&false));
        }
    }
}

#[test]
fn neutral_values_give_the_bytes_of_the_link_without_them() {
    let keys = json!({
        "delay_profile": "TDL-A", "rms_delay_spread_symbols": 0, "doppler": 0, "rx_iq_gain_db": 0,
        "tx_phase_noise_deg": 0, "max_tx_timing_offset": 0, "impulse_probability": 0,
        "stream_power_range_db": 0, "space_time_code": "none", "shaping_loss_bits": 0,
    });
    for base in create_base_links() {
        let [neutral, unset] = [&keys, &json!({})]
            .map(|keys| simulate_frame(&create_link(&base, keys, 5.0).unwrap(), 50, 0));
        assert_eq!(neutral, unset);
    }
}

/// A dataset's manifest must give the same samples on any machine and in any later release.
#[test]
fn impaired_bytes_are_identical_at_every_simd_level() {
    let compute_fingerprint = |base: Value| {
        let link = create_link(&base, &merge_tables(&create_impairments()), 5.0).unwrap();
        let (_, frame) = simulate_frame(&link, 333, 0);
        let words = frame.as_slice().iter().flat_map(|z| [z.re.to_bits(), z.im.to_bits()]);
        words.fold(0u32, |hash, word| hash.wrapping_mul(31).wrapping_add(word))
    };
    for level in SimdLevel::ALL {
        assert_eq!(
            with_simd_level(level, || create_base_links().map(compute_fingerprint)),
            [670747043, 3602591433, 1578434543]
        );
    }
    let ofdm = json!({ "kind": "direct", "ofdm_fft_size": 64, "ofdm_pilot_spacing": 7 });
    let [scalar, others @ ..] =
        SimdLevel::ALL.map(|level| with_simd_level(level, || compute_fingerprint(ofdm.clone())));
    assert_eq!(others, [scalar; 2]);
}

/// A filter of unit energy over the whole band would amplify the occupied part by 0.5 dB.
#[test]
fn fractional_delays_keep_the_power_of_ofdm() {
    let base = json!({ "kind": "direct", "tx_antennas": 1, "rx_antennas": 1, "ofdm_fft_size": 64 });
    let measure_gain = |index| {
        let [delayed, reference] = [0.5, 1e-9].map(|offset| {
            let link =
                create_link(&base, &json!({ "max_tx_timing_offset": offset }), 100.0).unwrap();
            simulate_frame(&link, 2000, index).1.view().mean_power()
        });
        delayed / reference
    };
    assert!((0..8).map(measure_gain).all(|gain| (gain - 1.0).abs() < 0.02));
}

#[test]
fn unknown_key_error_lists_every_key() {
    let impairments =
        merge_tables(&[merge_tables(&create_impairments()), json!({ "symbol_rate_hz": 1 })]);
    let direct = json!({
        "kind": "direct", "pilots": "dft:4", "pulse_span": 8, "delay_symbols": 4,
        "ofdm_fft_size": 64, "ofdm_subcarriers": 48, "ofdm_prefix_fraction": 0.125,
        "ofdm_pilot_spacing": 12,
    });
    let relay = json!({ "kind": "relay", "relay_antennas": 4, "destination_antennas": 4 });
    for base in [direct, relay] {
        let params: LinkParams =
            serde_json::from_value(merge_tables(&[base, impairments.clone()])).unwrap();
        let mut table = serde_json::to_value(params).unwrap();
        let keys: Vec<_> = table.as_object().unwrap().keys().skip(1).cloned().collect();
        table["dopler"] = 0.into();
        let message = serde_json::from_value::<LinkParams>(table).unwrap_err().to_string();
        assert_eq!(message, format!("unknown field `dopler`, expected one of {}", keys.join(", ")));
    }
}

#[test]
fn invalid_impairment_errors_name_the_key() {
    let mut cases = vec![
        ("`symbol_rate_hz` or", json!({ "delay_profile": "EPA" })),
        ("`rms_delay_spread_symbols`", json!({ "delay_profile": "TDL-A", "symbol_rate_hz": 1e6 })),
        (
            "only one",
            json!({ "delay_profile": "EPA", "symbol_rate_hz": 1e6, "rms_delay_spread_symbols": 1 }),
        ),
        ("needs `delay_profile`", json!({ "rms_delay_spread_symbols": 1 })),
        ("TDL-C", json!({ "delay_profile": "0:0,1:-3" })),
        ("`power_db`", json!({ "delay_profile": "0:nan" })),
        ("two distinct delays", json!({ "delay_profile": "3:0", "rms_delay_spread_symbols": 1 })),
        ("needs `amplifier_backoff_db`", json!({ "amplifier_smoothness": 2 })),
        ("needs `impulse_probability`", json!({ "impulse_power_db": 2 })),
        ("`phase_noise_oscillators`", json!({ "phase_noise_oscillators": "common" })),
        ("antennas` of at least 4, got 2", json!({ "space_time_code": "ostbc4-1/2" })),
    ];
    let all_keys = merge_tables(&create_impairments());
    for (key, _) in all_keys.as_object().unwrap().iter().filter(|(_, value)| value.is_number()) {
        cases.push((key, merge_tables(&[all_keys.clone(), json!({ key: -1e3 })])));
    }
    for (expected, keys) in cases {
        for base in create_base_links() {
            let message = create_link(&base, &keys, 0.0).unwrap_err().to_string();
            assert!(message.contains(expected), "{expected}: {message}");
        }
    }
}

#[test]
fn methods_that_cannot_model_an_impairment_return_an_error() {
    let [direct, _, relay] = create_base_links();
    let (payload, stream) = (Frame::zeros(2, 8), &mut Stream::new(4, 0));
    let keys = json!({ "space_time_code": "alamouti" });
    let (Ok(Link::Direct(direct)), Ok(Link::Relay(relay))) =
        (create_link(&direct, &keys, 0.0), create_link(&relay, &keys, 0.0))
    else {
        panic!("{keys}")
    };
    let create_error =
        |method| Some(Error::UnsupportedImpairment { method, key: "space_time_code" });
    assert_eq!(
        direct.transmit(payload.view(), stream, &mut Frame::default()).err(),
        create_error("transmit")
    );
    assert_eq!(
        relay.draw(stream).hop_by_hop(payload.view(), stream).err(),
        create_error("hop_by_hop")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_combination_of_impairments_gives_finite_frames(
        mut tables in prop::sample::subsequence(create_impairments(), 0..=16),
        link_index in 0usize..3, symbol_count in 1usize..70, snr_db in -120f64..=120.0,
        is_extreme: bool, has_pilots: bool, index: u64,
    ) {
        if is_extreme {
            tables.push(json!({
                "doppler": 0.5, "max_rx_timing_offset": 1e5, "max_tx_carrier_offset": 0.5,
                "amplifier_backoff_db": -20, "amplifier_smoothness": 100, "stream_power_range_db": 100,
            }));
        }
        if has_pilots && link_index < 2 {
            tables.push(json!({ "pilots": "hadamard:4", "pilot_power_db": snr_db }));
        }
        let link = create_link(&create_base_links()[link_index], &merge_tables(&tables), snr_db)?;
        let (truth, frame) = simulate_frame(&link, symbol_count, index);
        prop_assert_eq!((frame.antennas(), frame.samples()), link.frame_shape(symbol_count)?);
        prop_assert!(frame.view().check_finite().is_ok() && !truth.received_snr_db().is_nan());
    }
}
