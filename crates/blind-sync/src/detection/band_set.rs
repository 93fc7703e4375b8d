//! A set of distinct bands, for non-maximum suppression in a crowded spectrum.

use crate::band::Band;

/// Two bands with this intersection over union are the same detection.
pub(super) const SAME_BAND_IOU: f64 = 0.6;
/// Their centres are then within this fraction of either width.
const MAX_CENTRE_DISTANCE: f64 = (1.0 - SAME_BAND_IOU) / (2.0 * SAME_BAND_IOU);

/// Bands whose centres are within ±0.5, in ascending order of those.
#[derive(Default)]
pub(super) struct BandSet(Vec<Band>);

impl BandSet {
    /// Whether a member is the same detection as `band`.
    pub(super) fn contains(&self, band: Band) -> bool {
        let radius = MAX_CENTRE_DISTANCE * band.width();
        let centres = [0.0, -1.0, 1.0].map(|cycles| band.centre() + cycles);
        centres.into_iter().filter(|centre| centre.abs() <= 0.5 + radius).any(|centre| {
            let candidates = self.0[self.count_below(centre - radius)..].iter();
            candidates
                .take_while(|known| known.centre() <= centre + radius)
                .any(|known| known.intersection_over_union(band) >= SAME_BAND_IOU)
        })
    }

    pub(super) fn insert(&mut self, band: Band) {
        self.0.insert(self.count_below(band.centre()), band);
    }

    fn count_below(&self, centre: f64) -> usize {
        self.0.partition_point(|known| known.centre() < centre)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn contains_matches_a_comparison_with_every_member(
            bands in prop::collection::vec((-0.5..0.5f64, 0.01..0.9f64), 1..40),
        ) {
            let (mut set, mut members) = (BandSet::default(), Vec::<Band>::new());
            for band in bands.into_iter().map(|(centre, width)| Band::around(centre, width)) {
                let is_same = |known: &Band| known.intersection_over_union(band) >= SAME_BAND_IOU;
                prop_assert_eq!(set.contains(band), members.iter().any(is_same));
                set.insert(band);
                members.push(band);
            }
        }
    }
}
