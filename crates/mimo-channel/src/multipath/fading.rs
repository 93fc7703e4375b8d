use mimo_core::{Matrix, Stream};

use super::{DelayProfile, Jakes, MultipathChannel, Rician};
use crate::{Kronecker, Rayleigh};

/// Wide-sense stationary fading with uncorrelated scattering (WSSUS). Each antenna pair has a mean
/// power gain of 1, summed over the taps.
#[derive(Clone, Debug, PartialEq)]
pub struct MultipathFading {
    /// The spatial correlation of each tap's scattered component.
    pub spatial: Kronecker,
    /// The taps, with delays in samples.
    pub profile: DelayProfile,
    /// The Doppler spectrum of each tap.
    pub doppler: Jakes,
    /// A line-of-sight path at the delay of the first tap.
    pub line_of_sight: Option<Rician>,
}

impl MultipathFading {
    /// Draws the channel of one frame of `sample_count` samples.
    pub fn draw(&self, sample_count: usize, stream: &mut Stream) -> MultipathChannel {
        let (rx_count, tx_count) = self.spatial.shape();
        let taps = self.profile.taps();
        let mut frequencies = self.doppler.compute_frequencies(sample_count);
        let scattered_count = frequencies.len();
        let line_of_sight = self.line_of_sight.map(|los| los.draw_path(rx_count, tx_count, stream));
        // In a static channel the LOS path shares the one sinusoid.
        if let Some((_, shift)) = line_of_sight.as_ref().filter(|_| self.doppler != Jakes::STATIC) {
            frequencies.push(shift * self.doppler.max_doppler());
        }
        let last_index = frequencies.len() - 1;
        let delays = taps.iter().map(|tap| tap.delay).collect();
        let mut channel = MultipathChannel::zeros(rx_count, tx_count, delays, frequencies);

        let power =
            self.line_of_sight.map_or(1.0, Rician::scattered_fraction) / scattered_count as f64;
        let mut rayleigh = Rayleigh::new(stream);
        let (mut matrix, mut scratch) = (Matrix::default(), Matrix::default());
        for sinusoid_index in 0..scattered_count {
            for (tap_index, tap) in taps.iter().enumerate() {
                self.spatial.draw_into(&mut rayleigh, &mut matrix, &mut scratch);
                channel.add_component(
                    sinusoid_index,
                    tap_index,
                    &matrix,
                    (power * tap.power).sqrt(),
                );
            }
        }
        if let Some((matrix, _)) = line_of_sight {
            channel.add_component(last_index, 0, &matrix, 1.0);
        }
        channel
    }
}
