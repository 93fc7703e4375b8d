//! An open recording, whatever its format.

use std::ops::Range;
use std::path::{Path, PathBuf};

use mimo_core::Frame;

use crate::segment::{self, Segment};
use crate::store::Store;
use crate::{Error, ErrorKind, Tuning, limits};

/// An open recording of frames × antennas × samples. Samples stay on disk until a window is read,
/// and threads may read concurrently.
#[derive(Debug)]
pub struct Recording {
    pub(crate) path: PathBuf,
    pub(crate) files: Vec<PathBuf>,
    /// One or more, with the same number of frames; their antennas follow one another.
    pub(crate) stores: Vec<Store>,
    pub(crate) sample_rate: Option<f64>,
    pub(crate) segments: Vec<Segment>,
    /// The absolute index of the first sample, for SigMF.
    pub(crate) first_index: Option<u64>,
    pub(crate) warnings: Vec<String>,
    /// The metadata text of a single SigMF recording.
    pub(crate) metadata: Option<Vec<u8>>,
    pub(crate) has_assumed_antennas: bool,
}

impl Recording {
    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every file on disk that it is read from.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The number of frames: 1, except for a three-dimensional array or a dataset.
    pub fn frames(&self) -> usize {
        self.stores[0].frames as usize
    }

    /// The number of antennas.
    pub fn antennas(&self) -> usize {
        self.stores.iter().map(|store| store.antennas).sum()
    }

    /// Whether the antennas are the rows of a matrix, which might as well be frames.
    pub fn has_assumed_antennas(&self) -> bool {
        self.has_assumed_antennas
    }

    /// The number of samples on each antenna of each frame.
    pub fn samples(&self) -> u64 {
        self.stores.iter().map(|store| store.samples).fold(u64::MAX, u64::min)
    }

    /// Whether the file stores real samples, which are read with Q = 0.
    pub fn is_real(&self) -> bool {
        self.stores.iter().all(Store::is_real)
    }

    /// Samples per second, where the file gives it.
    pub fn sample_rate(&self) -> Option<f64> {
        self.sample_rate
    }

    /// The segments that cover a frame; one, unless the receiver was retuned or the recording has gaps.
    pub fn tunings(&self) -> Vec<Tuning> {
        let ends = self.segments.iter().skip(1).map(|segment| segment.start).chain([u64::MAX]);
        let tunings = self.segments.iter().zip(ends).map(|(segment, end)| Tuning {
            samples: segment.start..end.min(self.samples()),
            centre_frequency: segment.centre_frequency,
        });
        tunings.filter(|tuning| !tuning.samples.is_empty()).collect()
    }

    /// Defects of the file that did not prevent reading it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// One whole frame.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn read_frame(&self, frame: usize) -> Result<Frame, Error> {
        self.read(frame, 0..self.samples())
    }

    /// The samples of `window` on every antenna. A window that runs past the end is truncated.
    ///
    /// # Errors
    ///
    /// If `frame` or the start of `window` is out of range, the window exceeds
    /// [`limits::MAX_WINDOW_SAMPLES`], a sample is not finite, or the file cannot be read.
    pub fn read(&self, frame: usize, window: Range<u64>) -> Result<Frame, Error> {
        let mut out = Frame::default();
        self.read_into(frame, window, &mut out)?;
        Ok(out)
    }

    /// As [`read`](Self::read), reusing the memory of `out`.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn read_into(
        &self,
        frame: usize,
        window: Range<u64>,
        out: &mut Frame,
    ) -> Result<(), Error> {
        self.read_unvalidated(frame as u64, window.clone(), out)
            .and_then(|()| self.check_finite(frame, window.start, out))
            .map_err(|kind| kind.with_path(&self.path))
    }

    pub(crate) fn from_store(store: Store) -> Self {
        Self {
            path: PathBuf::new(),
            files: Vec::new(),
            stores: vec![store],
            sample_rate: None,
            segments: vec![Segment::first(None)],
            first_index: None,
            warnings: Vec::new(),
            metadata: None,
            has_assumed_antennas: false,
        }
    }

    /// Adds the antennas of `other`, keeping the samples that both have.
    pub(crate) fn append_antennas(&mut self, mut other: Self) -> Result<(), ErrorKind> {
        let name = other.path.display().to_string();
        let check_equal = |quantity: &str, expected: Option<f64>, actual: Option<f64>| {
            let conflict = expected.zip(actual).filter(|(expected, actual)| expected != actual);
            conflict.map_or(Ok(()), |(expected, actual)| {
                Err(ErrorKind::Mismatch(format!(
                    "the {quantity} of {name} is {actual}, but the other antennas have {expected}"
                )))
            })
        };
        check_equal("sample rate", self.sample_rate, other.sample_rate)?;
        check_equal("frame count", Some(self.frames() as f64), Some(other.frames() as f64))?;
        let antenna_count = (self.antennas() + other.antennas()) as u64;
        ErrorKind::check_limit(antenna_count, limits::MAX_ANTENNAS, "channels")?;
        if let (Some(left), Some(right)) = (self.first_index, other.first_index)
            && left != right
        {
            let first_index = left.max(right);
            self.skip_samples(first_index - left)?;
            other.skip_samples(first_index - right)?;
            self.warnings.push(format!(
                "the antennas differ in core:offset: sample 0 is absolute index {first_index}"
            ));
        }
        let sample_count = self.samples().min(other.samples());
        if self.samples() != other.samples() {
            let warning = format!("the antennas differ in length: {sample_count} samples are used");
            self.warnings.push(warning);
        }
        let pairs = segment::zip_segments(&self.segments, &other.segments, sample_count);
        if let Some([Segment { start, .. }, _]) =
            pairs.iter().find(|[left, right]| left.gap_samples != right.gap_samples)
        {
            self.warnings.push(format!(
                "the antennas differ in their gap at sample {start}, and may be misaligned after it"
            ));
        }
        self.segments.clear();
        for [left, right] in pairs {
            check_equal("centre frequency", left.centre_frequency, right.centre_frequency)?;
            let centre_frequency = left.centre_frequency.or(right.centre_frequency);
            let with_gap = if left.gap_samples == 0 { right } else { left };
            self.segments.push(Segment { centre_frequency, ..with_gap });
        }
        self.sample_rate = self.sample_rate.or(other.sample_rate);
        self.first_index = self.first_index.or(other.first_index);
        self.files.extend(other.files);
        self.stores.extend(other.stores);
        self.warnings.extend(other.warnings);
        (self.metadata, self.has_assumed_antennas) = (None, false);
        Ok(())
    }

    /// Removes the first `count` samples, to align the antennas by absolute index.
    fn skip_samples(&mut self, count: u64) -> Result<(), ErrorKind> {
        let is_interleaved = self.stores.iter().all(Store::is_in_time_order) && self.frames() == 1;
        if count > 0 && (count >= self.samples() || !is_interleaved) {
            return Err(ErrorKind::Mismatch(format!(
                "the antennas differ by {count} in core:offset, and {} frame(s) of {} samples \
                 cannot be aligned",
                self.frames(),
                self.samples()
            )));
        }
        self.stores.iter_mut().for_each(|store| store.skip_samples(count));
        self.segments = segment::skip_samples(&self.segments, count);
        self.first_index = self.first_index.map(|index| index + count);
        Ok(())
    }

    /// As [`read_into`](Self::read_into), but accepts samples that are not finite.
    pub(crate) fn read_unvalidated(
        &self,
        frame: u64,
        window: Range<u64>,
        out: &mut Frame,
    ) -> Result<(), ErrorKind> {
        let (frames, samples) = (self.frames() as u64, self.samples());
        if frame >= frames {
            return Err(ErrorKind::OutOfRange { quantity: "frame", index: frame, count: frames });
        }
        if window.start > samples {
            return Err(ErrorKind::OutOfRange {
                quantity: "sample",
                index: window.start,
                count: samples,
            });
        }
        let count = window.end.min(samples).saturating_sub(window.start);
        let total = count.saturating_mul(self.antennas() as u64);
        ErrorKind::check_limit(total, limits::MAX_WINDOW_SAMPLES, "samples read at once")?;
        out.resize(self.antennas(), count as usize);
        let mut remaining = out.as_mut_slice();
        for store in &self.stores {
            let (rows, others) = remaining.split_at_mut(store.antennas * count as usize);
            store.read(frame, window.start, rows)?;
            remaining = others;
        }
        Ok(())
    }

    /// `window` holds the samples of `frame` from `start` on.
    fn check_finite(&self, frame: usize, start: u64, window: &Frame) -> Result<(), ErrorKind> {
        let has_floats = self.stores.iter().any(|store| store.datatype.scalar.full_scale() == 1.0);
        let Some(Err(mimo_core::Error::NotFinite { antenna, sample })) =
            has_floats.then(|| window.view().check_finite())
        else {
            return Ok(());
        };
        let location = match (self.frames(), self.antennas()) {
            (1, 1) => String::new(),
            (1, _) => format!(", on antenna {antenna}"),
            _ => format!(", on antenna {antenna} of frame {frame}"),
        };
        Err(ErrorKind::NotFinite { sample: start + sample as u64, location })
    }
}
