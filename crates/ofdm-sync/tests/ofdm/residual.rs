//! The test that ends a search: it must fail wherever a second signal lies beside or between the
//! OFDM signals.

use mimo_core::{C32, Frame, Modulation, Stream, from_db};
use ofdm_sim::{CellLink, LteCell, WifiLink, WifiPacket};
use ofdm_sync::{Standard, explains_frame, lte, wifi};
use relay_sim::DirectParams;

use crate::signals::{add_signal, create_noise, simulate};

const SNR_DB: f64 = 25.0;

/// `length` samples of QPSK with `sps` samples per symbol, at `snr_db` over the noise in its band.
fn create_carrier(carrier_offset: f64, sps: f64, length: usize, snr_db: f64) -> Frame {
    let params =
        DirectParams { tx_antennas: 1, rx_antennas: 1, sps, carrier_offset, ..Default::default() };
    let symbol_count = (length as f64 / sps) as usize;
    let mut frame =
        simulate(&params, Modulation::Qpsk, symbol_count, 100.0, &mut Stream::new(9, 0));
    let gain = (from_db(snr_db - SNR_DB) / sps / frame.view().mean_power()).sqrt() as f32;
    frame.as_mut_slice().iter_mut().for_each(|z| *z *= gain);
    frame
}

/// A tone with the power of the noise in `bandwidth`.
fn create_tone(frequency: f64, length: usize, bandwidth: f64) -> Frame {
    let amplitude = (bandwidth * from_db(-SNR_DB)).sqrt() as f32;
    let mut tone = Frame::from_fn(1, length, |_, _| C32::from(amplitude));
    mimo_dsp::shift_carrier(tone.row_mut(0), frequency);
    tone
}

fn superpose(frame: &Frame, other: &Frame, start: usize) -> Frame {
    let mut sum = frame.clone();
    add_signal(&mut sum, other, start);
    sum
}

#[test]
fn a_cell_explains_its_side_lobes_but_no_signal_beside_it() {
    // The cell's band is ±0.176.
    let cell = LteCell { block_count: 15, fft_size: 512, ..LteCell::default() };
    for seed in 0..4 {
        let stream = &mut Stream::new(seed, 0);
        let link = CellLink { carrier: 0.0, snr_db: SNR_DB, ..CellLink::default() };
        let frame = link.propagate(&cell.transmit(stream).unwrap(), stream).unwrap();
        let (cells, length) =
            (lte::search(frame.view(), Some(cell.sample_rate())), frame.samples());
        assert!(explains_frame(frame.view(), &cells), "seed {seed}");
        let others = [
            ("a carrier at 0 dB", create_carrier(0.35, 16.0, length, 0.0)),
            ("a wide carrier", create_carrier(0.5, 2.5, length, 3.0)),
            ("an abutting carrier", create_carrier(-0.23, 10.0, length, 15.0)),
            ("a short burst", create_carrier(-0.36, 8.0, 2048, 10.0)),
            ("a tone", create_tone(0.3, length, 0.005)),
            ("a tone at the band's edge", create_tone(0.193, length, 0.1)),
        ];
        for (name, other) in others {
            assert!(
                !explains_frame(superpose(&frame, &other, 9000).view(), &cells),
                "{name}, seed {seed}"
            );
        }
    }
}

#[test]
fn packets_explain_a_frame_only_if_its_gaps_are_noise() {
    let link = WifiLink {
        antenna_count: 1,
        oversampling: 1.0,
        carrier: 0.004,
        snr_db: SNR_DB,
        gap_length: 1500,
    };
    let sent = [WifiPacket::new(Standard::WifiHt, 3, 1); 30];
    let (frame, sent) = link.simulate(&sent, &mut Stream::new(11, 0)).unwrap();
    let packets = wifi::search(frame.view(), Some(20e6));
    assert!(explains_frame(frame.view(), &packets));
    assert!(!explains_frame(frame.view(), &packets[1..]));
    let others = [
        ("a tone", create_tone(0.08, frame.samples(), 0.05)),
        ("a narrow burst at the centre", create_carrier(0.0, 40.0, 1000, 15.0)),
        (
            "a wide burst",
            create_noise(1, 1000, from_db(3.0 - SNR_DB) as f32, &mut Stream::new(12, 0)),
        ),
    ];
    for (name, other) in others {
        assert!(
            !explains_frame(superpose(&frame, &other, sent[7].span.end + 200).view(), &packets),
            "{name}"
        );
    }
}

#[test]
fn a_weak_cell_is_found_beside_one_at_the_centre() {
    let stream = &mut Stream::new(13, 0);
    let [central, beside] =
        [(5, 15, 0.0, SNR_DB), (77, 6, 0.35, 5.0)].map(|(id, block_count, carrier, snr_db)| {
            let cell = LteCell { id, block_count, fft_size: 512, ..LteCell::default() };
            let link = CellLink {
                carrier,
                snr_db: if id == 5 { SNR_DB } else { 100.0 },
                ..CellLink::default()
            };
            let mut frame = link.propagate(&cell.transmit(stream).unwrap(), stream).unwrap();
            frame
                .as_mut_slice()
                .iter_mut()
                .for_each(|z| *z *= from_db(snr_db - SNR_DB).sqrt() as f32);
            frame
        });
    let cells = lte::search(superpose(&central, &beside, 0).view(), Some(7.68e6));
    assert_eq!(cells.iter().map(|cell| cell.cell_id).collect::<Vec<_>>(), [Some(5), Some(77)]);
}
