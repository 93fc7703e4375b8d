//! A benchmark and its baselines.

use anyhow::Result;

use super::peers::{Peer, RELEASE};
use super::{Bench, Timing};

/// Prepares a row's input in the bench's directory, and times the work on it.
pub type Measurement = fn(&Bench) -> Result<Timing>;

pub struct Row {
    /// Its name on the command line.
    pub name: &'static str,
    pub work: &'static str,
    pub measure: Measurement,
    pub baselines: &'static [Baseline],
    pub agreement: Agreement,
}

pub enum Baseline {
    /// A peer, and the task's name in its script. It runs in the directory that `measure` filled.
    Script(Peer, &'static str),
    /// The row's own `measure`, with the first release as the program.
    Release,
    /// Other work of the product, with its description.
    Own(&'static str, Measurement),
}

/// How the product's check must relate to a baseline's.
#[derive(Clone, Copy)]
pub enum Agreement {
    /// The maximum relative difference.
    Within(f64),
    /// The checks are accuracies, and the product's may be lower by at most this.
    NoLowerBy(f64),
    /// The baseline does different work.
    Unrelated,
}

/// Both sides read the same samples, so they differ by rounding only.
pub const SAME_INPUT: Agreement = Agreement::Within(0.005);
/// Each side draws its own random numbers, or approximates in its own way.
pub const SAME_DISTRIBUTION: Agreement = Agreement::Within(0.04);

impl Baseline {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Script(peer, _) => peer.name(),
            Self::Release => RELEASE,
            Self::Own(name, _) => name,
        }
    }
}

impl Agreement {
    pub fn accepts(self, own_check: f64, baseline_check: f64) -> bool {
        match self {
            Self::Within(tolerance) => (own_check / baseline_check - 1.0).abs() <= tolerance,
            Self::NoLowerBy(tolerance) => own_check >= baseline_check - tolerance,
            Self::Unrelated => true,
        }
    }
}
