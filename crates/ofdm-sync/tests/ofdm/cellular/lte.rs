use mimo_core::{C32, Frame, Modulation, SpaceTimeCode, Stream};
use ofdm_sim::{CellLink, LteCell, Precoding};
use ofdm_sync::{Payload, Standard, Transmission, lte};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::support::{add_frames, assert_payload, count_reference_ports, resample};

/// In hertz. It leaves inter-carrier interference at −38 dB.
const MAX_CARRIER_ERROR: f64 = 100.0;
const ONE: C32 = C32::ONE;
const MINUS_ONE: C32 = C32::new(-1.0, 0.0);
const MINUS_I: C32 = C32::new(0.0, -1.0);

fn simulate(cell: &LteCell, link: CellLink, seed: u64) -> Frame {
    let mut stream = Stream::new(seed, 0);
    link.propagate(&cell.transmit(&mut stream).unwrap(), &mut stream).unwrap()
}

#[track_caller]
fn find_only_cell(frame: &Frame, sample_rate: f64, cell: &LteCell) -> Transmission {
    let mut found = lte::search(frame.view(), Some(sample_rate));
    let identities: Vec<_> = found.iter().map(|cell| (cell.standard, cell.cell_id)).collect();
    assert_eq!(identities, [(Some(Standard::Lte), Some(cell.id as u16))], "{cell:?}");
    found.remove(0)
}

#[track_caller]
fn receive(cell: &LteCell, link: CellLink, seed: u64) -> Transmission {
    find_only_cell(&simulate(cell, link, seed), cell.sample_rate(), cell)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_cell_gives_its_identity_ports_carrier_and_modulation(
        id in 0..504usize,
        port_count in prop::sample::select(&[1, 2, 4][..]),
        (is_tdd, is_extended) in any::<(bool, bool)>(),
        delay in 0..3000usize,
        offset in -100e3..100e3f64,
        seed: u64,
    ) {
        let cell = LteCell { id, port_count, is_tdd, is_extended, ..LteCell::default() };
        let link = CellLink { antenna_count: 2, delay, carrier: offset / cell.sample_rate(), ..CellLink::default() };
        let found = receive(&cell, link, seed);
        prop_assert_eq!(found.signalled.antenna_count, Some(port_count));
        prop_assert_eq!(found.numerology.cyclic_prefix, if is_extended { 32.0 } else { 9.0 });
        let carrier_error = found.carrier * cell.sample_rate() - offset;
        prop_assert!(carrier_error.abs() < MAX_CARRIER_ERROR, "{carrier_error} Hz");
        let code = (port_count > 1).then_some(SpaceTimeCode::Alamouti);
        prop_assert_eq!(found.signalled.space_time_code, code);
        assert_payload(&found, 1, Modulation::Qam16);
    }
}

#[test]
fn pilots_give_ports_and_bandwidth_without_a_broadcast_channel() {
    for port_count in [1, 2, 4] {
        let cell = LteCell {
            port_count,
            has_pbch: false,
            block_count: 15,
            fft_size: 384,
            ..LteCell::default()
        };
        let found = receive(&cell, CellLink::default(), 2);
        assert_eq!(found.signalled.antenna_count, None);
        assert_eq!(count_reference_ports(&found), port_count);
        assert_eq!(found.numerology.active_subcarriers, 180);
        assert_payload(&found, 1, Modulation::Qam16);
    }
}

#[test]
fn spatial_multiplexing_is_separated() {
    // The matrices are from tables 6.3.4.2.3-1 and -2; those of four ports have index 1.
    let cases = [
        (2, 2, Precoding::CyclicDelay),
        (2, 1, Precoding::Matrix(&[&[ONE, MINUS_I]])),
        (2, 2, Precoding::Matrix(&[&[ONE, C32::I], &[ONE, MINUS_I]])),
        (4, 1, Precoding::Matrix(&[&[ONE, C32::I, MINUS_ONE, MINUS_I]])),
        (
            4,
            2,
            Precoding::Matrix(&[&[ONE, C32::I, MINUS_ONE, MINUS_I], &[MINUS_I, ONE, MINUS_I, ONE]]),
        ),
    ];
    for (port_count, layer_count, precoding) in cases {
        let cell = LteCell {
            port_count,
            precoding,
            schedule: |_| Some(Modulation::Qam64),
            ..LteCell::default()
        };
        let found =
            receive(&cell, CellLink { antenna_count: 3, snr_db: 34.0, ..CellLink::default() }, 3);
        assert_payload(&found, layer_count, Modulation::Qam64);
        assert_eq!(found.signalled.space_time_code, None);
    }
}

#[test]
fn only_occupied_blocks_are_equalised() {
    let schedule = |block| (block == 1).then_some(Modulation::Qam256);
    let found = receive(
        &LteCell { schedule, ..LteCell::default() },
        CellLink { antenna_count: 2, snr_db: 38.0, ..CellLink::default() },
        4,
    );
    assert_payload(&found, 1, Modulation::Qam256);
    // Subframes 0 and 5 are left out for their synchronisation signals.
    assert!(
        matches!(found.payload, Payload::Equalised { allocations, .. } if allocations.len() == 8)
    );
}

#[test]
fn idle_cell_has_no_payload() {
    let cell = LteCell { schedule: |_| None, is_tdd: true, ..LteCell::default() };
    let found = receive(&cell, CellLink { snr_db: 12.0, ..CellLink::default() }, 5);
    assert!(matches!(found.payload, Payload::Absent));
}

#[test]
fn weak_cell_is_found_but_not_called_idle() {
    let cell = LteCell { subframe_count: 20, ..LteCell::default() };
    let found =
        receive(&cell, CellLink { antenna_count: 2, snr_db: -3.0, ..CellLink::default() }, 6);
    assert!(matches!(found.payload, Payload::Unresolved));
}

#[test]
fn overlapping_cells_are_listed_by_power() {
    for (id, delay) in [(17, 321), (100, 5000)] {
        let first = LteCell { schedule: |_| None, subframe_count: 20, ..LteCell::default() };
        let second = LteCell { id, port_count: 4, ..first.clone() };
        let link = CellLink { antenna_count: 2, ..CellLink::default() };
        let frame = add_frames(
            &simulate(&first, link, 7),
            &simulate(&second, CellLink { delay, ..link }, 8),
            0.6,
        );
        let found = lte::search(frame.view(), Some(first.sample_rate()));
        let cells: Vec<_> =
            found.iter().map(|cell| (cell.cell_id, cell.signalled.antenna_count)).collect();
        assert_eq!(cells, [(Some(301), Some(2)), (Some(id as u16), Some(4))]);
    }
}

#[test]
fn cell_is_found_off_centre_at_any_sample_rate() {
    let cell = LteCell { fft_size: 384, ..LteCell::default() };
    let frame = resample(
        &simulate(&cell, CellLink { carrier: -0.21, ..CellLink::default() }, 9),
        7e6 / cell.sample_rate(),
    );
    let found = find_only_cell(&frame, 7e6, &cell);
    assert!((found.carrier * 7e6 + 0.21 * cell.sample_rate()).abs() < MAX_CARRIER_ERROR);
    assert!((found.numerology.fft_size - 7e6 / 15e3).abs() < 1e-6);
    assert_payload(&found, 1, Modulation::Qam16);
}

#[test]
fn middle_of_a_wide_cell_is_enough() {
    let cell = LteCell { block_count: 25, fft_size: 512, ..LteCell::default() };
    let frame =
        resample(&simulate(&cell, CellLink { carrier: 0.001, ..CellLink::default() }, 10), 0.25);
    let found = find_only_cell(&frame, 1.92e6, &cell);
    assert_eq!((found.numerology.active_subcarriers, found.bandwidth), (300, 1.0));
    assert_payload(&found, 1, Modulation::Qam16);
}

#[test]
fn clock_offset_is_tracked_until_the_cell_ends() {
    // At 80 ppm, the symbols drift by two prefixes.
    let cell =
        LteCell { subframe_count: 120, schedule: |_| Some(Modulation::Qpsk), ..LteCell::default() };
    let signal = resample(
        &simulate(&cell, CellLink { delay: 50_000, ..CellLink::default() }, 11),
        1.0 + 8e-5,
    );
    let mut frame = Frame::zeros(1, signal.samples() + 60_000);
    Stream::new(11, 1).fill_gaussian(1e-3, frame.as_mut_slice());
    let found = find_only_cell(&add_frames(&frame, &signal, 1.0), cell.sample_rate(), &cell);
    let span = &found.spans[0];
    assert!(
        span.start.abs_diff(50_000) < 2000 && span.end.abs_diff(signal.samples()) < 2000,
        "{span:?}"
    );
    assert_payload(&found, 1, Modulation::Qpsk);
}
