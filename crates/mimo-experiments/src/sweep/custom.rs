//! A sweep of a user's own receiver.

use std::sync::Arc;

use mimo_core::{Frame, FrameView};
use mimo_identify::Receiver;
use modclass_ml::most_probable;

use super::outcome::Outcome;
use crate::Error;

pub(super) struct CustomReceiver {
    receiver: Arc<dyn Receiver>,
    /// The outcome of answering each of its classes.
    outcomes: Vec<Outcome>,
}

impl CustomReceiver {
    pub fn new(receiver: Arc<dyn Receiver>) -> Self {
        let to_outcome = |class: &String| Outcome::from_class(receiver.target(), class);
        Self { outcomes: receiver.classes().iter().map(to_outcome).collect(), receiver }
    }

    /// Appends the outcome of each of `frames`, with one call for each run of equal shapes.
    pub fn classify(&self, frames: &[Frame], out: &mut Vec<u8>) -> Result<(), Error> {
        let views: Vec<FrameView<'_>> = frames.iter().map(Frame::view).collect();
        let to_error = |cause| Error::Identify(mimo_identify::Error::Extension(cause));
        for batch in
            views.chunk_by(|a, b| (a.antennas(), a.samples()) == (b.antennas(), b.samples()))
        {
            let probabilities = self.receiver.classify(batch).map_err(to_error)?;
            let (class_count, actual) = (self.outcomes.len(), probabilities.len());
            if class_count == 0 || actual != batch.len() * class_count {
                let (name, frame_count) = (self.receiver.name(), batch.len());
                return Err(to_error(
                    format!("{name} gave {actual} probabilities for {frame_count} frames of {class_count} classes").into(),
                ));
            }
            for row in probabilities.chunks_exact(class_count) {
                let best = Some(most_probable(row)).filter(|&class| row[class] > 0.0);
                let outcome = best.map_or(Outcome::from_answer(None), |class| self.outcomes[class]);
                out.extend(outcome.to_bytes());
            }
        }
        Ok(())
    }
}
