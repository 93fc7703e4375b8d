//! No cell is claimed for another signal, and no input causes a panic.

use mimo_core::{C32, Frame, FrameView, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper, fft};
use ofdm_sim::{CellLink, LteCell, NrCell};
use ofdm_sync::{lte, nr};

fn draw_symbols(modulation: Modulation, count: usize, stream: &mut Stream) -> Vec<C32> {
    let mut symbols = vec![C32::ZERO; count];
    stream.fill_symbols(modulation.constellation().points(), &mut symbols);
    symbols
}

fn count_cells(frame: FrameView<'_>, sample_rate: f64) -> [usize; 2] {
    [lte::search, nr::search].map(|search| search(frame, Some(sample_rate)).len())
}

/// 10 ms at 3.84 MS/s: noise, a single carrier, or random OFDM with one of the cellular numerologies,
/// which passes the prefix screen.
fn generate_other_signal(trial: u64) -> Frame {
    let (mut stream, mut samples) = (Stream::new(1, trial), vec![C32::ZERO; 38_400]);
    match trial % 4 {
        0 => {}
        1 => {
            let samples_per_symbol = 2.0 + 30.0 * stream.uniform();
            let symbols = draw_symbols(
                Modulation::Qpsk,
                (38_400.0 / samples_per_symbol) as usize,
                &mut stream,
            );
            let shaper = PulseShaper::new(Pulse::with_rolloff(0.35).unwrap(), samples_per_symbol);
            shaper.unwrap().shape(&symbols, 0.0, &mut samples);
        }
        kind => {
            samples.clear();
            let modulation =
                [Modulation::Bpsk, Modulation::Qpsk, Modulation::Qam16][stream.random_index(3)];
            for symbol in 0..140 {
                let prefix = if kind == 2 {
                    64
                } else if symbol % 7 == 0 {
                    20
                } else {
                    18
                };
                let half = 36 + trial as isize % 85;
                let mut body = vec![C32::ZERO; 256];
                for (k, z) in
                    (-half..).zip(draw_symbols(modulation, 2 * half as usize, &mut stream))
                {
                    body[fft::wrap_bin_index(k, 256)] = z / 16.0;
                }
                fft::inverse(&mut body, 256);
                samples.extend(body[256 - prefix..].iter().chain(&body));
            }
        }
    }
    CellLink { snr_db: 40.0 * stream.uniform(), ..CellLink::default() }
        .propagate(&[samples], &mut stream)
        .unwrap()
}

#[test]
fn other_signals_are_no_cells() {
    for trial in 0..40 {
        assert_eq!(
            count_cells(generate_other_signal(trial).view(), 3.84e6),
            [0, 0],
            "trial {trial}"
        );
    }
}

#[test]
fn truncated_or_scaled_cell_is_found_by_its_own_receiver_at_most() {
    let mut stream = Stream::new(2, 0);
    let lte_cell =
        LteCell { fft_size: 512, block_count: 25, subframe_count: 2, ..LteCell::default() };
    let nr_cell = NrCell { numerology: 0, ..NrCell::default() };
    for (sent, expected) in [
        (lte_cell.transmit(&mut stream).unwrap(), [1, 0]),
        (nr_cell.transmit(&mut stream).unwrap(), [0, 1]),
    ] {
        let frame = CellLink::default().propagate(&sent, &mut stream).unwrap();
        for gain in [1e-25, 1.0, 1e30] {
            let scaled: Vec<C32> = frame.row(0).iter().map(|z| z * gain).collect();
            assert_eq!(count_cells(FrameView::single(&scaled), 7.68e6), expected, "gain {gain}");
        }
        for (start, length) in (0..4000)
            .step_by(997)
            .flat_map(|start| [1100, 2500, 4200, 9000].map(|length| (start, length)))
        {
            let counts = count_cells(frame.view().window(start..start + length), 7.68e6);
            assert!(counts[0] <= expected[0] && counts[1] <= expected[1]);
        }
    }
}

#[test]
fn degenerate_input_has_no_cell() {
    let values =
        [C32::ZERO, C32::ONE, C32::new(f32::MAX, f32::MIN), C32::new(f32::NAN, f32::INFINITY)];
    for (value, length) in
        values.into_iter().flat_map(|value| [0, 1, 600, 5000].map(|length| (value, length)))
    {
        for sample_rate in [f64::NAN, -1.0, 0.0, 1.1e6, 3.84e6, 5e6, 1e300] {
            assert_eq!(count_cells(FrameView::single(&vec![value; length]), sample_rate), [0, 0]);
        }
    }
}
