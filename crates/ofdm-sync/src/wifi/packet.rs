//! From a decoded preamble to the description of its packet.

use mimo_core::{Frame, FrameView, Modulation, SpaceTimeCode, to_db};

use super::bonding::list_channel_indices;
use super::data_field::{DataField, DataSymbols};
use super::detail::DetailBudget;
use super::header::{Header, LEGACY_PREAMBLE_LENGTH, LONG_GUARD, Layout, SYMBOL_LENGTH};
use super::long_training::Synchronisation;
use super::preamble::Preamble;
use super::tones::{TonePlan, get_fft_size};
use super::tuning::Tuning;
use crate::resample::Resampler;
use crate::standard::Standard;
use crate::transmission::{
    Allocation, ChannelResponse, Numerology, Payload, Signalled, Transmission,
};

/// The modulations of Wi-Fi's data symbols.
const CANDIDATES: [Modulation; 6] = {
    use Modulation::*;
    [Bpsk, Qpsk, Qam16, Qam64, Qam256, Qam1024]
};
/// A packet has ended early where its power falls to this fraction of that of its training symbols.
const MIN_RELATIVE_POWER: f64 = 0.15;
/// The last samples of a packet at 20 MS/s, which give its power to 0.2 dB.
const POWER_LENGTH: usize = 640;
/// The data symbols that are kept for display.
const DISPLAY_SYMBOL_COUNT: usize = 48;
/// The fraction of its width that a bonded packet occupies at most: 2025 of 2048 subcarriers.
const BONDED_PASSBAND: f64 = 0.99;

/// A 20 MHz channel of a capture.
#[derive(Clone, Copy)]
pub(super) struct Channel<'a> {
    pub capture: FrameView<'a>,
    pub tuning: Tuning,
    /// The channel at 20 MS/s.
    pub baseband: FrameView<'a>,
}

/// The data symbols of a packet, with the subcarriers and the centre that they were received on.
struct Reception {
    symbols: DataSymbols,
    plan: TonePlan,
    tuning: Tuning,
}

impl Channel<'_> {
    /// Describes the packet of `preamble`, which ends by baseband sample `limit` at the latest.
    pub fn receive_packet(
        &self,
        preamble: &Preamble,
        limit: f64,
        budget: &mut DetailBudget,
    ) -> Transmission {
        let (header, start) = (&preamble.header, preamble.synchronisation.start);
        let duration = self.measure_duration(preamble, (limit - start) as usize);
        let standard = header.standard.unwrap_or(Standard::WifiLegacy);
        let (fft_size, width) = (get_fft_size(standard), self.tuning.width);
        let guard = header.layout.as_ref().map_or(LONG_GUARD, |layout| layout.guard);
        let span = self.to_capture_index(start)..self.to_capture_index(start + duration as f64);
        let mut has_display = false;
        let layout = header.layout.as_ref().and_then(|layout| {
            let count = duration.checked_sub(layout.data_start)? / (fft_size + guard);
            let detail = budget.allocate_detail(header, span.len(), count.min(layout.symbol_count));
            has_display = detail.has_display;
            Some(Layout { symbol_count: detail.symbol_count, ..layout.clone() })
        });
        let reception = layout.and_then(|layout| self.receive_data(preamble, &layout, duration));

        let default_plan;
        let (plan, tuning) = match &reception {
            Some(reception) => (&reception.plan, reception.tuning),
            None => {
                default_plan = TonePlan::new(standard, 1);
                (&default_plan, self.tuning.shift(preamble.synchronisation.carrier))
            }
        };
        let end = (start + duration as f64) as usize;
        let baseband = self.baseband.window(end.saturating_sub(POWER_LENGTH.min(duration))..end);
        let power = baseband.mean_power() / (1.0 + f64::from(preamble.snr).recip());
        let mut transmission = Transmission {
            spans: vec![span],
            carrier: tuning.carrier,
            bandwidth: plan.subcarriers.len() as f64 / fft_size as f64 * width,
            numerology: Numerology {
                fft_size: fft_size as f64 / width,
                cyclic_prefix: guard as f64 / width,
                active_subcarriers: plan.data_indices.len() + plan.pilot_indices.len(),
            },
            standard: header.standard,
            snr_db: Some(to_db(preamble.snr.into())).filter(|snr| snr.is_finite()),
            power: Some(power * width * plan.channel_count as f64)
                .filter(|power| power.is_normal()),
            signalled: to_signalled(header),
            payload: Payload::Inseparable,
            ..Transmission::default()
        };
        if let Some(Reception { symbols, plan, .. }) = reception {
            transmission.payload = to_payload(header, &symbols, &plan);
            if has_display {
                let shown = 0..symbols.grid.symbol_count().min(DISPLAY_SYMBOL_COUNT);
                transmission.grid = symbols.grid.crop(shown, 0..symbols.grid.subcarrier_count());
                transmission.channel_responses = to_responses(&symbols.channels);
            }
            transmission.references = symbols.references;
        }
        transmission
    }

    fn to_capture_index(self, baseband_time: f64) -> usize {
        ((baseband_time / self.tuning.width).round() as usize).min(self.capture.samples())
    }

    /// The signalled duration, cut to `limit` and to where the transmitter stops.
    fn measure_duration(&self, preamble: &Preamble, limit: usize) -> usize {
        let Preamble { header, synchronisation, .. } = preamble;
        let duration = header.duration.min(limit);
        let measure_power = |time: usize| {
            let first = (synchronisation.start + time as f64) as usize;
            self.baseband.window(first..first + SYMBOL_LENGTH).mean_power()
        };
        // Beamforming changes the power after the SIG fields, so their power is no reference.
        let Some(Layout { data_start, .. }) = header.layout else { return duration };
        let min_power = MIN_RELATIVE_POWER * measure_power(data_start - SYMBOL_LENGTH);
        // Two symbols in a row must be weak, as one symbol of an Alamouti pair can be. Every such
        // pair has one of those that are tested.
        let is_off = |time: usize| measure_power(time) < min_power;
        let starts = data_start..duration.saturating_sub(2 * SYMBOL_LENGTH);
        (data_start..duration)
            .step_by(2 * SYMBOL_LENGTH)
            .filter(|&time| is_off(time))
            .flat_map(|time| [time - SYMBOL_LENGTH, time])
            .find(|&time| starts.contains(&time) && is_off(time) && is_off(time + SYMBOL_LENGTH))
            .unwrap_or(duration)
    }

    /// Receives the whole packet if the capture holds it, and otherwise this channel's part.
    fn receive_data(
        &self,
        preamble: &Preamble,
        layout: &Layout,
        duration: usize,
    ) -> Option<Reception> {
        let Preamble { header, synchronisation, .. } = preamble;
        let (standard, channel_count) = (header.standard?, header.channel_count);
        let plan = TonePlan::new(standard, channel_count);
        let field = DataField {
            frame: self.baseband,
            synchronisation: *synchronisation,
            noise_variance: preamble.noise_variance,
            standard,
            stream_count: header.space_time_stream_count?,
            layout,
            plan: &plan,
        };
        let tuning = self.tuning.shift(synchronisation.carrier);
        if channel_count == 1 {
            return Some(Reception { symbols: field.demodulate(), plan, tuning });
        }
        let [first, preamble_end, end] = [0, LEGACY_PREAMBLE_LENGTH, duration + SYMBOL_LENGTH]
            .map(|time| self.to_capture_index(synchronisation.start + time as f64));
        let indices =
            list_channel_indices(self.capture.window(first..preamble_end), tuning, channel_count);
        let is_whole = |index: &&usize| {
            [0, channel_count - 1]
                .iter()
                .all(|&edge| tuning.is_captured(edge as f64 - **index as f64))
        };
        if let Some(&index) = indices.iter().find(is_whole) {
            let tuning = tuning.shift((channel_count - 1) as f64 / 2.0 - index as f64);
            let ratio = tuning.width * channel_count as f64;
            let resampler = Resampler::new(ratio, BONDED_PASSBAND)?;
            let frame = tuning.downconvert(self.capture.window(first..end), &resampler);
            let start = synchronisation.start * channel_count as f64 - first as f64 * ratio;
            let synchronisation = Synchronisation { start, carrier: 0.0 };
            let symbols = DataField { frame: frame.view(), synchronisation, ..field }.demodulate();
            return Some(Reception { symbols, plan, tuning });
        }
        // The pilots lie on other subcarriers in each channel.
        (indices.into_iter().map(|index| plan.select_channel(index)))
            .map(|plan| Reception {
                symbols: DataField { plan: &plan, ..field }.demodulate(),
                plan,
                tuning,
            })
            .min_by(|a, b| a.symbols.pilot_residual.total_cmp(&b.symbols.pilot_residual))
    }
}

fn to_signalled(header: &Header) -> Signalled {
    let counts = header.space_time_stream_count.zip(header.spatial_stream_count);
    let space_time_code = counts.map(|(space_time, spatial)| match space_time > spatial {
        true => SpaceTimeCode::Alamouti,
        false => SpaceTimeCode::None,
    });
    let has_data = header.layout.as_ref().is_none_or(|layout| layout.symbol_count > 0);
    Signalled {
        antenna_count: header.space_time_stream_count,
        has_further_ports: false,
        space_time_code: space_time_code.filter(|_| has_data),
        modulation: header.modulation.filter(|_| has_data),
    }
}

/// Equalises the data if there is an antenna for each spatial stream, and STBC covers all or none.
fn to_payload(header: &Header, symbols: &DataSymbols, plan: &TonePlan) -> Payload {
    if header.layout.as_ref().is_some_and(|layout| layout.symbol_count == 0) {
        return Payload::Absent;
    }
    let (stream_count, spatial_count) =
        (symbols.channels.len(), header.spatial_stream_count.unwrap_or(0));
    let has_stbc = stream_count == 2 * spatial_count;
    let is_separable = header.modulation.is_some()
        && spatial_count <= symbols.grid.antenna_count()
        && (has_stbc || stream_count == spatial_count);
    let layers = if is_separable { symbols.equalise(plan, has_stbc) } else { Vec::new() };
    if layers.is_empty() {
        return Payload::Inseparable;
    }
    let to_allocation = |(layer_index, layer)| Allocation { layer_index, layer };
    let allocations = layers.into_iter().enumerate().map(to_allocation).collect();
    Payload::Equalised { candidates: CANDIDATES.to_vec(), allocations }
}

fn to_responses(channels: &[Frame]) -> Vec<ChannelResponse> {
    let mut responses = Vec::new();
    for (transmitter, channel) in channels.iter().enumerate() {
        for (receiver, gains) in channel.rows().enumerate() {
            responses.push(ChannelResponse { transmitter, receiver, gains: gains.to_vec() });
        }
    }
    responses
}
