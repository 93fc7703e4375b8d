//! The Wi-Fi receiver, on packets of every format through multipath channels.

use mimo_core::{C32, Frame, Modulation, SpaceTimeCode, Stream, from_db};
use mimo_dsp::{Pulse, PulseShaper, fft};
use ofdm_sim::{SentPacket, WifiLink, WifiPacket};
use ofdm_sync::Standard::{WifiHe, WifiHt, WifiLegacy, WifiVht};
use ofdm_sync::{Payload, Transmission, wifi};
use proptest::prelude::*;

const LINK: WifiLink =
    WifiLink { antenna_count: 1, oversampling: 1.0, carrier: 0.011, snr_db: 32.0, gap_length: 150 };

fn simulate_capture(packets: &[WifiPacket], link: WifiLink, seed: u64) -> (Frame, Vec<SentPacket>) {
    link.simulate(packets, &mut Stream::new(seed, 0)).unwrap()
}

fn assert_headers(found: &[Transmission], sent: &[SentPacket], oversampling: f64) {
    assert_eq!(found.len(), sent.len(), "first packet: {:?}", sent[0].packet);
    for (found, SentPacket { packet, span, .. }) in found.iter().zip(sent) {
        let has_data = packet.symbol_count > 0;
        let code = if packet.has_stbc { SpaceTimeCode::Alamouti } else { SpaceTimeCode::None };
        assert_eq!(found.standard, Some(packet.standard), "{packet:?}");
        assert_eq!(found.signalled.antenna_count, Some(packet.stream_count), "{packet:?}");
        assert_eq!(found.signalled.modulation, has_data.then(|| packet.modulation()), "{packet:?}");
        assert_eq!(found.signalled.space_time_code, has_data.then_some(code), "{packet:?}");
        // The start errs by a guard interval at most. L-SIG rounds an HE packet's end up to 4 µs.
        let to_time = |a: usize, b: usize| a.abs_diff(b) as f64 / oversampling;
        let max_end_error = if packet.standard == WifiHe { 96.0 } else { 16.0 };
        assert!(to_time(found.spans[0].start, span.start) <= 16.0, "{packet:?}");
        assert!(to_time(found.spans[0].end, span.end) <= max_end_error, "{packet:?}");
    }
}

/// Asserts that each stream's symbols are the sent ones, within their stated variance.
///
/// The normalised error is exponential with a median of ln 2; the bound of 2 allows for the error of
/// the noise estimate. Signs that the receiver infers are ambiguous.
fn assert_symbols(found: &Transmission, sent: &SentPacket) {
    let Payload::Equalised { allocations, .. } = &found.payload else {
        panic!("{:?} is not equalised", sent.packet);
    };
    let has_known_signs = sent.packet.standard != WifiHe && sent.packet.channel_count == 1;
    assert_eq!(allocations.len(), sent.data.len());
    for (allocation, data) in allocations.iter().zip(&sent.data) {
        let layer = &allocation.layer;
        assert_eq!(layer.symbols.len(), data.len(), "{:?}", sent.packet);
        let measure_error = |((z, x), variance): ((&C32, &C32), &f32)| {
            let negated_error = if has_known_signs { f32::INFINITY } else { (z + x).norm_sqr() };
            f64::from((z - x).norm_sqr().min(negated_error) / variance)
        };
        let errors: Vec<f64> =
            layer.symbols.iter().zip(data).zip(&layer.noise_variances).map(measure_error).collect();
        let variances: Vec<f64> = layer.noise_variances.iter().map(|&v| v.into()).collect();
        let [error, variance] = [errors, variances].map(|v| mimo_dsp::stats::quantile(&v, 0.5));
        assert!(error < 2.0 && variance < 0.02, "{error} × {variance} in {:?}", sent.packet);
    }
}

/// Searches a capture of `packets` with a stated `sample_rate`, and checks headers and symbols.
fn assert_reception(
    packets: &[WifiPacket],
    link: WifiLink,
    sample_rate: Option<f64>,
) -> Vec<Transmission> {
    let (frame, sent) = simulate_capture(packets, link, 1);
    let found = wifi::search(frame.view(), sample_rate);
    assert_headers(&found, &sent, link.oversampling);
    found.iter().zip(&sent).for_each(|(found, sent)| assert_symbols(found, sent));
    found
}

#[test]
fn every_format_is_decoded_and_its_streams_are_separated() {
    let mut packets = [0, 1, 3, 5].map(|mcs| WifiPacket::new(WifiLegacy, mcs, 1)).to_vec();
    for stream_count in 1..=4 {
        let guard_code = stream_count % 2;
        let [ht, vht, he] = [(WifiHt, 3), (WifiVht, 5), (WifiHe, 7)]
            .map(|(standard, mcs)| WifiPacket::new(standard, mcs + stream_count, stream_count));
        packets.extend([
            WifiPacket { guard_code, ..ht },
            WifiPacket { is_variant: true, ..ht },
            WifiPacket { guard_code, symbol_count: 19, ..vht },
            WifiPacket { guard_code: stream_count - 1, ..he },
            WifiPacket { guard_code: 4 - stream_count, ..he },
        ]);
    }
    packets.push(WifiPacket { is_variant: true, guard_code: 2, ..WifiPacket::new(WifiHe, 1, 1) });
    assert_reception(&packets, WifiLink { antenna_count: 6, ..LINK }, Some(20e6));
}

#[test]
fn sixteen_antennas_separate_eight_streams() {
    let packets = [
        WifiPacket::new(WifiVht, 5, 8),
        WifiPacket { symbol_count: 2, ..WifiPacket::new(WifiHe, 5, 7) },
    ];
    assert_reception(&packets, WifiLink { antenna_count: 16, ..LINK }, Some(20e6));
}

#[test]
fn one_antenna_combines_stbc_and_two_separate_two_coded_streams() {
    for antenna_count in [1, 2] {
        let packets = [WifiHt, WifiVht, WifiHe].map(|standard| WifiPacket {
            has_stbc: true,
            ..WifiPacket::new(standard, 3, 2 * antenna_count)
        });
        assert_reception(&packets, WifiLink { antenna_count, ..LINK }, Some(20e6));
    }
}

#[test]
fn one_antenna_reads_the_stream_count_and_gets_the_training_block() {
    let sounding = WifiPacket { symbol_count: 0, ..WifiPacket::new(WifiVht, 0, 3) };
    let (frame, sent) = simulate_capture(&[WifiPacket::new(WifiHt, 5, 4), sounding], LINK, 2);
    let found = wifi::search(frame.view(), Some(20e6));
    assert_headers(&found, &sent, 1.0);
    assert!(matches!(found[0].payload, Payload::Inseparable));
    assert!(matches!(found[1].payload, Payload::Absent));
    // The fourth sequence is not sent, so its projection has the noise's variance.
    let references = found[1].references.as_ref().unwrap();
    let project = |row| mimo_dsp::vector::dot(references.sequences.row(3), row).norm_sqr() / 4.0;
    let row_count = references.observations.antennas() as f64;
    let variance = references.observations.rows().map(project).sum::<f64>() / row_count;
    assert!((variance * from_db(LINK.snr_db) - 1.0).abs() < 4.0 / row_count.sqrt());
}

#[test]
fn sample_rate_clock_and_centre_are_arbitrary() {
    let packets = [
        WifiPacket::new(WifiLegacy, 3, 1),
        WifiPacket::new(WifiHt, 3, 2),
        WifiPacket::new(WifiHe, 1, 1),
    ];
    for (sample_rate, width, offset, is_stated) in [
        (61.44e6, 20e6, -17.3e6, true),
        (23e6, 20e6, 1.1e6, true),
        (19e6, 20e6, 0.0, true),
        (20e6, 10e6, 3e6, true),
        (8e6, 5e6, -1e6, true),
        (20e6, 20e6, 0.44e6, false),
        (25e6, 20e6, 2e6, false),
        (61.44e6, 20e6, 10e6, false),
    ] {
        let (oversampling, carrier) = (sample_rate / width, offset / sample_rate);
        let link = WifiLink { antenna_count: 3, oversampling, carrier, ..LINK };
        // An HE packet is wider than 19 MHz.
        let packets = &packets[..if oversampling < 1.0 { 2 } else { 3 }];
        let found = assert_reception(packets, link, is_stated.then_some(sample_rate));
        assert!((found[0].carrier - carrier).abs() * found[0].numerology.fft_size < 0.01);
        assert!((found[0].numerology.fft_size / oversampling - 64.0).abs() < 1e-9);
    }
}

#[test]
fn bonded_packet_is_one_transmission_of_its_full_width() {
    for (standard, channel_count, oversampling, carrier, tone_count) in [
        (WifiHt, 2, 2.0, 0.002, 114),
        (WifiVht, 2, 5.0, 0.1, 114),
        (WifiVht, 4, 4.0, -0.001, 242),
        (WifiVht, 8, 8.0, 0.0005, 484),
        (WifiHe, 2, 2.5, 0.02, 484),
        (WifiHe, 4, 4.0, 0.001, 996),
    ] {
        let packet = WifiPacket { channel_count, guard_code: 1, ..WifiPacket::new(standard, 3, 2) };
        let link = WifiLink { antenna_count: 3, oversampling, carrier, ..LINK };
        let found = assert_reception(&[packet], link, Some(20e6 * oversampling));
        assert_eq!(found[0].numerology.active_subcarriers, tone_count);
        assert!((found[0].carrier - carrier).abs() < 1e-4);
    }
}

#[test]
fn one_channel_of_a_bonded_packet_shows_its_constellation() {
    for standard in [WifiVht, WifiHe] {
        for carrier in [-1.5, -0.5, 0.5, 1.5] {
            let packet = WifiPacket { channel_count: 4, ..WifiPacket::new(standard, 3, 2) };
            let link = WifiLink { antenna_count: 3, carrier: carrier + 0.004, ..LINK };
            let (frame, sent) = simulate_capture(&[packet], link, 3);
            let found = wifi::search(frame.view(), Some(20e6));
            assert_headers(&found, &sent, 1.0);
            let Payload::Equalised { allocations, .. } = &found[0].payload else { panic!() };
            let fit = allocations[1].layer.fit_constellation(Modulation::Qam16).unwrap();
            assert!(fit.log_likelihood_ratio > 2.0 * fit.element_count as f64, "{fit:?}");
        }
    }
}

#[test]
fn simultaneous_channels_are_both_received() {
    let link = WifiLink { antenna_count: 2, oversampling: 3.0, carrier: 0.25, ..LINK };
    let (mut frame, upper) = simulate_capture(&[WifiPacket::new(WifiHt, 1, 1); 3], link, 4);
    let lower_link = WifiLink { carrier: -1.0 / 6.0, ..link };
    let (other, lower) = simulate_capture(&[WifiPacket::new(WifiLegacy, 3, 1); 3], lower_link, 5);
    for (row, other) in frame.rows_mut().zip(other.rows()) {
        row.iter_mut().zip(other).for_each(|(z, other)| *z += other);
    }
    let found = wifi::search(frame.view(), Some(60e6));
    let (above, below): (Vec<_>, Vec<_>) = found.into_iter().partition(|found| found.carrier > 0.0);
    assert_headers(&above, &upper, 3.0);
    assert_headers(&below, &lower, 3.0);
}

#[test]
fn stronger_signal_outside_the_tuned_channel_does_not_hide_it() {
    let link = WifiLink { antenna_count: 2, oversampling: 2.0, carrier: 0.001, ..LINK };
    let (mut frame, sent) = simulate_capture(&[WifiPacket::new(WifiHt, 3, 1)], link, 10);
    for row in frame.rows_mut() {
        row.iter_mut().enumerate().for_each(|(n, z)| *z += C32::from_polar(10.0, 2.5 * n as f32));
    }
    assert_headers(&wifi::search(frame.view(), Some(40e6)), &sent, 2.0);
}

#[test]
fn brief_search_reads_every_header_and_keeps_the_first_symbols() {
    let packets = [40, 40, 40, 60, 40]
        .map(|symbol_count| WifiPacket { symbol_count, ..WifiPacket::new(WifiHt, 3, 1) });
    let (frame, sent) = simulate_capture(&packets, LINK, 11);
    let found = wifi::search_briefly(frame.view(), Some(20e6), Some(3000));
    assert_headers(&found, &sent, 1.0);
    let describe = |packet: &Transmission| match &packet.payload {
        Payload::Equalised { allocations, .. } => {
            (allocations[0].layer.symbols.len() / 52, packet.grid.symbol_count() > 0)
        }
        _ => (0, false),
    };
    let expected = [(40, true), (40, false), (8, false), (60, true), (8, false)];
    assert_eq!(found.iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn long_packet_follows_the_sample_clock() {
    // The symbols drift by 3.5 samples, in a guard interval of 8.
    let packet = WifiPacket { guard_code: 1, symbol_count: 800, ..WifiPacket::new(WifiVht, 5, 1) };
    for oversampling in [1.0 - 60e-6, 1.0 + 60e-6] {
        assert_reception(
            &[packet],
            WifiLink { antenna_count: 2, oversampling, ..LINK },
            Some(20e6),
        );
    }
}

#[test]
fn dc_offset_and_exchanged_iq_are_corrected() {
    let packets = [WifiPacket::new(WifiHt, 3, 1); 20];
    let (mut frame, sent) = simulate_capture(&packets, WifiLink { carrier: 0.02, ..LINK }, 6);
    frame.as_mut_slice().iter_mut().for_each(|z| *z = C32::new(z.im + 0.5, z.re));
    let found = wifi::search(frame.view(), Some(20e6));
    assert_headers(&found, &sent, 1.0);
    assert!((found[0].carrier + 0.02).abs() < 1e-4);
    assert_symbols(&found[0], &sent[0]);
}

#[test]
fn weak_packets_are_missed_but_never_misread() {
    let formats = [(WifiLegacy, 0), (WifiLegacy, 5), (WifiHt, 4), (WifiVht, 8), (WifiHe, 2)];
    let packets = formats.map(|(standard, mcs)| WifiPacket::new(standard, mcs, 1)).repeat(40);
    let (frame, sent) = simulate_capture(&packets, WifiLink { snr_db: 6.0, ..LINK }, 7);
    let mut read_count = 0;
    for found in wifi::search(frame.view(), Some(20e6)) {
        let sent = sent.iter().find(|sent| sent.span.contains(&(found.spans[0].start + 100)));
        let packet = sent.unwrap().packet;
        assert!(found.standard.is_none_or(|standard| standard == packet.standard), "{packet:?}");
        assert!(found.signalled.modulation.is_none_or(|name| name == packet.modulation()));
        read_count += usize::from(found.signalled.modulation.is_some());
    }
    assert!(read_count > packets.len() / 3, "{read_count}");
}

#[test]
fn other_signals_are_not_wifi() {
    let (mut random, points) = (Stream::new(8, 0), Modulation::Qpsk.constellation());
    for trial in 0..300 {
        let (mut symbols, mut frame) = (vec![C32::ZERO; 4096], Frame::zeros(1, 4096));
        random.fill_symbols(points.points(), &mut symbols);
        // A repeated pattern passes the test of the L-STF.
        let period = 4 << random.random_index(3);
        (1000..1200).for_each(|index| symbols[index] = symbols[index - period]);
        match trial % 3 {
            0 => symbols.fill(C32::ZERO),
            1 => {
                let shaper =
                    PulseShaper::new(Pulse::new(0.35, 8).unwrap(), 1.0 + (trial % 4) as f64);
                shaper.unwrap().shape(&symbols.clone(), 0.0, &mut symbols);
            }
            _ => {
                fft::inverse(&mut symbols, 64);
                let add_prefix = |body: &[C32]| [&body[48..], body].concat();
                symbols = symbols.chunks(64).flat_map(add_prefix).collect();
                (1000..1160).for_each(|index| symbols[index] = symbols[index - 16]);
            }
        }
        random.fill_gaussian(0.003, frame.as_mut_slice());
        frame.as_mut_slice().iter_mut().zip(symbols).for_each(|(z, signal)| *z += signal);
        assert!(wifi::search(frame.view(), None).is_empty(), "trial {trial}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn any_part_of_a_packet_at_any_scale_gives_spans_inside_the_frame(
        standard in prop::sample::select(vec![WifiHt, WifiVht, WifiHe]),
        channel_count in 1..=2usize,
        first in 0..300usize,
        length in 0..2500usize,
        exponent in prop_oneof![Just(0), -45..38],
    ) {
        let packet = WifiPacket { channel_count, has_stbc: true, ..WifiPacket::new(standard, 1, 2) };
        let oversampling = channel_count as f64;
        let (frame, _) = simulate_capture(&[packet], WifiLink { oversampling, ..LINK }, 9);
        let mut part = frame.view().window(first..first + channel_count * length).to_frame();
        part.as_mut_slice().iter_mut().for_each(|z| *z *= 10f32.powi(exponent));
        for found in wifi::search(part.view(), Some(20e6 * oversampling)) {
            prop_assert!(!found.spans[0].is_empty() && found.spans[0].end <= part.samples());
            prop_assert!(found.signalled.modulation.is_none_or(|name| name == Modulation::Qpsk));
        }
    }
}
