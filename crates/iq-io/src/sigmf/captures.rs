//! The captures of a recording: where their samples are stored, and the gaps between them.

use std::ops::Range;
use std::time::SystemTime;

use super::metadata::{Capture, deserialize_count, malformed};
use crate::ErrorKind;
use crate::segment::Segment;

/// The largest relative error between the sample clock and the clock of `core:datetime` that is
/// not a gap: 100 ppm, the tolerance of an uncompensated crystal.
const CLOCK_TOLERANCE: f64 = 1e-4;

/// One or more captures, whose starts count from the file's first sample.
pub(super) struct Captures {
    pub list: Vec<Capture>,
    /// The index that the metadata's captures give to the file's first sample.
    pub origin: u64,
}

impl Captures {
    /// Starts are absolute, and so at least `offset`. Older sigmf-python wrote them relative to
    /// the file, which a start below `offset` reveals.
    pub fn new(mut list: Vec<Capture>, offset: u64) -> Result<Self, ErrorKind> {
        if !list.is_sorted_by_key(|capture| capture.start) {
            return Err(malformed("the captures do not ascend by core:sample_start"));
        }
        if list.is_empty() {
            list.push(Capture { start: offset, ..Capture::default() });
        }
        let origin = if list[0].start < offset { 0 } else { offset };
        list.iter_mut().for_each(|capture| capture.start -= origin);
        Ok(Self { list, origin })
    }

    /// The index that annotations with these `starts` give to the file's first sample: `offset`,
    /// unless both they and the captures are relative to the file.
    pub fn find_annotation_origin(&self, offset: u64, starts: impl Iterator<Item = u64>) -> u64 {
        if starts.min().is_some_and(|start| start < offset) { self.origin } else { offset }
    }

    /// The start of the first capture after sample `index`.
    pub fn find_next_start(&self, index: u64) -> Option<u64> {
        let next = self.list.partition_point(|capture| capture.start <= index);
        self.list.get(next).map(|capture| capture.start)
    }

    /// The byte ranges between the captures' headers in a file of `file_bytes`, and whether the
    /// file reaches its last capture. `step_bytes` is the size of one sample of every channel.
    pub fn locate_samples(&self, file_bytes: u64, step_bytes: u64) -> (Vec<Range<u64>>, bool) {
        let (mut ranges, mut is_complete) = (Vec::new(), true);
        let (mut first_sample, mut first_byte) = (0, 0);
        for capture in &self.list {
            let header_start = (capture.start - first_sample)
                .saturating_mul(step_bytes)
                .saturating_add(first_byte);
            if header_start > file_bytes {
                is_complete = false;
                break;
            }
            if capture.header_bytes > 0 {
                ranges.push(first_byte..header_start);
                first_sample = capture.start;
                first_byte = header_start.saturating_add(capture.header_bytes).min(file_bytes);
            }
        }
        ranges.push(first_byte..file_bytes);
        (ranges, is_complete)
    }

    /// Splits the recording at each gap and each change of frequency.
    pub fn find_segments(&self, sample_rate: Option<f64>) -> Vec<Segment> {
        let mut segments = vec![Segment::first(self.list[0].frequency)];
        let gaps = self.measure_gaps(sample_rate);
        for (capture, gap_samples) in self.list.iter().zip(gaps).skip(1) {
            let (start, centre_frequency) = (capture.start, capture.frequency);
            if gap_samples != 0 || centre_frequency != segments[segments.len() - 1].centre_frequency
            {
                segments.push(Segment { start, centre_frequency, gap_samples });
            }
        }
        segments
    }

    /// The samples missing before each capture. `core:global_index` is exact, so it takes
    /// precedence over `core:datetime`, which may come from a host's clock.
    fn measure_gaps(&self, sample_rate: Option<f64>) -> Vec<i64> {
        let fraction_digits = self.list.iter().map(count_fraction_digits).max().unwrap_or(0);
        let resolution = 0.1f64.powi(fraction_digits as i32);
        // Without a `core:global_index`, a capture's index in the stream is its start.
        let mut stream_offset = i128::from(self.origin);
        let mut reference: Option<(u64, SystemTime)> = None;
        let measure_gap = |capture: &Capture| {
            let index_gap = deserialize_count(&capture.global_index).ok().map(|index| {
                let offset = i128::from(index) - i128::from(capture.start);
                let gap = offset - std::mem::replace(&mut stream_offset, offset);
                gap.clamp(i64::MIN.into(), i64::MAX.into()) as i64
            });
            let time = capture.datetime.as_str().map(humantime::parse_rfc3339_weak);
            let time = time.and_then(Result::ok);
            let time_gap = reference.zip(time).zip(sample_rate).map(|((earlier, time), rate)| {
                let elapsed = match time.duration_since(earlier.1) {
                    Ok(forward) => forward.as_secs_f64(),
                    Err(backward) => -backward.duration().as_secs_f64(),
                };
                measure_time_gap(elapsed, capture.start - earlier.0, rate, resolution)
            });
            let gap_samples = index_gap.or(time_gap).unwrap_or(0);
            if time.is_some() || gap_samples != 0 {
                reference = time.map(|time| (capture.start, time));
            }
            gap_samples
        };
        self.list.iter().map(measure_gap).collect()
    }
}

/// The samples missing where `sample_count` were recorded in `elapsed` seconds; 0 if timestamps of
/// this `resolution` in seconds cannot show it.
fn measure_time_gap(elapsed: f64, sample_count: u64, sample_rate: f64, resolution: f64) -> i64 {
    let duration = sample_count as f64 / sample_rate;
    let tolerance = resolution + sample_rate.recip() + CLOCK_TOLERANCE * duration;
    // A repeated timestamp is the recording's, copied into each capture.
    if elapsed == 0.0 || (elapsed - duration).abs() <= tolerance {
        return 0;
    }
    ((elapsed - duration) * sample_rate).round() as i64
}

/// The decimals of the seconds in `core:datetime`, up to the nine that are parsed.
fn count_fraction_digits(capture: &Capture) -> usize {
    let fraction = capture.datetime.as_str().and_then(|datetime| datetime.split_once('.'));
    fraction.map_or(0, |(_, digits)| digits.bytes().take(9).take_while(u8::is_ascii_digit).count())
}
