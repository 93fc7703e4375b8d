//! The transmission schemes that the cell-specific reference signals can equalise (36.211 6.3.4).

use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::TAU;

use mimo_core::{C64, Frame, Matrix, to_c32};

use super::channel::Elements;
use crate::{Layer, Received};

/// The phases of entries 2 to 4 of each Householder vector uₙ of the four-port codebook, in
/// eighths of a cycle (table 6.3.4.2.3-2).
#[rustfmt::skip]
const HOUSEHOLDER_PHASES: [[u8; 3]; 16] = [
    [4, 4, 4], [6, 0, 2], [0, 4, 0], [2, 0, 6], [5, 6, 7], [7, 2, 5], [1, 6, 3], [3, 2, 1],
    [4, 0, 0], [6, 4, 6], [0, 0, 4], [2, 4, 2], [4, 4, 0], [4, 0, 4], [0, 4, 4], [0, 0, 0],
];
/// The columns of each Householder matrix that 2, 3 and 4 layers use, as the table's digits.
#[rustfmt::skip]
const HOUSEHOLDER_COLUMNS: [[usize; 16]; 3] = [
    [14, 12, 12, 12, 14, 14, 13, 13, 12, 14, 13, 13, 12, 13, 13, 12],
    [124, 123, 123, 123, 124, 124, 134, 134, 124, 134, 123, 134, 123, 123, 123, 123],
    [1234, 1234, 3214, 3214, 1234, 1234, 1324, 1324, 1234, 1234, 1324, 1324, 1234, 1324, 3214, 1234],
];

/// How layers are mapped to ports.
pub enum Scheme {
    /// SFBC on two ports, with frequency switching on four.
    Diversity,
    /// Precoders, each with one row per port, that the elements of a layer use in turn.
    Precoded(Vec<Matrix>),
}

impl Scheme {
    /// The scheme of the control channels: the only port, or transmit diversity.
    pub fn from_port_count(port_count: usize) -> Self {
        if port_count == 1 { Self::Precoded(vec![Matrix::identity(1)]) } else { Self::Diversity }
    }

    /// Every scheme of up to `max_layers` layers, starting with that of the control channels.
    pub fn list_all(port_count: usize, max_layers: usize) -> Vec<Self> {
        let mut schemes = vec![Self::from_port_count(port_count)];
        for layer_count in (1..=max_layers.min(port_count)).filter(|_| port_count > 1) {
            let codebook = build_codebook(port_count, layer_count);
            if layer_count > 1 {
                let identity = [Matrix::identity(2).scaled(0.5f64.sqrt())];
                let cycled = if port_count == 2 { &identity } else { &codebook[12..] };
                schemes.push(Self::Precoded(apply_cyclic_delay(cycled)));
            }
            schemes.extend(codebook.into_iter().map(|precoder| Self::Precoded(vec![precoder])));
        }
        schemes
    }

    /// The layers of `elements`, whose indices within their allocation are `indices`.
    pub fn equalise(&self, elements: &Elements, indices: &[usize]) -> Vec<Layer> {
        let Elements { received, channels: ports, noise_variance } = elements;
        let (antenna_count, count) = (received.antennas(), received.samples());
        let channels: Vec<Frame> = match self {
            // Ports 0 and 2 of four send the even pairs, and ports 1 and 3 the odd ones.
            Self::Diversity => (ports.chunks(ports.len() / 2))
                .map(|ports| {
                    Frame::from_fn(antenna_count, count, |antenna, n| {
                        ports[n / 2 % ports.len()].row(antenna)[n] * FRAC_1_SQRT_2
                    })
                })
                .collect(),
            Self::Precoded(precoders) => (0..precoders[0].cols())
                .map(|layer| {
                    Frame::from_fn(antenna_count, count, |antenna, n| {
                        let precoder = &precoders[indices[n] % precoders.len()];
                        let weigh = |(port, channel): (usize, &Frame)| {
                            channel.row(antenna)[n] * to_c32(precoder.row(port)[layer])
                        };
                        ports.iter().enumerate().map(weigh).sum()
                    })
                })
                .collect(),
        };
        let received = Received {
            elements: received.view(),
            channels: &channels,
            noise_variance: *noise_variance,
        };
        match self {
            Self::Diversity => received.combine_alamouti(),
            Self::Precoded(_) => received.equalise_mmse(),
        }
    }
}

/// The precoders of closed-loop spatial multiplexing (6.3.4.2.3).
fn build_codebook(port_count: usize, layer_count: usize) -> Vec<Matrix> {
    let from_eighths = |eighths: u8| C64::cis(TAU * f64::from(eighths) / 8.0);
    let scale = (layer_count as f64).sqrt().recip();
    if port_count == 2 {
        let build = |&phase: &u8| {
            let entry = |port, layer| from_eighths(port as u8 * (phase + 4 * layer as u8));
            Matrix::from_fn(2, layer_count, entry).scaled(scale * 0.5f64.sqrt())
        };
        return [0, 2, 4, 6][..4 / layer_count].iter().map(build).collect();
    }
    let build = |(index, &[a, b, c]): (usize, &[u8; 3])| {
        let u = [0, a, b, c].map(from_eighths);
        let digits = layer_count.checked_sub(2).map_or(1, |row| HOUSEHOLDER_COLUMNS[row][index]);
        Matrix::from_fn(4, layer_count, |port, layer| {
            let column = digits / 10usize.pow((layer_count - 1 - layer) as u32) % 10 - 1;
            (f64::from(port == column) - u[port] * u[column].conj() / 2.0) * scale
        })
    };
    HOUSEHOLDER_PHASES.iter().enumerate().map(build).collect()
}

/// One period of W(i) D(i) U for large-delay cyclic delay diversity (6.3.4.2.2).
fn apply_cyclic_delay(precoders: &[Matrix]) -> Vec<Matrix> {
    let rank = precoders[0].cols();
    let build = |i: usize| {
        let precoder = &precoders[i / rank];
        Matrix::from_fn(precoder.rows(), rank, |port, layer| {
            let rotate = |(m, weight): (usize, &C64)| {
                weight * C64::cis(-TAU * (m * (i + layer)) as f64 / rank as f64)
            };
            precoder.row(port).iter().enumerate().map(rotate).sum::<C64>() / (rank as f64).sqrt()
        })
    };
    (0..precoders.len() * rank).map(build).collect()
}
