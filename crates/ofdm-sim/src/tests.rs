//! The transmitters reject what they cannot send. `ofdm-sync` tests what they do send.

use mimo_core::Stream;
use ofdm_sync::Standard::{Lte, WifiHe, WifiHt, WifiLegacy, WifiVht};
use proptest::prelude::*;

use crate::{LteCell, NrCell, WifiLink, WifiPacket};

#[test]
fn invalid_cell_parameters_are_named() {
    let stream = &mut Stream::new(0, 0);
    let error = LteCell { block_count: 7, ..LteCell::default() }.transmit(stream).unwrap_err();
    assert_eq!(error.to_string(), "`block_count` must be 6, 15, 25, 50, 75 or 100, got 7");
    let error = NrCell { ports: vec![9], ..NrCell::default() }.transmit(stream).unwrap_err();
    assert_eq!(error.name, "ports");
}

proptest! {
    #[test]
    fn any_packet_gives_an_error_or_finite_samples(
        standard in prop::sample::select(vec![WifiLegacy, WifiHt, WifiVht, WifiHe, Lte]),
        [mcs, stream_count, channel_count, guard_code, symbol_count] in
            [0..13usize, 0..10, 0..4, 0..3, 0..4],
        [has_stbc, is_variant] in any::<[bool; 2]>(),
    ) {
        let packet = WifiPacket {
            standard, mcs, stream_count, has_stbc, channel_count, guard_code, is_variant, symbol_count,
        };
        let link =
            WifiLink { antenna_count: 1, oversampling: 0.5, carrier: 0.0, snr_db: 9.0, gap_length: 0 };
        if let Ok((frame, sent)) = link.simulate(&[packet], &mut Stream::new(0, 0)) {
            prop_assert!(frame.view().check_finite().is_ok());
            prop_assert_eq!(sent[0].span.clone(), 0..frame.samples());
        }
    }
}
