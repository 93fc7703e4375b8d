//! Conditions that may have degraded an answer.

use std::fmt;

use modclass_likelihood::MAX_ANTENNAS;

use crate::reason::Reason;

/// A condition that is reported beside the verdict, and does not change it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Warning {
    Clipping { fraction: f64 },
    CrowdedCapture,
    UnrelatedRows { row_count: usize },
    PilotsNotFound,
    PilotMismatch,
    NoiseVarianceRequired,
    AssignmentOverridden,
    MlCountBias,
    HmlCountBias,
    PayloadAntennaLimit,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clipping { fraction } => {
                write!(f, "clipping: {:.1}% of I and Q values; lower the gain", 100.0 * fraction)
            }
            Self::CrowdedCapture => f.write_str(
                "the capture is crowded, and its weakest signals were not examined: narrow the \
                 band or the time range",
            ),
            Self::UnrelatedRows { row_count } => write!(
                f,
                "the {row_count} rows share no signal, so each is answered as a frame; the shape \
                 [frames, antennas, samples] states which axis is which"
            ),
            Self::PilotsNotFound => {
                f.write_str("the pilots were not found, so the answer is from the payload alone")
            }
            Self::PilotMismatch => f.write_str(
                "the pilots do not match the book or the payload, so the answer is from the \
                 payload alone",
            ),
            Self::NoiseVarianceRequired => Reason::NoiseVarianceRequired.fmt(f),
            Self::AssignmentOverridden => f.write_str(
                "the pilots are not the sequences of the given assignment, so any were allowed",
            ),
            Self::MlCountBias => f.write_str(
                "ml always returns the maximum antenna count, unless the assignment is separate",
            ),
            Self::HmlCountBias => f.write_str("hml tends to overestimate the antenna count"),
            Self::PayloadAntennaLimit => {
                write!(f, "a payload on more than {MAX_ANTENNAS} antennas is not classified")
            }
        }
    }
}
