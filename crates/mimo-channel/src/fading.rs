use mimo_core::{Matrix, Stream};

use crate::error::{Error, check_variance};
use crate::{Correlation, Rayleigh};

/// Rayleigh fading with correlated antennas, eq. 13 of the relay paper: H = R_rx^½ H_w R_tx^½.
#[derive(Clone, Debug, PartialEq)]
pub struct Kronecker {
    receive_root: Matrix,
    transmit_root: Matrix,
}

impl Kronecker {
    /// Fading between antennas with these correlations.
    pub fn new(receive: &Correlation, transmit: &Correlation) -> Self {
        Self { receive_root: receive.root().clone(), transmit_root: transmit.root().clone() }
    }

    /// The numbers of receive and transmit antennas.
    pub fn shape(&self) -> (usize, usize) {
        (self.receive_root.rows(), self.transmit_root.rows())
    }

    /// Draws one channel, receive antennas × transmit antennas, whose entries have unit mean power.
    pub fn draw(&self, stream: &mut Stream) -> Matrix {
        let (mut channel, mut scratch) = Default::default();
        self.draw_into(&mut Rayleigh::new(stream), &mut channel, &mut scratch);
        channel
    }

    /// [`Self::draw`] without allocation: overwrites `channel` and `scratch`.
    #[inline(always)]
    pub fn draw_into(&self, rayleigh: &mut Rayleigh, channel: &mut Matrix, scratch: &mut Matrix) {
        channel.resize(self.receive_root.rows(), self.transmit_root.rows());
        rayleigh.fill(channel);
        scratch.set_product(&self.receive_root, channel);
        channel.set_product(scratch, &self.transmit_root);
    }
}

/// Imperfect channel state information (CSI), eq. 15 of the relay paper: Ĥ = H + e Ω.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CsiErrorModel {
    standard_deviation: f64,
}

impl CsiErrorModel {
    /// An error of variance e² in each entry.
    ///
    /// # Errors
    /// If `variance` is negative or not finite.
    pub fn new(variance: f64) -> Result<Self, Error> {
        Ok(Self { standard_deviation: check_variance(variance)?.sqrt() })
    }

    /// Draws one estimate of `channel`.
    pub fn estimate(&self, channel: &Matrix, stream: &mut Stream) -> Matrix {
        let mut estimate = Matrix::default();
        self.estimate_into(channel, &mut Rayleigh::new(stream), &mut estimate);
        estimate
    }

    /// [`Self::estimate`] without allocation: overwrites `estimate`.
    #[inline(always)]
    pub fn estimate_into(&self, channel: &Matrix, rayleigh: &mut Rayleigh, estimate: &mut Matrix) {
        estimate.resize(channel.rows(), channel.cols());
        rayleigh.fill(estimate);
        for (entry, exact) in estimate.as_mut_slice().iter_mut().zip(channel.as_slice()) {
            *entry = exact + *entry * self.standard_deviation;
        }
    }
}
