//! The spectrum above the spectrogram, on one frequency axis. Positions are percentages.

use std::ops::Range;

use mimo_identify::{Answer, SpectrumSummary};

use super::axis::{Axis, to_percent};
use super::image::{MIN_RANGE_DB, encode_image, find_floor_and_peak};
use super::marks::{Mark, Region, build_marks};
use crate::identify::job::Job;
use crate::identify::text;

const MAX_TRACE_POINTS: usize = 1024;
/// The fraction of bins below the level axis, and of pixels drawn in the darkest colour.
const SPECTRUM_FLOOR_QUANTILE: f32 = 0.02;
const SPECTROGRAM_FLOOR_QUANTILE: f32 = 0.2;

pub struct SpectrumPanel {
    pub spectrum: Vec<(f64, f64)>,
    /// A PNG file in Base64.
    pub spectrogram: String,
    pub marks: Vec<Mark>,
    pub frequency: Axis,
    pub level: Axis,
    pub time: Axis,
}

impl SpectrumPanel {
    pub fn new(overview: &SpectrumSummary, job: &Job, answers: &[Answer]) -> anyhow::Result<Self> {
        let options = job.options();
        let band = overview.band.low..overview.band.high;
        let levels = fit_level_range(&overview.spectrum_db);
        let bins_per_point = overview.spectrum_db.len().div_ceil(MAX_TRACE_POINTS).max(1);
        let peaks = overview.spectrum_db.chunks(bins_per_point).map(find_peak);
        let last = peaks.len().saturating_sub(1).max(1) as f64;
        let point = |(index, db)| (100.0 * index as f64 / last, to_percent(f64::from(db), &levels));
        Ok(Self {
            spectrum: peaks.enumerate().map(point).collect(),
            spectrogram: encode_image(&overview.spectrogram_db, SPECTROGRAM_FLOOR_QUANTILE)?,
            marks: build_marks(answers.iter().map(|answer| locate_answer(answer, &band, job))),
            frequency: build_frequency_axis(&band, options.sample_rate, options.centre_frequency),
            level: Axis::new("dB".into(), levels, 4),
            time: build_time_axis(job.window(), options.sample_rate),
        })
    }
}

fn build_frequency_axis(band: &Range<f64>, sample_rate: Option<f64>, centre: Option<f64>) -> Axis {
    let Some(rate) = sample_rate else {
        return Axis::new("frequency, cycles per sample".into(), band.clone(), 11);
    };
    let [low, high] = [band.start, band.end].map(|edge| centre.unwrap_or(0.0) + edge * rate);
    let (scale, prefix) = text::select_si_prefix(high.abs());
    Axis::new(format!("frequency, {prefix}Hz"), low / scale..high / scale, 11)
}

fn build_time_axis(window: Range<u64>, sample_rate: Option<f64>) -> Axis {
    let (start, end) = (window.start as f64, window.end as f64);
    let (scale, unit) = match sample_rate {
        Some(rate) if end < rate => (rate / 1e3, "time, ms"),
        Some(rate) => (rate, "time, s"),
        None => (1.0, "sample"),
    };
    Axis::new(unit.into(), start / scale..end / scale, 7)
}

/// From above the peak down to below all but the deepest nulls.
fn fit_level_range(spectrum_db: &[f32]) -> Range<f64> {
    let (floor, top) = find_floor_and_peak(spectrum_db.to_vec(), SPECTRUM_FLOOR_QUANTILE);
    f64::from(top + 3.0)..f64::from(floor.min(top - MIN_RANGE_DB) - 3.0)
}

fn locate_answer(answer: &Answer, band: &Range<f64>, job: &Job) -> Region {
    let rate = answer.sample_rate.unwrap_or(1.0);
    let x_range =
        answer.carrier_offset.zip(answer.bandwidth).map_or(0.0..100.0, |(carrier, width)| {
            let edge = |side: f64| to_percent((carrier + side * width / 2.0) / rate, band);
            edge(-1.0)..edge(1.0)
        });
    let window = job.window().start as f64..job.window().end as f64;
    let to_position = |sample: u64| to_percent(sample as f64, &window);
    let y_ranges = (job.bursts(answer).iter())
        .map(|burst| to_position(burst.start)..to_position(burst.start + burst.length))
        .collect();
    Region { verdict: answer.verdict, name: text::format_name(answer), x_range, y_ranges }
}

fn find_peak(levels: &[f32]) -> f32 {
    levels.iter().copied().fold(f32::MIN, f32::max)
}
