use mimo_core::{C32, Frame, Modulation, Stream};
use ofdm_sim::{CellLink, NrCell};
use ofdm_sync::{Payload, Standard, Transmission, nr};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::support::{add_frames, assert_payload, count_reference_ports, resample};

fn simulate(cell: &NrCell, link: CellLink, seed: u64) -> Frame {
    let mut stream = Stream::new(seed, 0);
    link.propagate(&cell.transmit(&mut stream).unwrap(), &mut stream).unwrap()
}

#[track_caller]
fn find_only_cell(frame: &Frame, sample_rate: f64, cell: &NrCell) -> Transmission {
    let mut found = nr::search(frame.view(), Some(sample_rate));
    let identities: Vec<_> = found.iter().map(|cell| (cell.standard, cell.cell_id)).collect();
    assert_eq!(identities, [(Some(Standard::Nr), Some(cell.id as u16))], "{cell:?}");
    found.remove(0)
}

#[track_caller]
fn receive(cell: &NrCell, link: CellLink, seed: u64) -> Transmission {
    find_only_cell(&simulate(cell, link, seed), cell.sample_rate(), cell)
}

/// μ, ī_SSB and the block's first symbol: cases A, B and C, bursts of 4 and 8, both half-frames.
const POSITIONS: [(usize, usize, usize); 6] =
    [(0, 0, 2), (0, 7, 92), (0, 5, 36), (1, 2, 16), (1, 3, 22), (1, 4, 172)];

proptest! {
    #![proptest_config(ProptestConfig { cases: 18, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_cell_gives_its_identity_layers_and_modulation(
        id in 0..1008usize,
        (numerology, index, symbol) in prop::sample::select(&POSITIONS[..]),
        ssb_subcarrier in 0..160usize,
        (layer_count, scrambling_bit) in (1..=4usize, 0..2usize),
        carrier in -0.02..0.02,
        seed: u64,
    ) {
        let (ssb_position, ports) = ((index, symbol), (0..layer_count).collect());
        let cell = NrCell { id, numerology, ssb_position, ssb_subcarrier, ports, scrambling_bit, ..NrCell::default() };
        let found = receive(&cell, CellLink { antenna_count: layer_count + 1, carrier, ..CellLink::default() }, seed);
        prop_assert_eq!(found.numerology.fft_size, 512.0);
        prop_assert_eq!(found.signalled.antenna_count, Some(layer_count));
        prop_assert_eq!(count_reference_ports(&found), layer_count);
        assert_payload(&found, layer_count, Modulation::Qam64);
    }
}

#[test]
fn one_antenna_counts_layers_that_it_cannot_separate() {
    for ports in [vec![0, 1], vec![0, 2], vec![0, 1, 2, 3]] {
        let cell = NrCell { ports, ..NrCell::default() };
        let found = receive(&cell, CellLink::default(), 2);
        assert_eq!(count_reference_ports(&found), cell.ports.len());
        assert!(matches!(found.payload, Payload::Inseparable));
    }
}

#[test]
fn delay_spread_does_not_add_a_layer() {
    // The taps span 20 of the prefix's 36 samples, so the cover code leaks at −22 dB.
    let cell = NrCell { modulation: Modulation::Qam256, ..NrCell::default() };
    let found = receive(
        &cell,
        CellLink { antenna_count: 2, tap_spacing: 10, snr_db: 45.0, ..CellLink::default() },
        3,
    );
    assert_eq!((found.signalled.antenna_count, count_reference_ports(&found)), (Some(1), 1));
    assert_payload(&found, 1, Modulation::Qam256);
}

#[test]
fn narrow_allocation_is_found_with_point_a_outside_the_capture() {
    let cell = NrCell {
        point_a: -1400,
        ssb_subcarrier: 1210,
        blocks: 123..133,
        pilot_symbols: vec![3],
        modulation: Modulation::Qam16,
        ..NrCell::default()
    };
    let found = receive(&cell, CellLink::default(), 4);
    assert_payload(&found, 1, Modulation::Qam16);
    // The whole bundles are blocks 124 to 131, with 10 symbols after the pilots.
    let Payload::Equalised { allocations, .. } = found.payload else { unreachable!() };
    assert!(allocations.iter().all(|allocation| allocation.layer.symbols.len() == 8 * 12 * 10));
}

#[test]
fn double_symbol_pilots_are_counted_only_without_ports_above_3() {
    let link = CellLink { antenna_count: 4, ..CellLink::default() };
    let cell = NrCell { ports: vec![0, 1], pilot_symbols: vec![2, 3], ..NrCell::default() };
    assert_payload(&receive(&cell, link, 5), 2, Modulation::Qam64);
    let found = receive(&NrCell { ports: vec![0, 1, 4, 5], ..cell }, link, 5);
    assert!(found.references.is_none() && matches!(found.payload, Payload::Unresolved));
}

#[test]
fn count_is_a_lower_bound_where_a_slot_has_ports_above_3() {
    let cell = NrCell { pilot_symbols: vec![2, 3], ..NrCell::default() };
    let link = CellLink { antenna_count: 2, ..CellLink::default() };
    let [early, late] = [vec![0], vec![0, 1, 4, 5]]
        .map(|ports| simulate(&NrCell { ports, ..cell.clone() }, link, 5));
    let joined = Frame::from_fn(2, early.samples(), |antenna, n| {
        [&early, &late][usize::from(n > early.samples() / 2 + link.delay / 2)].row(antenna)[n]
    });
    for (frame, expected) in [(early, false), (joined, true)] {
        let signalled = find_only_cell(&frame, cell.sample_rate(), &cell).signalled;
        assert_eq!((signalled.antenna_count, signalled.has_further_ports), (Some(1), expected));
    }
}

#[test]
fn lone_block_is_found_beside_a_drifting_dc_offset() {
    let cell = NrCell { fft_size: 1024, point_a: 150, ports: Vec::new(), ..NrCell::default() };
    let signal = simulate(&cell, CellLink { snr_db: 10.0, carrier: 0.0, ..CellLink::default() }, 6);
    let spur = Frame::from_fn(1, signal.samples(), |_, n| C32::from_polar(10.0, 6.3e-5 * n as f32));
    let found = find_only_cell(&add_frames(&signal, &spur, 1.0), cell.sample_rate(), &cell);
    assert!(found.references.is_none() && matches!(found.payload, Payload::Absent));
    assert_eq!(found.numerology.active_subcarriers, 240);
    assert!((found.carrier * 1024.0 - (150.0 + 37.0 + 119.5)).abs() < 0.1);
}

#[test]
fn cell_is_found_at_any_sample_rate() {
    let cell = NrCell { point_a: -170, blocks: 0..28, ..NrCell::default() };
    let frame = resample(
        &simulate(&cell, CellLink { carrier: 0.0, ..CellLink::default() }, 7),
        20e6 / cell.sample_rate(),
    );
    let found = find_only_cell(&frame, 20e6, &cell);
    assert!((found.numerology.fft_size - 20e6 / 30e3).abs() < 1e-6);
    // The band is measured with a resolution of two cycles per prefix: 28 subcarriers on each side.
    assert!((336..336 + 56).contains(&found.numerology.active_subcarriers));
    assert_payload(&found, 1, Modulation::Qam64);
}
