//! Linear equalisers for resource elements whose channel is known.

use mimo_core::{C32, C64, Frame, FrameView, Matrix, to_c32, to_c64};
use mimo_dsp::vector::dot;

use crate::kernels::add_conjugate_products;

/// The noise variance of an element that the channel erases, relative to unit symbol power.
const MAX_NOISE_VARIANCE: f32 = 1e6;

/// Unbiased estimates of one layer's symbols, which were sent at unit power.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    /// The estimates.
    pub symbols: Vec<C32>,
    /// The variance of each estimate's noise and interference.
    pub noise_variances: Vec<f32>,
}

impl Layer {
    /// Appends the elements of `other`.
    pub fn append(&mut self, other: &Self) {
        self.symbols.extend_from_slice(&other.symbols);
        self.noise_variances.extend_from_slice(&other.noise_variances);
    }
}

/// The unbiased MMSE filter of each element of a channel, which for one layer is maximum-ratio
/// combining (Tse and Viswanath, Fundamentals of Wireless Communication, 8.3.3). Build it once for
/// the symbols that share the channel.
#[derive(Clone, Debug, Default)]
pub struct MmseFilter {
    /// For each layer, the conjugate weights, in the shape of a channel.
    weights: Vec<Frame>,
    /// For each layer, the variance of each estimate.
    noise_variances: Vec<Vec<f32>>,
}

impl MmseFilter {
    /// The filter for `channels`, as in [`Received`]. It has no layers unless they have one shape.
    pub fn new(channels: &[Frame], noise_variance: f32) -> Self {
        let Some(first) = channels.first() else { return Self::default() };
        if !have_shape(channels, first.view()) {
            return Self::default();
        }
        let (count, length) = (channels.len(), first.samples());
        let gram: Vec<_> = (channels.iter().enumerate())
            .flat_map(|(i, a)| channels[i..].iter().map(move |b| correlate(a, b.view())))
            .collect();
        let mut filter = Self {
            weights: vec![Frame::zeros(first.antennas(), length); count],
            noise_variances: vec![vec![MAX_NOISE_VARIANCE; length]; count],
        };
        // With E = (HᴴH + σ²I)⁻¹, the biased estimate is E Hᴴy, and its gain 1 − σ² Eₜₜ.
        let noise = f64::from(noise_variance);
        let get_upper = |i: usize, j: usize| &gram[i * (2 * count - i - 1) / 2 + j];
        for n in 0..length {
            let get_entry = |i: usize, j: usize| to_c64(get_upper(i, j)[n]);
            let mut set_layer = |layer: usize, row: &[C64], gain: f64| {
                filter.set_element(channels, (layer, n), row, gain, noise * row[layer].re / gain);
            };
            if count == 1 {
                set_layer(0, &[C64::ONE], get_entry(0, 0).re);
            } else if count == 2 {
                let (a, b) = (get_entry(0, 0).re + noise, get_entry(1, 1).re + noise);
                let cross = get_entry(0, 1);
                let determinant = a * b - cross.norm_sqr();
                set_layer(0, &[b.into(), -cross], determinant - noise * b);
                set_layer(1, &[-cross.conj(), a.into()], determinant - noise * a);
            } else {
                let entry = |i, j| if i <= j { get_entry(i, j) } else { get_entry(j, i).conj() };
                let matrix = Matrix::from_fn(count, count, entry).plus_diagonal(noise);
                let Some(inverse) = matrix.inverse_hermitian() else { continue };
                (0..count)
                    .for_each(|t| set_layer(t, inverse.row(t), 1.0 - noise * inverse[(t, t)].re));
            }
        }
        filter
    }

    /// Sets the weights `row` Hᴴ / `gain`, unless the channel erases the element.
    #[inline]
    fn set_element(
        &mut self,
        channels: &[Frame],
        (layer, n): (usize, usize),
        row: &[C64],
        gain: f64,
        variance: f64,
    ) {
        if (0.0..MAX_NOISE_VARIANCE).contains(&(variance as f32)) {
            self.noise_variances[layer][n] = variance as f32;
            let scale = gain.recip();
            for antenna in 0..channels[0].antennas() {
                let terms =
                    row.iter().zip(channels).map(|(e, h)| e.conj() * to_c64(h.row(antenna)[n]));
                self.weights[layer].row_mut(antenna)[n] = to_c32(terms.sum::<C64>() * scale);
            }
        }
    }

    /// Appends each layer's estimates from `elements`, if they have the shape of the channels.
    pub fn apply(&self, elements: FrameView<'_>, layers: &mut Vec<Layer>) {
        if !have_shape(&self.weights, elements) {
            return;
        }
        layers.resize_with(self.weights.len(), Layer::default);
        for ((layer, weights), variances) in
            layers.iter_mut().zip(&self.weights).zip(&self.noise_variances)
        {
            let start = layer.symbols.len();
            layer.symbols.resize(start + elements.samples(), C32::ZERO);
            layer.noise_variances.extend_from_slice(variances);
            let symbols = &mut layer.symbols[start..];
            weights
                .rows()
                .zip(elements.rows())
                .for_each(|(w, y)| add_conjugate_products(w, y, symbols));
            if !dot(symbols, symbols).is_finite() {
                let pairs = symbols.iter_mut().zip(layer.noise_variances.iter_mut().skip(start));
                for (symbol, variance) in pairs.filter(|pair| !pair.0.is_finite()) {
                    (*symbol, *variance) = (C32::ZERO, MAX_NOISE_VARIANCE);
                }
            }
        }
    }
}

/// Resource elements with their channel: y = Σₜ hₜ xₜ + n, where each xₜ has unit power.
#[derive(Clone, Copy, Debug)]
pub struct Received<'a> {
    /// y, with one row per receive antenna and one column per element.
    pub elements: FrameView<'a>,
    /// hₜ for each layer or space-time stream, after any precoding, in the shape of `elements`.
    pub channels: &'a [Frame],
    /// The variance of n on each antenna, with the channel estimate's error.
    pub noise_variance: f32,
}

impl Received<'_> {
    /// The estimate of each layer by its [`MmseFilter`]. There are no layers unless every channel
    /// has the shape of `elements`.
    pub fn equalise_mmse(&self) -> Vec<Layer> {
        let mut layers = Vec::new();
        MmseFilter::new(self.channels, self.noise_variance).apply(self.elements, &mut layers);
        layers
    }

    /// Alamouti combining over elements 2i and 2i + 1, in time (STBC) or in frequency (SFBC).
    ///
    /// Channels 2j and 2j + 1 carry layer j: the first sends s₀ then s₁, and the second −s₁* then
    /// s₀*, as in 802.11 and LTE. Several layers are separated by MMSE. There are no layers unless
    /// the channels are even in number and have the shape of `elements`.
    pub fn combine_alamouti(&self) -> Vec<Layer> {
        if !have_shape(self.channels, self.elements) || !self.channels.len().is_multiple_of(2) {
            return Vec::new();
        }
        // Stacking y₀ on y₁* makes the code linear in s₀ and s₁*.
        let (antenna_count, pair_count) = (self.elements.antennas(), self.elements.samples() / 2);
        let stack = |first: FrameView<'_>, sign: f32, second: FrameView<'_>| {
            Frame::from_fn(2 * antenna_count, pair_count, |row, pair| match row % 2 {
                0 => first.row(row / 2)[2 * pair] * sign,
                _ => second.row(row / 2)[2 * pair + 1].conj(),
            })
        };
        let elements = stack(self.elements, 1.0, self.elements);
        let channels: Vec<Frame> = (self.channels.as_chunks().0.iter())
            .flat_map(|[a, b]| [stack(a.view(), 1.0, b.view()), stack(b.view(), -1.0, a.view())])
            .collect();
        let stacked = Received { elements: elements.view(), channels: &channels, ..*self };
        let interleave = |[even, odd]: &[Layer; 2]| Layer {
            symbols: (even.symbols.iter().zip(&odd.symbols))
                .flat_map(|(even, odd)| [*even, odd.conj()])
                .collect(),
            noise_variances: (even.noise_variances.iter().zip(&odd.noise_variances))
                .flat_map(|(even, odd)| [*even, *odd])
                .collect(),
        };
        stacked.equalise_mmse().as_chunks().0.iter().map(interleave).collect()
    }
}

fn have_shape(frames: &[Frame], model: FrameView<'_>) -> bool {
    let shape = (model.antennas(), model.samples());
    frames.iter().all(|frame| (frame.antennas(), frame.samples()) == shape)
}

/// Σ conj(a) b over the antennas, for each element.
fn correlate(a: &Frame, b: FrameView<'_>) -> Vec<C32> {
    let mut sums = vec![C32::ZERO; b.samples()];
    a.rows().zip(b.rows()).for_each(|(a, b)| add_conjugate_products(a, b, &mut sums));
    sums
}
