//! The names that an answer may have, and the restriction of hypotheses to some of them.

use mimo_core::Modulation;

use crate::error::Error;
use crate::hypothesis::{GoodnessOfFit, Hypothesis};
use crate::reason::Reason;

/// The offset and rotated modulations, each with the constellation of its symbols.
const DERIVED_MODULATIONS: [(&str, Modulation); 3] =
    [("OQPSK", Modulation::Qpsk), ("pi/4-QPSK", Modulation::Qpsk), ("pi/2-BPSK", Modulation::Bpsk)];

/// Other spellings, after [`normalise_name`], each with its name.
const ALIASES: [(&str, &str); 7] = [
    ("FSK", "2FSK"),
    ("GFSK", "2FSK"),
    ("2GFSK", "2FSK"),
    ("4GFSK", "4FSK"),
    ("GMSK", "MSK"),
    ("PI4DQPSK", "pi/4-QPSK"),
    ("LORA", "CSS"),
];

/// Every built-in name, with the constellation of its symbols if it has one.
fn list_modulations() -> impl Iterator<Item = (&'static str, Option<Modulation>)> {
    let linear = Modulation::ALL.map(|modulation| (modulation.name(), modulation));
    let narrowband = modclass_narrowband::Modulation::ALL.map(|m| (m.name(), None));
    linear.into_iter().chain(DERIVED_MODULATIONS).map(|(name, m)| (name, Some(m))).chain(narrowband)
}

fn normalise_name(name: &str) -> String {
    name.trim().replace('π', "pi").replace(['-', '_', '/', ' '], "").to_ascii_uppercase()
}

/// The canonical form of `name`, and the constellation of its symbols if it has one.
pub(crate) fn parse_name(name: &str) -> Result<(&'static str, Option<Modulation>), Error> {
    if let Ok(modulation) = name.parse::<Modulation>() {
        return Ok((modulation.name(), Some(modulation)));
    }
    let key = normalise_name(name);
    let alias = ALIASES.iter().find(|(alias, _)| *alias == key);
    let key = alias.map_or(key, |(_, name)| normalise_name(name));
    list_modulations().find(|(known, _)| normalise_name(known) == key).ok_or_else(|| {
        let names: Vec<&str> = list_modulations().map(|(name, _)| name).collect();
        let requirement = format!("be among {}", names.join(", "));
        Error::bad_option("modulations", requirement, format!("{name:?}"))
    })
}

/// Rejects a `hypothesis` whose best candidate is one of the `excluded` names. Otherwise it
/// conditions the posterior on the remaining names.
pub(crate) fn restrict_hypothesis(hypothesis: &mut Hypothesis, excluded: &[&str]) {
    let is_excluded = |name: &str| excluded.contains(&name);
    if hypothesis.modulation.best().is_some_and(|best| is_excluded(&best.name)) {
        if hypothesis.goodness_of_fit == GoodnessOfFit::Accepted {
            hypothesis.goodness_of_fit = GoodnessOfFit::Rejected(Reason::ExcludedModulation);
        }
        return;
    }
    let candidates = &mut hypothesis.modulation.candidates;
    if candidates.extract_if(.., |candidate| is_excluded(&candidate.name)).count() > 0 {
        let total: f64 = candidates.iter().map(|candidate| candidate.probability).sum();
        candidates.iter_mut().for_each(|candidate| candidate.probability /= total);
    }
}

/// The built-in names other than the `allowed` ones.
pub(crate) fn list_other_names(allowed: &[&str]) -> Vec<&'static str> {
    list_modulations().map(|(name, _)| name).filter(|name| !allowed.contains(name)).collect()
}

/// Every built-in name that an answer may have: those of [`Modulation::ALL`] first, in its order.
pub fn list_modulation_names() -> impl Iterator<Item = &'static str> {
    list_modulations().map(|(name, _)| name)
}

/// The index among [`list_modulation_names`] of any spelling of a name.
pub fn find_modulation_index(name: &str) -> Option<usize> {
    let (name, _) = parse_name(name).ok()?;
    list_modulation_names().position(|known| known == name)
}
