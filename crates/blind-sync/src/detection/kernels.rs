//! The SIMD kernels of the band detector.

use mimo_core::kernel;
use mimo_core::simd::{LANES, Lanes};

kernel! {
    /// Replaces each power by its decibels, after adding a positive `floor`.
    pub(super) fn to_decibels(simd, powers: &mut [f32], floor: f32) {
        for chunk in powers.chunks_mut(LANES) {
            ((Lanes::load(simd, chunk) + floor).ln() * (10.0 / std::f32::consts::LN_10)).store(chunk);
        }
    }

    /// The index and the value of each local maximum above `threshold` of the greatest-of CFAR
    /// statistic, among `count` bands. That is each band's mean less the higher mean of its two
    /// reference windows, from the prefix sums at their four `edges`. `scales` are the reciprocal
    /// widths of a band and of a reference window.
    pub(super) fn find_prominence_peaks(
        simd, edges: [&[f32]; 4], scales: [f32; 2], count: usize, threshold: f32,
    ) -> Vec<(usize, f32)> {
        // Whole vectors are read beyond `count`, where the sums continue.
        let mut values = Vec::with_capacity(count + LANES);
        for start in (0..count).step_by(LANES) {
            let (a, b) = (Lanes::load(simd, &edges[0][start..]), Lanes::load(simd, &edges[1][start..]));
            let (c, d) = (Lanes::load(simd, &edges[2][start..]), Lanes::load(simd, &edges[3][start..]));
            values.extend_from_slice(&((c - b) * scales[0] - (b - a).max(d - c) * scales[1]).to_array());
        }
        values.resize(count, 0.0);
        values.extend_from_slice(&[f32::INFINITY; LANES + 1]);
        let (mut peaks, zero) = (Vec::new(), Lanes::splat(simd, 0.0));
        for start in (1..count).step_by(LANES) {
            let value = Lanes::load(simd, &values[start..]);
            let adjacent = Lanes::load(simd, &values[start - 1..]).max(Lanes::load(simd, &values[start + 1..]));
            let flags = zero.constant(threshold).select_less(value, zero.constant(1.0), zero);
            let flags = value.select_less(adjacent, zero, flags);
            if flags.sum() > 0.0 {
                let indices = (start..count).zip(flags.to_array()).filter(|&(_, flag)| flag > 0.0);
                peaks.extend(indices.map(|(index, _)| (index, values[index])));
            }
        }
        peaks
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;
    use mimo_core::simd::{SimdLevel, with_simd_level};

    use super::*;

    #[test]
    fn prominence_peaks_match_a_scalar_loop_at_every_length() {
        let lengths = |level| (0..300).step_by(13).map(move |length| (level, length));
        for (level, length) in SimdLevel::ALL.into_iter().flat_map(lengths) {
            let mut random = Stream::new(1, length as u64);
            let sums: Vec<f32> = (0..length + 3).map(|_| random.uniform() as f32).collect();
            let compute = |s: &[f32]| (s[2] - s[1]) * 0.5 - (s[1] - s[0]).max(s[3] - s[2]) * 2.0;
            let values: Vec<f32> = sums.windows(4).map(compute).collect();
            let is_peak = |&(_, y): &(usize, &[f32])| y[1] > 0.2 && y[1] >= y[0].max(y[2]);
            let expected = (1..).zip(values.windows(3)).filter(is_peak).map(|(i, y)| (i, y[1]));
            let edges = [0, 1, 2, 3].map(|i| &sums[i..]);
            let actual =
                with_simd_level(level, || find_prominence_peaks(edges, [0.5, 2.0], length, 0.2));
            assert_eq!(actual, expected.collect::<Vec<_>>());
        }
    }
}
