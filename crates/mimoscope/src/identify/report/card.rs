//! One signal's section of the page.

use mimo_core::C32;
use mimo_identify::{Answer, StreamAnswer, Verdict, Waveform};

use super::plot::PlotPanel;
use crate::identify::text;

/// The maximum number of symbols drawn per stream, and per card with and without detail.
const MAX_SCATTER_POINTS: usize = 3000;
const MAX_DETAILED_CARD_POINTS: usize = 6000;
const MAX_BRIEF_CARD_POINTS: usize = 600;
/// The maximum number of candidates or counts listed.
const MAX_BARS: usize = 6;
/// A constellation's plot runs from −`HALF_SIDE` to `HALF_SIDE`, as the template's does.
const HALF_SIDE: f32 = 200.0;

pub struct Card {
    pub headline: String,
    pub verdict: Verdict,
    pub note: Option<String>,
    pub warnings: Vec<String>,
    pub properties: Vec<(&'static str, String)>,
    pub streams: Vec<Scatter>,
    pub plots: Vec<PlotPanel>,
    pub charts: Vec<(&'static str, Vec<Bar>)>,
}

pub struct Scatter {
    pub caption: String,
    /// For each symbol, its pixel coordinates.
    pub points: Vec<(i32, i32)>,
    /// Decreases with the number of points, so that their density shows.
    pub opacity: f32,
}

pub struct Bar {
    pub name: String,
    pub percent: f64,
    pub text: String,
}

impl Card {
    pub fn new(answer: &Answer, is_detailed: bool) -> anyhow::Result<Self> {
        let candidates = match answer.verdict {
            Verdict::Identified => "Modulation",
            _ => "Nearest candidates, none accepted",
        };
        let charts = [
            (candidates, build_candidate_bars(answer)),
            ("Share of the data resource elements", build_fraction_bars(answer)),
            ("Transmit antennas", build_count_bars(answer)),
        ];
        // The soft symbols of the other families are real, and their plots show more.
        let has_constellation = answer.plots.is_empty()
            || matches!(answer.waveform, None | Some(Waveform::SingleCarrier | Waveform::Ofdm));
        let streams = if has_constellation { &answer.streams[..] } else { &[] };
        let card_points =
            if is_detailed { MAX_DETAILED_CARD_POINTS } else { MAX_BRIEF_CARD_POINTS };
        let point_count = card_points.div_ceil(streams.len().max(1)).min(MAX_SCATTER_POINTS);
        let plots = answer.plots.iter().filter(|_| is_detailed).map(PlotPanel::new);
        Ok(Self {
            headline: text::format_headline(answer),
            verdict: answer.verdict,
            note: text::format_note(answer),
            warnings: answer.warnings.clone(),
            properties: list_properties(answer),
            streams: ((1..).zip(streams))
                .filter_map(|(number, stream)| build_scatter(number, stream, point_count))
                .collect(),
            plots: plots.filter_map(Result::transpose).collect::<anyhow::Result<_>>()?,
            charts: charts.into_iter().filter(|(_, bars)| !bars.is_empty()).collect(),
        })
    }
}

fn list_properties(answer: &Answer) -> Vec<(&'static str, String)> {
    let bursts = answer.bursts.len();
    let before = [
        ("confidence", answer.confidence.map(text::format_percent)),
        ("transmit antennas", text::format_tx_antennas(answer)),
        ("SNR", answer.snr_db.map(text::format_decibels)),
        ("power", text::format_power(answer)),
    ];
    let after = [
        ("subcarriers", text::format_subcarriers(answer)),
        ("cyclic prefix", answer.ofdm.map(|ofdm| format!("{:.1} samples", ofdm.cyclic_prefix))),
        ("delay", answer.delay_symbols.map(|delay| format!("{delay:.2} symbols"))),
        ("start", Some(answer.start.to_string())),
        ("samples", Some(answer.length.to_string())),
        ("bursts", (bursts > 1).then(|| bursts.to_string())),
    ];
    let properties = before.into_iter().chain(text::format_rates(answer)).chain(after);
    properties.filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The candidates of non-negligible probability, best first, and the rest as one.
fn build_candidate_bars(answer: &Answer) -> Vec<Bar> {
    let mut ranked = answer.probabilities.clone();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shown_count = ranked
        .iter()
        .take(MAX_BARS)
        .take_while(|(_, p)| *p >= text::MIN_DISPLAYED_PROBABILITY)
        .count();
    if ranked.len() > shown_count + 1 {
        let rest = ranked.split_off(shown_count);
        ranked.push((format!("{} others", rest.len()), rest.iter().map(|(_, p)| p).sum()));
    }
    ranked.into_iter().map(|(name, p)| build_bar(name, p)).collect()
}

/// For a cell with several modulations: each one's share, largest first.
fn build_fraction_bars(answer: &Answer) -> Vec<Bar> {
    let to_bar = |(name, fraction): &(String, f64)| Bar {
        name: name.clone(),
        percent: 100.0 * fraction,
        text: format!("{:.0}%", 100.0 * fraction),
    };
    text::rank_modulation_fractions(answer).into_iter().map(to_bar).collect()
}

/// The counts around the answer, in order.
fn build_count_bars(answer: &Answer) -> Vec<Bar> {
    let (total, best) = (answer.tx_probabilities.len(), answer.tx_antennas.unwrap_or(0));
    let first = best.saturating_sub(MAX_BARS / 2).min(total.saturating_sub(MAX_BARS));
    let name = |count: usize| {
        let open_ended =
            text::format_tx_antennas(answer).filter(|_| count == best && count + 1 == total);
        open_ended.unwrap_or_else(|| count.to_string())
    };
    let counts = answer.tx_probabilities.iter().enumerate().skip(first).take(MAX_BARS);
    counts.map(|(count, &p)| build_bar(name(count), p)).collect()
}

fn build_bar(name: String, probability: f64) -> Bar {
    Bar { name, percent: 100.0 * probability, text: text::format_percent(probability) }
}

fn build_scatter(number: usize, stream: &StreamAnswer, max_point_count: usize) -> Option<Scatter> {
    let step = stream.symbols.len().div_ceil(max_point_count).max(1);
    let symbols: Vec<C32> = stream.symbols.iter().copied().step_by(step).collect();
    let mut extents: Vec<f32> = symbols.iter().map(|z| z.re.abs().max(z.im.abs())).collect();
    extents.sort_by(f32::total_cmp);
    // Scaling by the 99th percentile keeps outliers from shrinking the plot.
    let scale = HALF_SIDE / (1.2 * extents.get(extents.len() * 99 / 100)?);
    let parts = [
        Some(format!("Stream {number}")),
        stream.modulation.clone(),
        stream.snr_db.map(text::format_decibels),
    ];
    let to_pixel = |z: &C32| ((z.re * scale).round() as i32, (-z.im * scale).round() as i32);
    Some(Scatter {
        caption: parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        points: symbols.iter().map(to_pixel).collect(),
        opacity: 0.85 - 0.45 * symbols.len() as f32 / MAX_SCATTER_POINTS as f32,
    })
}
