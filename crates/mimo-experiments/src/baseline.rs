//! The untrained receiver's accuracy on labelled frames, to compare a learner with.

use mimo_core::{Constellation, FrameView};
use mimo_identify::{FeatureConfig, Identifier, Options, Target, recover_symbols};
use modclass_ml::Evaluation;

use crate::table::Classes;
use crate::{Error, Frames};

/// The class of a frame for which the receiver has no candidate or no count.
const NO_ANSWER: &str = "none";

impl Frames<'_> {
    /// The classes, and the likelihood classifier's results with one row for each frame.
    ///
    /// It is given the candidates, pilots and symbols that a learner's features of this
    /// `feature_config` have. Its most probable candidate counts, whatever the verdict.
    /// `progress` is called once per frame.
    ///
    /// # Errors
    /// As [`table`](Self::table).
    pub fn evaluate_likelihood(
        self,
        feature_config: &FeatureConfig,
        progress: &(dyn Fn() + Sync),
    ) -> Result<(Vec<String>, Evaluation), Error> {
        let pilots = feature_config.pilots.as_ref();
        let identifier = Identifier::new(Options {
            candidates: feature_config
                .candidates
                .iter()
                .copied()
                .map(Constellation::from)
                .collect(),
            sps: Some(pilots.map_or(1.0, |pilots| pilots.sps)),
            rolloff: pilots.filter(|pilots| pilots.sps > 1.0).map(|pilots| pilots.rolloff),
            pilots: pilots.map(|pilots| pilots.options()).transpose()?,
            ..Options::default()
        })?;
        let predict_class = |frame: FrameView<'_>, sps: Option<f64>| {
            let sps = sps.filter(|&sps| sps > 1.0 && pilots.is_none());
            let symbols = sps.map(|sps| recover_symbols(frame, sps)).transpose()?;
            let answers = identifier.identify(symbols.as_ref().map_or(frame, Into::into))?;
            let longest = answers.iter().max_by_key(|answer| answer.length);
            Ok(longest.and_then(|answer| match feature_config.target {
                Target::Modulation => answer.best_candidate().map(|(name, _)| name.clone()),
                Target::TxAntennas => answer.tx_antennas.map(|count| count.to_string()),
            }))
        };
        let (mut classes, mut rows) = (Classes::default(), Vec::new());
        self.measure_all(feature_config, &predict_class, &mut |_, class, predicted| {
            rows.push((classes.index(class), predicted));
            progress();
        })?;
        // The true classes are numbered first, so that they have a learner's order.
        let number_prediction = |(actual, predicted): (usize, Option<String>)| {
            (actual, classes.index(predicted.as_deref().unwrap_or(NO_ANSWER)))
        };
        let rows: Vec<_> = rows.into_iter().map(number_prediction).collect();
        let evaluation = Evaluation::from_classes(classes.names.len(), &rows);
        Ok((classes.names, evaluation))
    }
}
