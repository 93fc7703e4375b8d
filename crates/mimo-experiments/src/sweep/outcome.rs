//! One frame's answer, in the three bytes that a shard keeps of it.

use mimo_identify::{Answer, Target, Verdict, find_modulation_index, list_modulation_names};

/// A class of either target: an index into [`list_modulation_names`], or a count.
pub(super) type Class = u8;

/// No answer at all.
const NONE: Class = u8::MAX;
/// A trained model's class that is no built-in modulation.
const OTHER: Class = u8::MAX - 1;

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// The most probable candidate, whatever the verdict.
    pub modulation: Class,
    pub tx_antennas: Class,
    /// Whether the verdict accepts the modulation, and the count.
    is_identified: bool,
    is_counted: bool,
}

impl Outcome {
    pub const BYTES: usize = 3;

    /// The truth, as a perfect receiver would answer.
    pub fn from_truth(modulation: &str, tx_antennas: usize) -> Self {
        Self {
            modulation: to_modulation_class(modulation),
            tx_antennas: to_count_class(tx_antennas),
            is_identified: true,
            is_counted: true,
        }
    }

    /// The answer of a receiver that names one `class` of `target`.
    pub fn from_class(target: Target, class: &str) -> Self {
        let none = Self::from_answer(None);
        match target {
            Target::Modulation => {
                let modulation = to_modulation_class(class);
                Self { modulation, is_identified: true, ..none }
            }
            Target::TxAntennas => {
                let tx_antennas = class.parse().map_or(NONE, to_count_class);
                Self { tx_antennas, is_counted: tx_antennas != NONE, ..none }
            }
        }
    }

    pub fn from_answer(answer: Option<&Answer>) -> Self {
        let verdict = answer.map(|answer| answer.verdict);
        let name = answer.and_then(Answer::best_candidate).map(|(name, _)| name);
        Self {
            modulation: name.map_or(NONE, |name| to_modulation_class(name)),
            tx_antennas: answer.and_then(|answer| answer.tx_antennas).map_or(NONE, to_count_class),
            is_identified: verdict == Some(Verdict::Identified),
            is_counted: matches!(verdict, Some(Verdict::Identified | Verdict::PilotsOnly)),
        }
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        [
            self.modulation,
            self.tx_antennas,
            u8::from(self.is_identified) | u8::from(self.is_counted) << 1,
        ]
    }

    pub fn from_bytes([modulation, tx_antennas, flags]: [u8; Self::BYTES]) -> Self {
        Self { modulation, tx_antennas, is_identified: flags & 1 != 0, is_counted: flags & 2 != 0 }
    }

    pub fn is_decided(self, target: Target) -> bool {
        if target == Target::Modulation { self.is_identified } else { self.is_counted }
    }

    pub fn class(self, target: Target) -> Class {
        match target {
            Target::Modulation => self.modulation,
            Target::TxAntennas => self.tx_antennas,
        }
    }
}

pub(super) fn format_class(target: Target, class: Class) -> String {
    match (target, list_modulation_names().nth(class.into())) {
        _ if class == NONE => "none".to_owned(),
        (Target::TxAntennas, _) => class.to_string(),
        (Target::Modulation, known) => known.unwrap_or("other").to_owned(),
    }
}

fn to_modulation_class(name: &str) -> Class {
    find_modulation_index(name).map_or(OTHER, |index| index as Class)
}

fn to_count_class(antennas: usize) -> Class {
    antennas.min(OTHER.into()) as Class
}
