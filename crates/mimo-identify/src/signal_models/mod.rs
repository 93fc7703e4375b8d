//! The waveform families, and the list of those that compete for a segment.

mod classifier;
mod interface;
mod narrowband;
mod ofdm;
mod precedence;
mod signature;
mod single_carrier;

use mimo_core::Constellation;

use crate::error::Error;
pub(crate) use interface::SignalModel;
pub(crate) use precedence::{is_part_of_ofdm, is_window_explained};
use single_carrier::SingleCarrierModel;

/// Every signal model, the cheaper searches first. `candidates` are the constellations of the linear modulations.
pub(crate) fn build_models(
    candidates: &[Constellation],
) -> Result<Vec<Box<dyn SignalModel>>, Error> {
    let mut models: Vec<Box<dyn SignalModel>> = vec![
        Box::new(SingleCarrierModel::new(candidates)?),
        Box::new(narrowband::NarrowbandModel),
        Box::new(ofdm::OfdmModel::new(candidates)),
    ];
    models.extend(signature::MODELS.map(|model| Box::new(model) as _));
    Ok(models)
}
