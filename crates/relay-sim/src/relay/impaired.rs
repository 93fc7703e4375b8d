//! The relay link with impairments, which has no equivalent channel and is simulated hop by hop.
//!
//! Every hop fades independently. The nodes derive their matrices from each hop's narrowband
//! response at the first sample. The source and the destination have the hardware impairments.

use mimo_channel::{MultipathChannel, Noise, Rayleigh, propagate};
use mimo_core::{Constellation, Frame, Matrix, Stream};

use super::hops::add_frame;
use super::nodes::{Scratch, compute_control_factor};
use super::{Relay, RelayLink, Source};
use crate::impairments::{ImpairmentChain, measure_total_power};
use crate::{Error, GroundTruth};

impl RelayLink {
    /// [`Self::simulate`], for a `frame` that has one row per stream.
    pub(super) fn simulate_impaired(
        &self,
        chain: &ImpairmentChain,
        constellation: &Constellation,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<GroundTruth, Error> {
        let mut first_code_slot = 0;
        match &chain.symbol_source {
            Some(source) => first_code_slot = source.fill_frame(constellation, 0, stream, frame)?,
            None => stream.fill_symbols(constellation.points(), frame.as_mut_slice()),
        }
        let (propagation, sample_count) = (&chain.propagation, frame.samples());
        let filter = &propagation.filter;
        let delays = propagation.draw_antenna_delays(self.rx_antennas, self.stream_count, stream);
        let (rayleigh, scratch) = (&mut Rayleigh::new(stream), &mut Scratch::default());

        let mut direct_hop =
            propagation.draw_channel(&self.source_to_destination, sample_count, stream);
        direct_hop.set_tx_delays(&delays.tx)?;
        direct_hop.set_rx_delays(&delays.rx)?;
        let mut source = Source {
            to_destination: direct_hop.compute_narrowband_matrix(0.0),
            ..Source::default()
        };
        source.update_precoder(self, rayleigh, scratch);
        let mut precoder = source.precoder.clone();
        chain.stream_powers.scale_columns(&mut precoder)?;
        source.gain = compute_control_factor(precoder.norm_sqr());
        let symbol_gain = self.conventions.symbol_gain(constellation);
        precoder.as_mut_slice().iter_mut().for_each(|entry| *entry *= symbol_gain * source.gain);
        propagate(&precoder, &Noise::NONE, stream, frame)?;
        chain.transmitter.apply(0..sample_count, stream, frame);

        // The signal and the forwarded noise stay separate, so that the SNR can be measured.
        let mut truth = self.compute_direct_path(&source);
        let mut signal = direct_hop.apply(filter, frame.view())?;
        let mut forwarded_noise = Frame::zeros(self.rx_antennas, sample_count);
        for _ in 0..self.relay_count {
            let mut first_hop =
                propagation.draw_channel(&self.source_to_relay, sample_count, stream);
            let mut second_hop =
                propagation.draw_channel(&self.relay_to_destination, sample_count, stream);
            first_hop.set_tx_delays(&delays.tx)?;
            second_hop.set_rx_delays(&delays.rx)?;
            let mut relay = Relay::from_hops(&first_hop, &second_hop);
            relay.update_beamformer(self, &source, rayleigh, scratch);
            let stream_power = symbol_gain.norm_sqr() * source.gain * source.gain;
            let input = first_hop.apply(filter, frame.view())?;
            let [relay_signal, relay_noise] =
                self.amplify(&mut relay, stream_power, input, stream)?;
            add_frame(&mut signal, &second_hop.apply(filter, relay_signal.view())?);
            add_frame(&mut forwarded_noise, &second_hop.apply(filter, relay_noise.view())?);
            self.add_relay(&mut truth, &source, &relay, scratch);
        }

        let noise_var = 2.0 * self.noise_var;
        let noise_power =
            measure_total_power(&forwarded_noise) + self.rx_antennas as f64 * noise_var;
        let snr = measure_total_power(&signal) / noise_power;
        *frame = signal;
        add_frame(frame, &forwarded_noise);
        chain.receiver.apply(1.0, noise_var, stream, frame)?;

        truth.channel.as_mut_slice().iter_mut().for_each(|entry| *entry *= symbol_gain);
        chain.stream_powers.scale_columns(&mut truth.channel)?;
        Ok(chain.annotate_truth(GroundTruth { first_code_slot, ..truth }, snr))
    }

    /// The signal and the noise that `relay` transmits for the noise-free `input`.
    ///
    /// Eq. 12 assumes that zero forcing inverts the first hop. Where it does not, automatic gain
    /// control restores the output power that eq. 12 intends; `relay.gain` is updated to match.
    fn amplify(
        &self,
        relay: &mut Relay,
        stream_power: f64,
        input: Frame,
        stream: &mut Stream,
    ) -> Result<[Frame; 2], Error> {
        let weights = relay.beamformer.clone().scaled(relay.gain);
        let target_power = stream_power * (&weights * &relay.precoded_channel).norm_sqr()
            + self.relay_noise_var * weights.norm_sqr();
        let mut noise = Frame::zeros(1, input.samples());
        propagate(
            &Matrix::zeros(input.antennas(), 1),
            &Noise::white(self.relay_noise_var)?,
            stream,
            &mut noise,
        )?;
        let mut outputs = [input, noise];
        for output in &mut outputs {
            propagate(&weights, &Noise::NONE, stream, output)?;
        }
        let correction = target_power.sqrt()
            * compute_control_factor(outputs.iter().map(measure_total_power).sum());
        outputs
            .iter_mut()
            .flat_map(Frame::as_mut_slice)
            .for_each(|sample| *sample *= correction as f32);
        relay.gain *= correction;
        Ok(outputs)
    }
}

impl Relay {
    fn from_hops(first_hop: &MultipathChannel, second_hop: &MultipathChannel) -> Self {
        Self {
            from_source: first_hop.compute_narrowband_matrix(0.0),
            to_destination: second_hop.compute_narrowband_matrix(0.0),
            ..Self::default()
        }
    }
}
