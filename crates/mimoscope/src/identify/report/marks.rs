//! The boxes and labels of the signals on the spectrogram. Positions are percentages of its size.

use std::ops::Range;

use mimo_identify::Verdict;

/// A label's height, and the width of each character and of its padding. The style sheet gives the
/// spectrogram 280 pixels of height and up to 920 of width, and clips a label to its stated width.
const LABEL_HEIGHT: f64 = 6.5;
const CHARACTER_WIDTH: f64 = 0.9;
const LABEL_PADDING: f64 = 1.4;
const MAX_LABEL_WIDTH: f64 = 24.0;
/// The least width and height of a box: about three pixels. Bursts that are closer share a box,
/// which bounds the number of a signal's boxes.
const MIN_BOX_WIDTH: f64 = 0.4;
const MIN_BOX_HEIGHT: f64 = 1.0;
/// A label hides too much of a narrower box to lie inside it.
const MIN_ENCLOSING_WIDTH: f64 = 2.0 * MAX_LABEL_WIDTH;
/// Moving a label off its signal's band or row costs this multiple of moving it along the band.
const DETACHMENT_COST: f64 = 20.0;

/// Where a signal lies.
pub struct Region {
    pub verdict: Verdict,
    pub name: Option<String>,
    pub x_range: Range<f64>,
    /// Each burst, in order.
    pub y_ranges: Vec<Range<f64>>,
}

/// A signal's boxes and label.
pub struct Mark {
    pub verdict: Verdict,
    /// The signal's number on the page, from 1.
    pub number: usize,
    pub x_range: Range<f64>,
    /// The top and the bottom of each box.
    pub y_ranges: Vec<(f64, f64)>,
    pub label: String,
    pub label_box: LabelBox,
}

#[derive(Clone, Copy, Debug)]
pub struct LabelBox {
    pub left: f64,
    pub top: f64,
    pub width: f64,
}

impl LabelBox {
    fn overlaps(self, other: Self) -> bool {
        // The margin covers rounding, so that adjacent rows do not count.
        (self.top - other.top).abs() < LABEL_HEIGHT - 1e-6
            && self.left < other.left + other.width
            && other.left < self.left + self.width
    }
}

/// A mark for each of `regions` that has a burst. Labels do not overlap.
pub fn build_marks(regions: impl Iterator<Item = Region>) -> Vec<Mark> {
    let mut marks: Vec<Mark> = Vec::new();
    for (number, Region { verdict, name, x_range, y_ranges }) in (1..).zip(regions) {
        let y_ranges = merge_bursts(&y_ranges);
        let margin = (MIN_BOX_WIDTH - (x_range.end - x_range.start)).max(0.0) / 2.0;
        let x_range = x_range.start - margin..x_range.end + margin;
        let label = name.map_or(number.to_string(), |name| format!("{number} · {name}"));
        let width = LABEL_PADDING + CHARACTER_WIDTH * label.chars().count() as f64;
        if let Some(&(top, _)) = y_ranges.first() {
            let label_box = place_label(width.min(MAX_LABEL_WIDTH), &x_range, top, &marks);
            marks.push(Mark { verdict, number, x_range, y_ranges, label, label_box });
        }
    }
    marks
}

fn merge_bursts(bursts: &[Range<f64>]) -> Vec<(f64, f64)> {
    let mut boxes: Vec<(f64, f64)> = Vec::new();
    for burst in bursts {
        match boxes.last_mut() {
            Some((_, bottom)) if burst.start < *bottom + MIN_BOX_HEIGHT / 2.0 => {
                *bottom = bottom.max(burst.end);
            }
            _ => boxes.push((burst.start, burst.end.max(burst.start + MIN_BOX_HEIGHT))),
        }
    }
    boxes
}

/// The free position nearest to the top left corner of a signal's first box: inside a box that is
/// wide enough, and otherwise above it.
fn place_label(width: f64, x_range: &Range<f64>, box_top: f64, earlier: &[Mark]) -> LabelBox {
    let (max_left, max_top) = (100.0 - width, 100.0 - LABEL_HEIGHT);
    let fits_inside = x_range.end - x_range.start > MIN_ENCLOSING_WIDTH;
    let top = if fits_inside { box_top } else { box_top - LABEL_HEIGHT };
    let preferred =
        LabelBox { left: x_range.start.clamp(0.0, max_left), top: top.clamp(0.0, max_top), width };
    // An optimal position is the preferred one, or touches another label, in each direction.
    let occupied = || earlier.iter().map(|mark| mark.label_box);
    let lefts =
        occupied().flat_map(|other| [other.left + other.width + 0.1, other.left - width - 0.1]);
    let tops = occupied().flat_map(|other| [other.top + LABEL_HEIGHT, other.top - LABEL_HEIGHT]);
    let lefts = lefts.chain([preferred.left]).filter(|left| (0.0..=max_left).contains(left));
    let tops: Vec<f64> =
        tops.chain([preferred.top]).filter(|top| (0.0..=max_top).contains(top)).collect();
    let compute_cost = |label: &LabelBox| {
        let gap = (x_range.start - label.left - width).max(label.left - x_range.end).max(0.0);
        let is_wide = x_range.end - x_range.start > width;
        let shift_cost = if is_wide { 1.0 } else { DETACHMENT_COST * DETACHMENT_COST };
        shift_cost * (label.left - preferred.left).abs()
            + DETACHMENT_COST * (DETACHMENT_COST * gap + (label.top - preferred.top).abs())
    };
    (lefts.flat_map(|left| tops.iter().map(move |&top| LabelBox { left, top, width })))
        .filter(|label| !occupied().any(|other| other.overlaps(*label)))
        .min_by(|a, b| compute_cost(a).total_cmp(&compute_cost(b)))
        .unwrap_or(preferred)
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;

    use super::*;

    fn create_region(x_range: Range<f64>, y_ranges: Vec<Range<f64>>) -> Region {
        Region {
            verdict: Verdict::Identified,
            name: Some("802.11ac 256QAM".into()),
            x_range,
            y_ranges,
        }
    }

    #[test]
    fn labels_of_a_full_page_stay_apart_and_inside() {
        for seed in 0..50 {
            let mut random = Stream::new(seed, 0);
            let (corner, spread) = (90.0 * random.uniform(), 10.0 * random.uniform());
            let regions = (0..16).map(|_| {
                let [x, y] = [(); 2].map(|()| corner + spread * random.uniform());
                create_region(x..x + (100.0 - x) * random.uniform(), vec![y..y + 0.1; 1])
            });
            let boxes: Vec<_> = build_marks(regions).iter().map(|mark| mark.label_box).collect();
            for (index, a) in boxes.iter().enumerate() {
                assert!(a.left >= 0.0 && a.left + a.width <= 100.001 && a.top >= 0.0);
                assert!(boxes[..index].iter().all(|b| !a.overlaps(*b)), "seed {seed}: {boxes:?}");
            }
        }
    }

    #[test]
    fn many_bursts_share_few_boxes_that_cover_them() {
        let bursts: Vec<_> = (0..5000).map(|i| f64::from(i) / 50.0).map(|y| y..y + 0.005).collect();
        let marks = build_marks([create_region(0.0..100.0, bursts.clone())].into_iter());
        let boxes = &marks[0].y_ranges;
        assert!(boxes.len() <= 100);
        assert!(bursts.iter().all(|b| boxes.iter().any(|y| y.0 <= b.start && b.end <= y.1)));
    }
}
