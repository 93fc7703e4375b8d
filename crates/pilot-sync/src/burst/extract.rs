//! From located pilots to a burst's symbols.

use std::f64::consts::TAU;

use mimo_core::{C64, Frame, FrameView, to_c32};
use mimo_dsp::timing::estimate_clock_offset;
use mimo_dsp::{shift_carrier, shift_frame};

use super::fine_timing::{Receiver, TimingObjective};
use super::score::{Background, Fit, Scorer};
use super::search::{BurstCandidate, PHASES};
use super::symbols::Burst;
use crate::Error;

/// The maximum number of symbols of leading noise that are kept.
const MAX_NOISE_SYMBOLS: usize = 64;
/// The clock offset is estimated from blocks of this many symbols, and at most this many blocks.
const CLOCK_BLOCK_SYMBOLS: usize = 256;
const MAX_CLOCK_BLOCKS: usize = 4096;

/// Removes the offset before the matched filter, estimates roll-off and delay, and samples
/// the symbols.
pub(super) fn extract_burst(
    scorer: &Scorer,
    receivers: &[Receiver],
    frame: FrameView<'_>,
    candidate: &BurstCandidate,
) -> Result<Burst, Error> {
    let (coarse, length) = (candidate.fit.offset, scorer.length());
    let derotated =
        (coarse != 0.0).then(|| shift_frame(frame, -coarse / receivers[0].samples_per_symbol()));
    let frame = derotated.as_ref().map_or(frame, Frame::view);
    let fit = Fit { offset: 0.0, ..candidate.fit.clone() };
    let objective = TimingObjective::new(
        scorer,
        &receivers[0],
        frame,
        candidate.delay,
        &fit,
        candidate.payload_symbols,
    );
    let receiver = objective.select_receiver(receivers, fit.noise_var);
    let delay = objective.with_receiver(receiver).maximise();

    let mut pilots = objective.restore_pilots(receiver, delay);
    let end = delay + length as f64;
    let mut payload = sample_payload(receiver, frame, end);
    let mut carrier_offset = coarse;
    if coarse != 0.0 {
        let background = Background::empty(pilots.view().mean_power());
        let residual = scorer.refine(pilots.view(), &fit, &background)?.offset;
        let rotation = to_c32(C64::cis(-TAU * residual * length as f64));
        payload.as_mut_slice().iter_mut().for_each(|z| *z *= rotation);
        pilots.rows_mut().chain(payload.rows_mut()).for_each(|row| shift_carrier(row, -residual));
        carrier_offset += residual;
    }
    // The symbol next to the pilots holds their interference, and the frame's first is truncated.
    let leading_noise = candidate.noise_symbols.saturating_sub(2).min(MAX_NOISE_SYMBOLS);
    let delay_count = PHASES as f64 * (receiver.duration(frame) - length as f64).max(1.0);
    Ok(Burst {
        delay_symbols: delay,
        carrier_offset,
        rolloff: Some(receiver.pulse.rolloff()),
        pilots,
        payload,
        leading_noise: receiver.symbols(frame, delay - 1.0 - leading_noise as f64, leading_noise),
        search_penalty: delay_count.ln() + scorer.offset_penalty(coarse),
    })
}

/// The symbols from the one at `delay` to the frame's end, at the transmitter's clock.
fn sample_payload(receiver: &Receiver, frame: FrameView<'_>, delay: f64) -> Frame {
    let (count, mut block) = (receiver.count_symbols_after(frame, delay), Frame::default());
    let block_count = (count / CLOCK_BLOCK_SYMBOLS).min(MAX_CLOCK_BLOCKS);
    let period = 1.0
        + estimate_clock_offset(block_count, CLOCK_BLOCK_SYMBOLS, &mut |start| {
            receiver.filter.symbols(frame, delay + start, CLOCK_BLOCK_SYMBOLS, &mut block);
            block.view().mean_power()
        });
    let sps = receiver.samples_per_symbol();
    let mut symbols = Frame::zeros(frame.antennas(), (count as f64 / period).round() as usize);
    for (samples, out) in frame.rows().zip(symbols.rows_mut()) {
        receiver.filter.sample_evenly(samples, delay * sps, period * sps, out);
    }
    symbols
}
