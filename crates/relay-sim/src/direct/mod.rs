//! One hop through a fading channel, at the symbol rate or as a burst of pulses.

mod impaired;
mod kernel;
mod ofdm;
mod params;
mod pilots;
mod waveform;

use mimo_channel::{Correlation, Kronecker, Noise, propagate};
use mimo_core::{Constellation, Frame, FrameView, Matrix, Stream};
use pilot_sync::{PilotBook, Pulse, shift_carrier};

use ofdm::OfdmModulator;
pub use params::DirectParams;
pub use pilot_sync::Assignment;
use pilots::Pilots;
use waveform::Waveform;

use crate::impairments::{ImpairmentChain, Sampling, SymbolSource};
use crate::{Error, GroundTruth, validation};

/// y = H x / √n + noise, for n transmit antennas with a total power of 1, unless
/// [`Impairments`](crate::Impairments) extend that model.
///
/// A frame is the pilots, if any, and then the payload. Pulses have unit energy, so the noise has
/// the same variance per sample as per symbol after the matched filter. With OFDM, each sample of
/// the inverse FFT is one such symbol.
#[derive(Clone, Debug)]
pub struct DirectLink {
    tx_antennas: usize,
    rx_antennas: usize,
    fading: Kronecker,
    noise_var: f64,
    pilots: Option<Pilots>,
    ofdm: Option<OfdmModulator>,
    waveform: Option<Waveform>,
    carrier_offset: f64,
    impairments: Option<ImpairmentChain>,
}

impl DirectLink {
    /// Validates the parameters. `snr_db` is the payload's mean SNR per symbol at each receive
    /// antenna.
    ///
    /// # Errors
    /// If a parameter is invalid.
    pub fn new(params: &DirectParams, snr_db: f64) -> Result<Self, Error> {
        let book = params.pilots.as_deref().map(str::parse).transpose().map_err(Error::Pilots)?;
        Self::with_book(params, book, snr_db)
    }

    /// [`Self::new`], with `book` instead of the pilot book that `params` names.
    ///
    /// # Errors
    /// If a parameter is invalid.
    pub fn with_book(
        params: &DirectParams,
        book: Option<PilotBook>,
        snr_db: f64,
    ) -> Result<Self, Error> {
        let tx_antennas =
            params.impairments.count_active_antennas("tx_antennas", params.tx_antennas)?;
        let rx_antennas = validation::check_antenna_count("rx_antennas", params.rx_antennas, 1)?;
        let rho = validation::to_correlation_coefficient(
            params.correlation,
            params.correlation_phase_deg,
        )?;
        let correlate = |antennas| Correlation::exponential(antennas, rho);
        if book.is_none() && params.pilot_power_db != 0.0 {
            return Err(Error::PowerWithoutPilots);
        }
        let waveform = Waveform::new(params)?;
        let ofdm = OfdmModulator::new(params)?;
        let ofdm_bandwidth = ofdm.as_ref().map(OfdmModulator::bandwidth);
        let sampling = Sampling { sps: params.sps, rolloff: params.rolloff, ofdm_bandwidth };
        Ok(Self {
            tx_antennas,
            rx_antennas,
            fading: Kronecker::new(&correlate(rx_antennas)?, &correlate(tx_antennas)?),
            noise_var: validation::to_power_ratio("snr_db", snr_db)?.recip(),
            pilots: book.map(|book| Pilots::new(book, params, tx_antennas)).transpose()?,
            ofdm,
            waveform,
            carrier_offset: validation::check_range(
                "carrier_offset",
                params.carrier_offset,
                -0.5..=0.5,
            )?,
            impairments: ImpairmentChain::new(&params.impairments, tx_antennas, sampling)?,
        })
    }

    /// The number of antennas that transmit.
    pub fn tx_antennas(&self) -> usize {
        self.tx_antennas
    }

    /// The noise variance per complex sample.
    pub fn noise_var(&self) -> f64 {
        self.noise_var
    }

    /// The pilot book, if frames begin with pilots.
    pub fn book(&self) -> Option<&PilotBook> {
        self.pilots.as_ref().map(|pilots| &pilots.book)
    }

    /// The pulse, if frames are oversampled.
    pub fn pulse(&self) -> Option<Pulse> {
        self.waveform.as_ref().map(|waveform| waveform.pulse)
    }

    /// The numbers of antennas and samples of a frame with `symbols` payload symbols.
    ///
    /// # Errors
    /// If the frame is empty, or exceeds [`MAX_FRAME_SAMPLES`](crate::MAX_FRAME_SAMPLES).
    pub fn frame_shape(&self, symbols: usize) -> Result<(usize, usize), Error> {
        let payload_length = self.ofdm.as_ref().map_or(symbols, |ofdm| ofdm.count_samples(symbols));
        let symbol_count = payload_length.saturating_add(self.pilot_length());
        let samples = self
            .waveform
            .as_ref()
            .map_or(symbol_count, |waveform| waveform.count_samples(symbol_count));
        validation::check_frame_size(
            symbol_count,
            self.tx_antennas.max(self.rx_antennas),
            samples,
        )?;
        Ok((self.rx_antennas, samples))
    }

    /// Fills `frame` with the received samples for `symbols` random symbols per stream.
    ///
    /// # Errors
    /// If the frame is empty or too large, or `constellation` cannot be shaped as requested.
    pub fn simulate(
        &self,
        constellation: &Constellation,
        symbols: usize,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<GroundTruth, Error> {
        self.frame_shape(symbols)?;
        let symbols = self.ofdm.as_ref().map_or(symbols, |ofdm| ofdm.round_symbol_count(symbols));
        frame.resize(self.tx_antennas, self.pilot_length() + symbols);
        if let Some(source) = self.symbol_source() {
            let first_code_slot =
                source.fill_frame(constellation, self.pilot_length(), stream, frame)?;
            let truth = self.transmit_frame(stream, frame)?;
            return Ok(GroundTruth { space_time_code: source.code(), first_code_slot, ..truth });
        }
        for row in frame.rows_mut() {
            stream.fill_symbols(constellation.points(), &mut row[self.pilot_length()..]);
        }
        self.transmit_frame(stream, frame)
    }

    /// Fills `frame` with the received samples for the caller's `payload`, one row per antenna.
    ///
    /// # Errors
    /// If `payload` has the wrong number of rows, the frame is empty or too large, or the link has
    /// a space-time code or shaping, which apply only to random symbols.
    pub fn transmit(
        &self,
        payload: FrameView<'_>,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<GroundTruth, Error> {
        if let Some(source) = self.symbol_source() {
            return Err(Error::UnsupportedImpairment { method: "transmit", key: source.key() });
        }
        if payload.antennas() != self.tx_antennas {
            return Err(Error::Streams { expected: self.tx_antennas, actual: payload.antennas() });
        }
        self.frame_shape(payload.samples())?;
        frame.resize(self.tx_antennas, self.pilot_length() + payload.samples());
        for (row, symbols) in frame.rows_mut().zip(payload.rows()) {
            row[self.pilot_length()..].copy_from_slice(symbols);
        }
        self.transmit_frame(stream, frame)
    }

    fn pilot_length(&self) -> usize {
        self.book().map_or(0, PilotBook::length)
    }

    fn symbol_source(&self) -> Option<&SymbolSource> {
        self.impairments.as_ref()?.symbol_source.as_ref()
    }

    /// Transmits `frame`, whose rows hold space for the pilots and then the payload.
    fn transmit_frame(&self, stream: &mut Stream, frame: &mut Frame) -> Result<GroundTruth, Error> {
        if let Some(ofdm) = &self.ofdm {
            ofdm.modulate(self.pilot_length(), stream, frame);
        }
        let symbol_count = frame.samples();
        let sequences = self.pilots.as_ref().map(|pilots| pilots.write_sequences(stream, frame));
        let delay_symbols =
            self.waveform.as_ref().map_or(0.0, |waveform| waveform.shape_pulses(stream, frame));
        let mut truth = match &self.impairments {
            None => self.propagate_flat(stream, frame)?,
            Some(chain) => {
                let reference = self.locate_reference_samples(symbol_count, delay_symbols);
                self.propagate_impaired(chain, reference, stream, frame)?
            }
        };
        truth.sequences = sequences.unwrap_or_default();
        truth.delay_symbols = delay_symbols;
        if self.ofdm.is_some() {
            truth.non_flat_key = Some("ofdm_fft_size");
        }
        if self.carrier_offset != 0.0 {
            truth.non_flat_key.get_or_insert("carrier_offset");
        }
        Ok(truth)
    }

    fn propagate_flat(&self, stream: &mut Stream, frame: &mut Frame) -> Result<GroundTruth, Error> {
        self.apply_carrier_offset(frame);
        let channel = self.fading.draw(stream).scaled(self.antenna_amplitude());
        propagate(&channel, &Noise::white(self.noise_var)?, stream, frame)?;
        Ok(GroundTruth::new(channel, self.noise_covariance()))
    }

    fn apply_carrier_offset(&self, frame: &mut Frame) {
        if self.carrier_offset != 0.0 {
            frame.rows_mut().for_each(|row| shift_carrier(row, self.carrier_offset));
        }
    }

    /// 1 / √n, for a total transmit power of 1.
    fn antenna_amplitude(&self) -> f64 {
        (self.tx_antennas as f64).sqrt().recip()
    }

    fn noise_covariance(&self) -> Matrix {
        Matrix::identity(self.rx_antennas).scaled(self.noise_var)
    }
}
