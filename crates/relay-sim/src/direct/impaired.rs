//! The direct link with impairments.

use std::ops::Range;

use mimo_core::{Frame, Stream};

use super::DirectLink;
use crate::impairments::{ImpairmentChain, measure_total_power};
use crate::{Error, GroundTruth};

impl DirectLink {
    /// The samples whose power the SNR refers to: the payload's, or without a payload the pilots'.
    pub(super) fn locate_reference_samples(
        &self,
        symbol_count: usize,
        delay_symbols: f64,
    ) -> Range<usize> {
        let sps = self.waveform.as_ref().map_or(1.0, |waveform| waveform.sps);
        let first_symbol = if symbol_count > self.pilot_length() { self.pilot_length() } else { 0 };
        // A symbol's interval starts half a symbol before the centre of its pulse.
        let to_sample =
            |symbol: usize| ((symbol as f64 + delay_symbols - 0.5) * sps).ceil() as usize;
        to_sample(first_symbol)..to_sample(symbol_count)
    }

    /// Replaces the transmitted samples in `frame` by the received samples.
    pub(super) fn propagate_impaired(
        &self,
        chain: &ImpairmentChain,
        reference: Range<usize>,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<GroundTruth, Error> {
        let propagation = &chain.propagation;
        let mut channel = propagation.draw_channel(&self.fading, frame.samples(), stream);
        let delays = propagation.draw_antenna_delays(self.rx_antennas, self.tx_antennas, stream);
        channel.set_tx_delays(&delays.tx)?;
        channel.set_rx_delays(&delays.rx)?;

        chain.transmitter.apply(reference, stream, frame);
        chain.stream_powers.apply(frame)?;
        let input_power = measure_total_power(frame);
        *frame = channel.apply(&propagation.filter, frame.view())?;
        let power_gain = measure_total_power(frame) / input_power;
        self.apply_carrier_offset(frame);
        chain.receiver.apply(self.antenna_amplitude(), self.noise_var, stream, frame)?;

        let mut matrix = channel.compute_narrowband_matrix(0.0).scaled(self.antenna_amplitude());
        chain.stream_powers.scale_columns(&mut matrix)?;
        let snr = power_gain / (self.rx_antennas as f64 * self.noise_var);
        Ok(chain.annotate_truth(GroundTruth::new(matrix, self.noise_covariance()), snr))
    }
}
