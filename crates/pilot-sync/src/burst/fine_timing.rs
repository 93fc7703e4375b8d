//! Maximum-likelihood fine timing of pilots that have been located.

use mimo_core::{C32, Frame, FrameView, Matrix, to_c32, to_c64};
use mimo_dsp::peak::maximise_locally;
use mimo_dsp::shift_carrier;

use super::score::{Background, Fit, Scorer, energy_in_basis};
use crate::delay::projected_energy;
use crate::{Error, MatchedFilter, Pulse, PulseShaper};

/// The filters of one roll-off.
#[derive(Clone, Debug)]
pub(super) struct Receiver {
    pub pulse: Pulse,
    pub filter: MatchedFilter,
    shaper: PulseShaper,
}

/// The energy that a delay captures: in the pilots' sequences (eq. 10), and in the payload.
pub(super) struct TimingObjective<'a> {
    receiver: &'a Receiver,
    frame: FrameView<'a>,
    start: f64,
    offset: f64,
    basis: Frame,
    payload_symbols: usize,
    /// The fraction of the payload's power that is signal, which weights its energy in the likelihood.
    payload_weight: f64,
    /// The weight of the symbols' total energy, relative to the residual of the pilots' fit. Where a
    /// short payload is truncated, its end disturbs that energy more than weak noise does.
    energy_weight: f64,
    /// Whether the frame's ends truncate the pilots' pulses.
    is_truncated: bool,
}

/// A pulse has negligible energy beyond this many symbols from its centre.
const PULSE_RADIUS: f64 = 2.5;
/// The maximum number of payload symbols that contribute to the timing.
const MAX_TIMING_SYMBOLS: usize = 256;

/// The evidence, in nats, that another roll-off needs over the default one.
const ROLLOFF_PENALTY: f64 = 3.0;
/// The payload's energy is tapered over this many symbols. At an abrupt end, the energy that a
/// delay shifts across it would bias the timing.
const TAPER_SYMBOLS: usize = 32;
/// Even so, the end acts as noise of this fraction of the signal's power, over the payload's length.
const END_DISTURBANCE: f64 = 0.5;

impl Receiver {
    pub fn new(pulse: Pulse, samples_per_symbol: f64) -> Result<Self, Error> {
        let filter = MatchedFilter::new(pulse, samples_per_symbol)?;
        Ok(Self { pulse, filter, shaper: PulseShaper::new(pulse, samples_per_symbol)? })
    }

    pub fn samples_per_symbol(&self) -> f64 {
        self.filter.samples_per_symbol()
    }

    pub fn symbols(&self, frame: FrameView<'_>, delay: f64, count: usize) -> Frame {
        let mut symbols = Frame::default();
        self.filter.symbols(frame, delay, count, &mut symbols);
        symbols
    }

    /// The symbols from the frame's first sample to its last.
    pub fn duration(&self, frame: FrameView<'_>) -> f64 {
        (frame.samples() - 1) as f64 / self.samples_per_symbol()
    }

    /// The whole symbols from `delay` on whose pulses the frame holds.
    pub fn count_symbols_after(&self, frame: FrameView<'_>, delay: f64) -> usize {
        (self.duration(frame) - PULSE_RADIUS - delay + 1.0) as usize
    }
}

impl<'a> TimingObjective<'a> {
    pub fn new(
        scorer: &Scorer,
        receiver: &'a Receiver,
        frame: FrameView<'a>,
        start: f64,
        fit: &Fit,
        payload_symbols: usize,
    ) -> Self {
        let end = start + scorer.length() as f64;
        // The residual says nothing of the delay where the first pulses are truncated.
        let ends_matter = payload_symbols > 0 && start >= PULSE_RADIUS;
        let payload_symbols =
            payload_symbols.min(MAX_TIMING_SYMBOLS).min(receiver.count_symbols_after(frame, end));
        let power = receiver.symbols(frame, end, payload_symbols).view().mean_power();
        let signal = receiver.symbols(frame, start, scorer.length()).view().mean_power();
        let noise_var = fit.noise_var + Background::empty(signal).floor;
        let disturbance =
            f64::from(ends_matter) * END_DISTURBANCE * signal / (1 + payload_symbols) as f64;
        Self {
            energy_weight: noise_var / (noise_var + disturbance),
            receiver,
            frame,
            start,
            offset: fit.offset,
            basis: scorer.basis(&fit.sequences),
            payload_symbols,
            payload_weight: if power > fit.noise_var { 1.0 - fit.noise_var / power } else { 0.0 },
            is_truncated: start < PULSE_RADIUS
                || end - 1.0 + PULSE_RADIUS > receiver.duration(frame),
        }
    }

    pub fn with_receiver(&self, receiver: &'a Receiver) -> Self {
        Self { receiver, basis: self.basis.clone(), ..*self }
    }

    /// The delay of the nearest local maximum.
    pub fn maximise(&self) -> f64 {
        maximise_locally(self.start, 0.125, |delay| self.energy(self.receiver, delay))
    }

    fn energy(&self, receiver: &Receiver, delay: f64) -> f64 {
        let payload =
            receiver.symbols(self.frame, delay + self.basis.samples() as f64, self.payload_symbols);
        let in_payload = payload.rows().map(tapered_energy).sum::<f64>();
        let pilots = self.pilots(receiver, delay);
        let in_pilots = if self.is_truncated {
            let (q, response) = (
                Matrix::from_frame(self.basis.view()),
                self.truncated_basis_response(receiver, delay),
            );
            projected_energy(
                &response.mul_adjoint(&q),
                q.mul_adjoint(&Matrix::from_frame(pilots.view())),
            )
        } else {
            energy_in_basis(pilots.view(), self.basis.view())
        };
        let total = pilots.view().mean_power() * pilots.as_slice().len() as f64;
        in_pilots - total + self.energy_weight * (total + self.payload_weight * in_payload)
    }

    fn pilots(&self, receiver: &Receiver, delay: f64) -> Frame {
        let mut pilots = receiver.symbols(self.frame, delay, self.basis.samples());
        if self.offset != 0.0 {
            pilots.rows_mut().for_each(|row| shift_carrier(row, -self.offset));
        }
        pilots
    }

    /// The matched filter's response to the basis, when the frame's ends truncate its pulses.
    fn truncated_basis_response(&self, receiver: &Receiver, delay: f64) -> Matrix {
        let (sps, half) = (receiver.samples_per_symbol(), receiver.pulse.span() as f64 / 2.0);
        let first = (((delay - half) * sps) as usize).min(self.frame.samples());
        let last = ((delay + self.basis.samples() as f64 + half) * sps) as usize;
        let mut shaped =
            Frame::zeros(self.basis.antennas(), last.clamp(first, self.frame.samples()) - first);
        let delay = delay - first as f64 / sps;
        for (row, out) in self.basis.rows().zip(shaped.rows_mut()) {
            receiver.shaper.shape(row, delay, out);
        }
        Matrix::from_frame(receiver.symbols(shaped.view(), delay, self.basis.samples()).view())
    }

    /// The pilots, with their truncated energy restored from their own fit.
    pub fn restore_pilots(&self, receiver: &Receiver, delay: f64) -> Frame {
        let pilots = self.pilots(receiver, delay);
        if !self.is_truncated {
            return pilots;
        }
        let (y, q) = (Matrix::from_frame(pilots.view()), Matrix::from_frame(self.basis.view()));
        let response = self.truncated_basis_response(receiver, delay);
        let Some(gains) = response.mul_adjoint(&q).solve_hermitian(&q.mul_adjoint(&y)) else {
            return pilots;
        };
        let restored = &y + &(&gains.adjoint() * &(&q - &response));
        Frame::from_fn(restored.rows(), restored.cols(), |r, c| to_c32(restored[(r, c)]))
    }

    /// The receiver whose roll-off captures the most energy.
    pub fn select_receiver(&self, receivers: &'a [Receiver], noise_var: f64) -> &'a Receiver {
        let threshold = self.energy(self.receiver, self.start) + ROLLOFF_PENALTY * noise_var;
        let others = receivers[1..].iter().map(|other| (self.energy(other, self.start), other));
        let better = others.filter(|(energy, _)| *energy > threshold);
        better.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(self.receiver, |(_, other)| other)
    }
}

fn tapered_energy(symbols: &[C32]) -> f64 {
    let (untapered, tail) = symbols.split_at(symbols.len().saturating_sub(TAPER_SYMBOLS));
    let weighted = |(i, &z): (usize, &C32)| to_c64(z).norm_sqr() * (i as f64 + 0.5);
    let tapered: f64 = tail.iter().rev().enumerate().map(weighted).sum();
    untapered.iter().map(|&z| to_c64(z).norm_sqr()).sum::<f64>()
        + tapered / tail.len().max(1) as f64
}
