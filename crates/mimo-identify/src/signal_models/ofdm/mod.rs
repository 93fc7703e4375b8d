//! OFDM. Each standard's receiver in `ofdm-sync` supplies references and priors, and the blind
//! synchroniser a grid; this model counts and names them all.

mod allocations;
mod blind;
mod plots;
mod references;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::OnceLock;

use blind_sync::Band;
use mimo_core::{Constellation, FrameView};
use ofdm_sync::{CoarseSpectrum, Payload, Transmission};
use rayon::prelude::*;

use super::classifier::SymbolClassifier;
use super::interface::SignalModel;
use crate::error::Error;
use crate::extent::Extent;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score, SignalParameters, Waveform};
use crate::ofdm_estimate::{OfdmEstimate, OfdmParameters};
use crate::priors::Priors;
use crate::segment::{Segment, SegmentStatistics, Window};

/// This many spacings beyond the band, the side lobes of unwindowed symbols are below −20 dB.
const SIDE_LOBE_SUBCARRIERS: f64 = 5.0;
/// Energy in less of the sampled band than this is likelier to be a narrowband signal's.
const MIN_WIDEBAND_WIDTH: f64 = 0.15;

pub(super) struct OfdmModel {
    candidates: Vec<Constellation>,
    /// Built on first use, since most captures hold no OFDM.
    classifier: OnceLock<SymbolClassifier>,
}

impl OfdmModel {
    pub fn new(candidates: &[Constellation]) -> Self {
        Self { candidates: candidates.to_vec(), classifier: OnceLock::new() }
    }

    fn get_classifier(&self) -> Result<&SymbolClassifier, Error> {
        if let Some(classifier) = self.classifier.get() {
            return Ok(classifier);
        }
        let classifier = SymbolClassifier::new(&self.candidates)?;
        Ok(self.classifier.get_or_init(|| classifier))
    }

    fn build_hypothesis(&self, transmission: &Transmission) -> Result<Hypothesis, Error> {
        let (hypothesis, modulation_fractions) = match &transmission.payload {
            Payload::Unequalised { grids, roles } => {
                let classifier = self.get_classifier()?;
                (blind::classify_subcarriers(classifier, grids, roles, transmission)?, Vec::new())
            }
            _ => {
                let mut hypothesis =
                    Hypothesis::new(None, Score::CONFIRMED, GoodnessOfFit::NoPayload);
                hypothesis.count = references::count_antennas(transmission);
                hypothesis.space_time_code = transmission.signalled.space_time_code;
                let fractions =
                    allocations::name_modulation(transmission, &self.candidates, &mut hypothesis);
                (hypothesis, if transmission.cell_id.is_some() { fractions } else { Vec::new() })
            }
        };
        let numerology = transmission.numerology;
        let is_packet = transmission.standard.is_some() && transmission.cell_id.is_none();
        let to_span = |span: &Range<usize>| span.start as u64..span.end as u64;
        let spans: Vec<_> = transmission.spans.iter().map(to_span).collect();
        Ok(Hypothesis {
            waveform: Some(Waveform::Ofdm),
            score: Score::CONFIRMED,
            parameters: SignalParameters {
                symbol_rate: Some((numerology.fft_size + numerology.cyclic_prefix).recip()),
                carrier_offset: Some(transmission.carrier),
                bandwidth: Some(transmission.bandwidth),
                ..SignalParameters::default()
            },
            extent: Some(Extent::from_spans(&spans)),
            spent_regions: list_side_lobe_regions(transmission),
            snr_db: transmission.snr_db,
            power: transmission.power,
            // A packet's symbols may be cut short, so it counts by its duration.
            weight: is_packet.then(|| transmission.spans[0].len() as f64).or(hypothesis.weight),
            ofdm: Some(OfdmEstimate {
                parameters: OfdmParameters {
                    subcarrier_spacing: numerology.fft_size.recip(),
                    fft_size: numerology.fft_size,
                    cyclic_prefix: numerology.cyclic_prefix,
                    active_subcarriers: numerology.active_subcarriers,
                },
                standard: transmission.standard,
                cell_id: transmission.cell_id,
                modulation_fractions,
            }),
            plots: plots::create_plots(transmission),
            ..hypothesis
        })
    }
}

/// The regions around a transmission that hold its side lobes and its faded edge subcarriers.
fn list_side_lobe_regions(transmission: &Transmission) -> Vec<(Range<u64>, Band)> {
    let Transmission { carrier, bandwidth, numerology, .. } = *transmission;
    let half_width = bandwidth / 2.0 + SIDE_LOBE_SUBCARRIERS / numerology.fft_size;
    let band =
        Band { low: (carrier - half_width).max(-0.5), high: (carrier + half_width).min(0.5) };
    transmission.spans.iter().map(|span| (span.start as u64..span.end as u64, band)).collect()
}

impl SignalModel for OfdmModel {
    /// Energy detection would divide a signal into its subcarriers, so this model only searches.
    fn screen(&self, _: &SegmentStatistics) -> Option<Score> {
        None
    }

    fn is_search_deferrable(&self) -> bool {
        true
    }

    fn is_searched_first(&self, frame: FrameView<'_>) -> bool {
        CoarseSpectrum::new(frame).measure_width() > MIN_WIDEBAND_WIDTH
    }

    fn fit(&self, _: &Segment<'_>, _: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        Ok(Vec::new())
    }

    fn search(&self, window: &Window<'_>, priors: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        let band = window.band.low..=window.band.high;
        let (transmissions, is_complete) = search::find_transmissions(window.frame, band, priors);
        let mut hypotheses: Vec<Hypothesis> = (transmissions.par_iter())
            .map(|transmission| self.build_hypothesis(transmission))
            .collect::<Result<_, _>>()?;
        if let Some(first) = hypotheses.first_mut().filter(|_| is_complete) {
            first.spent_regions =
                vec![(0..window.frame.samples() as u64, blind_sync::Band::COMPLEX)];
        }
        Ok(hypotheses)
    }
}
