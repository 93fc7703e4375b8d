//! An answer's fields as text, for the table, the report and the annotations.

use std::collections::BTreeMap;
use std::fmt;

use mimo_identify::{Answer, Reason, SpaceTimeCode, Verdict, Waveform};

/// A candidate other than the best is mentioned from this probability up.
const RUNNER_UP_MIN_PROBABILITY: f64 = 0.05;
/// A smaller probability is shown only as a bound.
pub const MIN_DISPLAYED_PROBABILITY: f64 = 0.001;
/// A modulation with a smaller share of a cell's data would be shown as 0%.
const MIN_DISPLAYED_SHARE: f64 = 0.005;
const MAX_DISPLAYED_PROBABILITY: f64 = 1.0 - MIN_DISPLAYED_PROBABILITY;

/// The modulation, or each stream's where they differ.
pub fn format_modulation(answer: &Answer) -> Option<String> {
    let streams = answer.streams.iter().map(|stream| stream.modulation.as_deref());
    let mixed = || streams.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
    answer.modulation.clone().or_else(|| Some(mixed()?.join("+")))
}

/// The standard and the cell; for OFDM of no standard, the waveform.
fn format_system(answer: &Answer) -> Option<String> {
    match (answer.standard, answer.cell_id) {
        (Some(standard), Some(cell_id)) => Some(format!("{standard} cell {cell_id}")),
        (Some(standard), None) => Some(standard.to_string()),
        (None, _) => (answer.waveform == Some(Waveform::Ofdm)).then(|| "OFDM".into()),
    }
}

/// What is known of the system and the modulation, such as `LTE cell 301 16QAM`.
pub fn format_name(answer: &Answer) -> Option<String> {
    let parts = [format_system(answer), format_modulation(answer)];
    parts.into_iter().flatten().reduce(|system, modulation| format!("{system} {modulation}"))
}

/// The system if there is one, then the modulation or else the verdict.
pub fn format_headline(answer: &Answer) -> String {
    match (format_system(answer), format_modulation(answer)) {
        (Some(system), None) if answer.verdict == Verdict::Unknown => {
            format!("{system} (unknown modulation)")
        }
        (Some(system), None) => format!("{system} ({})", answer.verdict),
        _ => format_name(answer).unwrap_or_else(|| answer.verdict.to_string()),
    }
}

/// A cell's modulations by falling share, unless it has only the one that names it.
pub fn rank_modulation_fractions(answer: &Answer) -> Vec<&(String, f64)> {
    let fractions = answer.modulation_fractions.iter();
    let mut ranked: Vec<_> = fractions.filter(|(_, share)| *share >= MIN_DISPLAYED_SHARE).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    if ranked.iter().all(|(name, _)| Some(name) == answer.modulation.as_ref()) {
        ranked.clear();
    }
    ranked
}

/// The number and the spacing of the active subcarriers.
pub fn format_subcarriers(answer: &Answer) -> Option<String> {
    let ofdm = answer.ofdm?;
    let spacing = format_rate(answer, ofdm.subcarrier_spacing, 4, "Hz");
    Some(format!("{} × {spacing}", ofdm.active_subcarriers))
}

/// The power relative to full scale, for a signal of a capture.
pub fn format_power(answer: &Answer) -> Option<String> {
    answer.power_db.filter(|_| answer.bandwidth.is_some()).map(|db| format!("{db:.1} dBFS"))
}

/// The remarks of the table, which has no chart of a cell's shares and no column for a numerology.
pub fn format_table_note(answer: &Answer) -> Option<String> {
    let subcarriers = format_subcarriers(answer).filter(|_| answer.standard.is_none());
    let shares = (rank_modulation_fractions(answer).into_iter())
        .map(|(name, share)| format!("{:.0}% {name}", 100.0 * share));
    let numerology = subcarriers.map(|text| format!("OFDM {text}"));
    let remarks = numerology.into_iter().chain(shares).chain(format_remarks(answer));
    remarks.reduce(|earlier, remark| format!("{earlier}, {remark}"))
}

/// Why the signal is unknown, with the option that would settle it.
pub fn format_reason(answer: &Answer) -> Option<String> {
    let hint = match answer.reason_code {
        Some(Reason::SymbolRateRequired) => " (--sps)",
        Some(Reason::NoiseVarianceRequired) => " (--noise-var)",
        _ => "",
    };
    Some(format!("{}{hint}", answer.reason.as_ref()?))
}

/// Why the signal is unknown, or what else it may be.
pub fn format_note(answer: &Answer) -> Option<String> {
    format_reason(answer).or_else(|| format_remarks(answer))
}

/// The space-time code, the kinds of impairment, whether the modulation is only signalled, and the
/// runner-up.
fn format_remarks(answer: &Answer) -> Option<String> {
    let code = answer.space_time_code.filter(|&code| code != SpaceTimeCode::None);
    let impairments = answer.impairments.iter().flat_map(|found| {
        let is_unsynchronised =
            found.receiver_delays.is_some() || found.receiver_frequency_offsets.is_some();
        [
            ("multipath", found.delay_spread_symbols.is_some()),
            ("fading", found.doppler_spread.is_some()),
            ("I/Q image", found.iq_image_db.is_some()),
            ("impulses", found.impulse_fraction.is_some()),
            ("unsynchronised receivers", is_unsynchronised),
        ]
    });
    let kinds = impairments.filter_map(|(kind, is_found)| is_found.then_some(kind));
    let is_unconfirmed =
        answer.standard.is_some() && answer.modulation.is_some() && answer.streams.is_empty();
    let source = is_unconfirmed.then_some("modulation from the header");
    let names = code.map(SpaceTimeCode::name).into_iter().chain(kinds).chain(source);
    let names = names.map(str::to_owned);
    let remarks: Vec<String> = names.chain(format_runner_up(answer)).collect();
    (!remarks.is_empty()).then(|| remarks.join(", "))
}

/// The second candidate, if its probability is high enough to show.
fn format_runner_up(answer: &Answer) -> Option<String> {
    let best = answer.modulation.as_ref();
    let others = answer.probabilities.iter().filter(|(name, _)| best.is_some_and(|b| b != name));
    let second =
        others.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, p)| *p >= RUNNER_UP_MIN_PROBABILITY);
    second.map(|(name, p)| format!("or {name} ({})", format_percent(*p)))
}

/// The count, unless there is no signal.
pub fn format_tx_antennas(answer: &Answer) -> Option<String> {
    let count = answer.tx_antennas.filter(|_| answer.verdict != Verdict::NoSignal)?;
    Some(format!("{}{count}", if answer.tx_at_least == Some(true) { "≥" } else { "" }))
}

/// A probability, which is never shown as certain.
pub fn format_percent(probability: f64) -> String {
    match probability {
        MAX_DISPLAYED_PROBABILITY.. => ">99.9%".into(),
        ..MIN_DISPLAYED_PROBABILITY => "<0.1%".into(),
        _ => format!("{:.1}%", 100.0 * probability),
    }
}

pub fn format_decibels(db: f64) -> String {
    format!("{db:.1} dB")
}

/// A value in `unit` to `digits` significant digits, with an SI prefix.
pub fn format_si(value: f64, digits: usize, unit: &str) -> String {
    let (scale, prefix) = select_si_prefix(value.abs());
    let integer_digits = (value.abs() / scale).log10().max(0.0) as usize + 1;
    format!("{:.*} {prefix}{unit}", digits.saturating_sub(integer_digits), value / scale)
}

/// The SI scale for a magnitude of 1 or more.
pub fn select_si_prefix(magnitude: f64) -> (f64, &'static str) {
    let prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    prefixes.into_iter().find(|&(scale, _)| magnitude >= scale).unwrap_or((1.0, ""))
}

/// A rate or frequency of `answer`, in `unit` if it has a sample rate.
fn format_rate(answer: &Answer, value: f64, digits: usize, unit: &str) -> String {
    match answer.sample_rate {
        Some(_) => format_si(value, digits, unit),
        None => format!("{value:.digits$}/sample"),
    }
}

/// The symbol rate, carrier, bandwidth and deviation under their headings, where they were estimated.
pub fn format_rates(answer: &Answer) -> [(&'static str, Option<String>); 4] {
    let format_rate = |value, digits, unit| format_rate(answer, value, digits, unit);
    let is_capture = answer.bandwidth.is_some();
    let radio_frequency = answer.frequency.map(|frequency| format_si(frequency, 7, "Hz"));
    let offset = answer.carrier_offset.map(|offset| format_rate(offset, 4, "Hz"));
    let signed = offset.map(|text| if text.starts_with('-') { text } else { format!("+{text}") });
    [
        (
            "symbol rate",
            answer.symbol_rate.filter(|_| is_capture).map(|value| format_rate(value, 5, "Bd")),
        ),
        ("carrier", radio_frequency.or(signed).filter(|_| is_capture)),
        ("bandwidth", answer.bandwidth.map(|value| format_rate(value, 3, "Hz"))),
        ("deviation", answer.frequency_deviation.map(|value| format_rate(value, 3, "Hz"))),
    ]
}

/// How often each [headline](format_headline) occurred.
#[derive(Default)]
pub struct AnswerCounts(BTreeMap<String, u64>);

impl AnswerCounts {
    pub fn add(&mut self, answer: &Answer) {
        *self.0.entry(format_headline(answer)).or_default() += 1;
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

impl fmt::Display for AnswerCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut counts: Vec<_> = self.0.iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let counts: Vec<_> =
            counts.iter().map(|(name, count)| format!("{count} × {name}")).collect();
        write!(f, "{} answers: {}", self.total(), counts.join(", "))
    }
}
