use std::ops::Range;

use crate::error::Error;
use crate::{C32, to_c64};

/// Complex samples of one or more antennas, in row-major order with one row per antenna.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    data: Vec<C32>,
    antennas: usize,
}

/// A borrowed [`Frame`], or a time window of one.
#[derive(Clone, Copy, Debug)]
pub struct FrameView<'a> {
    data: &'a [C32],
    antennas: usize,
    samples: usize,
    stride: usize,
}

impl Frame {
    /// Takes `data` as `antennas` rows of equal length.
    ///
    /// # Errors
    ///
    /// `antennas` is zero, or does not divide the length of `data`.
    pub fn new(data: Vec<C32>, antennas: usize) -> Result<Self, Error> {
        FrameView::new(&data, antennas)?;
        Ok(Self { data, antennas })
    }

    /// An all-zero frame, of at least one antenna.
    pub fn zeros(antennas: usize, samples: usize) -> Self {
        let antennas = antennas.max(1);
        Self { data: vec![C32::ZERO; antennas * samples], antennas }
    }

    /// The frame whose entries are `sample(antenna, time)`.
    pub fn from_fn(
        antennas: usize,
        samples: usize,
        mut sample: impl FnMut(usize, usize) -> C32,
    ) -> Self {
        let mut frame = Self::zeros(antennas, samples);
        for (antenna, row) in frame.rows_mut().take(antennas).enumerate() {
            row.iter_mut().enumerate().for_each(|(time, z)| *z = sample(antenna, time));
        }
        frame
    }

    /// Changes the shape and keeps the allocation, for a caller that then overwrites every sample.
    pub fn resize(&mut self, antennas: usize, samples: usize) {
        self.antennas = antennas.max(1);
        self.data.resize(self.antennas * samples, C32::ZERO);
    }

    /// The number of rows.
    pub fn antennas(&self) -> usize {
        self.antennas
    }

    /// The length of each row.
    pub fn samples(&self) -> usize {
        self.data.len() / self.antennas
    }

    /// Borrows the whole frame.
    pub fn view(&self) -> FrameView<'_> {
        let samples = self.samples();
        FrameView { data: &self.data, antennas: self.antennas, samples, stride: samples }
    }

    /// One antenna's samples. Panics, as indexing does, past the last antenna.
    pub fn row(&self, antenna: usize) -> &[C32] {
        self.view().row(antenna)
    }

    /// One antenna's samples, mutably. Panics, as indexing does, past the last antenna.
    pub fn row_mut(&mut self, antenna: usize) -> &mut [C32] {
        let samples = self.samples();
        &mut self.data[antenna * samples..][..samples]
    }

    /// Each antenna's samples.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[C32]> + Clone {
        self.view().rows()
    }

    /// Each antenna's samples, mutably.
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [C32]> {
        let samples = self.samples().max(1);
        self.data.chunks_exact_mut(samples)
    }

    /// All samples, in row-major order.
    pub fn as_slice(&self) -> &[C32] {
        &self.data
    }

    /// All samples, in row-major order, mutably.
    pub fn as_mut_slice(&mut self) -> &mut [C32] {
        &mut self.data
    }

    /// Returns the samples in row-major order.
    pub fn into_vec(self) -> Vec<C32> {
        self.data
    }
}

impl Default for Frame {
    fn default() -> Self {
        Self::zeros(1, 0)
    }
}

impl<'a> FrameView<'a> {
    /// Borrows `data` as `antennas` rows of equal length.
    ///
    /// # Errors
    ///
    /// `antennas` is zero, or does not divide the length of `data`.
    pub fn new(data: &'a [C32], antennas: usize) -> Result<Self, Error> {
        if antennas == 0 || !data.len().is_multiple_of(antennas) {
            return Err(Error::Shape { samples: data.len(), antennas });
        }
        let samples = data.len() / antennas;
        Ok(Self { data, antennas, samples, stride: samples })
    }

    /// One antenna's samples as a frame.
    pub fn single(data: &'a [C32]) -> Self {
        Self { data, antennas: 1, samples: data.len(), stride: data.len() }
    }

    /// The number of rows.
    pub fn antennas(self) -> usize {
        self.antennas
    }

    /// The length of each row.
    pub fn samples(self) -> usize {
        self.samples
    }

    /// One antenna's samples. Panics, as indexing does, past the last antenna.
    #[inline]
    pub fn row(self, antenna: usize) -> &'a [C32] {
        &self.data[antenna * self.stride..][..self.samples]
    }

    /// Each antenna's samples.
    pub fn rows(self) -> impl ExactSizeIterator<Item = &'a [C32]> + Clone {
        (0..self.antennas).map(move |antenna| self.row(antenna))
    }

    /// The intersection of `range` with the frame, on every antenna.
    pub fn window(self, range: Range<usize>) -> Self {
        let end = range.end.min(self.samples);
        let start = range.start.min(end);
        Self { data: &self.data[start..], samples: end - start, ..self }
    }

    /// A copy that owns its samples.
    pub fn to_frame(self) -> Frame {
        Frame { data: self.rows().collect::<Vec<_>>().concat(), antennas: self.antennas }
    }

    /// The mean of |y|² over antennas and time; 0 for no samples.
    pub fn mean_power(self) -> f64 {
        let energy: f64 = self.rows().flatten().map(|&z| to_c64(z).norm_sqr()).sum();
        energy / (self.antennas * self.samples).max(1) as f64
    }

    /// Checks that every sample is finite.
    ///
    /// # Errors
    ///
    /// [`Error::NotFinite`] gives the position of the first NaN or infinity.
    pub fn check_finite(self) -> Result<(), Error> {
        for (antenna, row) in self.rows().enumerate() {
            // The fold has no early exit, so that it vectorises.
            let components: &[f32] = bytemuck::cast_slice(row);
            if !components.iter().fold(true, |finite, component| finite & component.is_finite()) {
                let sample = row.iter().take_while(|z| z.is_finite()).count();
                return Err(Error::NotFinite { antenna, sample });
            }
        }
        Ok(())
    }
}

impl<'a> From<&'a Frame> for FrameView<'a> {
    fn from(frame: &'a Frame) -> Self {
        frame.view()
    }
}
