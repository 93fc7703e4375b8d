//! One transmitter of FSK, on-off keying, chirps, an analogue signal, or offset or rotated PSK.

mod modulator;
mod params;

use mimo_core::{C32, Frame, Matrix, Stream, to_c64};
use pilot_sync::Pulse;

use crate::validation::{
    check_antenna_count, check_count, check_frame_size, check_range, to_power_ratio,
};
use crate::{Error, GroundTruth};
use modulator::{Modulator, compute_phasor};
pub use params::{LineCode, NarrowbandParams, WaveformKind};

/// A continuous waveform of unit power in white noise.
///
/// ```
/// use mimo_core::{Frame, Stream};
/// use relay_sim::{NarrowbandLink, NarrowbandParams, WaveformKind};
///
/// let gmsk = NarrowbandParams { waveform: WaveformKind::Msk, gaussian_bt: Some(0.3), ..Default::default() };
/// let mut frame = Frame::default();
/// NarrowbandLink::new(&gmsk, 15.0)?.simulate(500, &mut Stream::new(1, 0), &mut frame)?;
/// assert_eq!(frame.samples(), 4000);
/// # Ok::<(), relay_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NarrowbandLink {
    params: NarrowbandParams,
    modulator: Modulator,
    noise_var: f64,
}

impl NarrowbandLink {
    /// Validates the parameters. `snr_db` is the SNR in the waveform's
    /// [`nominal_bandwidth`](NarrowbandParams::nominal_bandwidth), at each receive antenna.
    ///
    /// # Errors
    /// If a parameter is invalid, or `sps` is too low for that bandwidth.
    pub fn new(params: &NarrowbandParams, snr_db: f64) -> Result<Self, Error> {
        check_range("modulation_index", params.modulation_index, 0.01..=1000.0)?;
        params.gaussian_bt.map(|bt| check_range("gaussian_bt", bt, 0.1..=10.0)).transpose()?;
        check_range("am_depth", params.am_depth, 0.0..=10.0)?;
        check_range("fm_deviation", params.fm_deviation, 0.0..=1000.0)?;
        check_range("pm_deviation", params.pm_deviation, 0.0..=10.0)?;
        check_count("spreading_factor", params.spreading_factor, 4..=16)?;
        check_range("rolloff", params.rolloff, 0.0..=1.0)?;
        check_range("carrier_offset", params.carrier_offset, -0.5..=0.5)?;
        check_range("carrier_drift", params.carrier_drift, -1.0..=1.0)?;
        check_antenna_count("rx_antennas", params.rx_antennas, 1)?;
        let min_sps = NarrowbandParams { sps: 1.0, ..params.clone() }.nominal_bandwidth();
        check_range("sps", params.sps, min_sps..=Pulse::MAX_SAMPLES_PER_SYMBOL)?;
        let noise_var = (to_power_ratio("snr_db", snr_db)? * params.nominal_bandwidth()).recip();
        Ok(Self { params: params.clone(), modulator: Modulator::new(params)?, noise_var })
    }

    /// The noise variance per complex sample.
    pub fn noise_var(&self) -> f64 {
        self.noise_var
    }

    /// The numbers of antennas and samples of a frame that lasts `symbols` symbols or chips.
    ///
    /// # Errors
    /// If the frame is empty, or exceeds [`MAX_FRAME_SAMPLES`](crate::MAX_FRAME_SAMPLES).
    pub fn frame_shape(&self, symbols: usize) -> Result<(usize, usize), Error> {
        let samples = (symbols as f64 * self.params.sps).ceil() as usize;
        check_frame_size(symbols, self.params.rx_antennas, samples)?;
        Ok((self.params.rx_antennas, samples))
    }

    /// The transmitted samples of `symbols` symbols or chips, on the carrier and without noise.
    ///
    /// # Errors
    /// As [`frame_shape`](Self::frame_shape).
    pub fn transmit(&self, symbols: usize, stream: &mut Stream) -> Result<Vec<C32>, Error> {
        let (_, sample_count) = self.frame_shape(symbols)?;
        let mut samples = self.modulator.modulate(sample_count, stream);
        let NarrowbandParams { carrier_offset, carrier_drift, .. } = self.params;
        for (n, sample) in samples.iter_mut().enumerate() {
            let drift = carrier_drift * (n as f64 / sample_count as f64 - 1.0) / 2.0;
            *sample *= compute_phasor(n as f64 * (carrier_offset + drift));
        }
        Ok(samples)
    }

    /// Fills `frame` with the received samples of `symbols` symbols or chips.
    ///
    /// # Errors
    /// As [`frame_shape`](Self::frame_shape).
    pub fn simulate(
        &self,
        symbols: usize,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<GroundTruth, Error> {
        let (sent, antennas) = (self.transmit(symbols, stream)?, self.params.rx_antennas);
        let gains: Vec<C32> = (0..antennas).map(|_| compute_phasor(stream.uniform())).collect();
        frame.resize(antennas, sent.len());
        stream.fill_gaussian(self.noise_var as f32, frame.as_mut_slice());
        for (row, gain) in frame.rows_mut().zip(&gains) {
            row.iter_mut().zip(&sent).for_each(|(received, sent)| *received += gain * sent);
        }
        let channel = Matrix::from_fn(antennas, 1, |antenna, _| to_c64(gains[antenna]));
        Ok(GroundTruth {
            non_flat_key: Some("waveform"),
            measured_snr: Some((self.noise_var * self.params.nominal_bandwidth()).recip()),
            ..GroundTruth::new(channel, Matrix::identity(antennas).scaled(self.noise_var))
        })
    }
}
