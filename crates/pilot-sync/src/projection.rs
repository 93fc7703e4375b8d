use std::iter::repeat_n;

use mimo_core::{FrameView, Matrix};
use smallvec::SmallVec;

use crate::correlator::EnergyProfile;
use crate::kernels::order::argsort_descending;
use crate::ranking::rank_sequences;
use crate::{Assignment, Correlator, DelayGrid, Error, Layout, Peak, Timing};

/// Splits a frame's energy among the pilot sequences, which is all that most antenna tests need.
#[derive(Clone, Debug)]
pub struct Projector {
    correlator: Correlator,
    assignment: Assignment,
    max_tx: usize,
    additions: Vec<[usize; 3]>,
    /// X Xᴴ, where the sequences are not orthogonal and any may have been sent.
    gram: Option<Matrix>,
}

/// A frame's energy in each sequence, at one delay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Projection {
    /// The number of receive antennas, m.
    pub antennas: usize,
    /// The samples of each antenna that were measured; L for a synchronous frame.
    pub dimensions: usize,
    /// The energy of those samples, ‖Y‖².
    pub total: f64,
    assignment: Assignment,
    energies: SmallVec<f64, 16>,
    sequences: SmallVec<usize, 16>,
}

/// How much of a frame each count explains, at that count's best delay.
#[derive(Debug)]
pub struct ProjectionEnergies<'a> {
    projector: &'a Projector,
    antennas: usize,
    delays: DelayGrid,
    /// At each delay, the energy of j antennas is at index j − 1.
    profile: EnergyProfile<'a>,
}

/// A parabola through grid points this close finds a peak to 0.002 symbol.
const DELAYS_PER_SYMBOL: f64 = 7.0;
/// Frames that are measured at a time.
const BATCH_SIZE: usize = 32;

impl Projector {
    /// Measures the energy within the span of each count's sequences, ‖Y_τ Pⱼ‖² (eq. 11).
    ///
    /// # Errors
    /// If the samples per symbol or the range of delays are out of range.
    pub fn new(layout: &Layout, timing: &Timing) -> Result<Self, Error> {
        let basis = layout.basis();
        let needs_gram = layout.assignment() == Assignment::Any && !layout.book().is_orthogonal();
        let gram = needs_gram.then(|| Matrix::from_frame(basis.view()).gram());
        Ok(Self { gram, ..Self::on_rows(basis.view(), layout, timing)? })
    }

    /// Measures unwhitened correlations instead, ‖Y_τ Xⱼᴴ‖²/L (eq. 19): the same for an orthogonal book.
    ///
    /// # Errors
    /// As [`Self::new`].
    pub fn correlating(layout: &Layout, timing: &Timing) -> Result<Self, Error> {
        Self::on_rows(layout.usable_rows().view(), layout, timing)
    }

    /// The delays that are tried.
    #[inline]
    pub fn delays(&self) -> DelayGrid {
        self.correlator.delays()
    }

    /// The projection at the first delay, which is a synchronous frame's only one.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots, or not finite.
    #[inline]
    pub fn project(&self, frame: FrameView<'_>) -> Result<Projection, Error> {
        let mut projection = Projection {
            antennas: frame.antennas(),
            dimensions: 0,
            total: 0.0,
            assignment: self.assignment,
            energies: SmallVec::new(),
            sequences: SmallVec::new(),
        };
        self.project_into(frame, &mut projection)?;
        Ok(projection)
    }

    /// [`Self::project`] into an earlier projection of this projector, whose memory it reuses.
    ///
    /// # Errors
    /// As [`Self::project`].
    pub fn project_into(
        &self,
        frame: FrameView<'_>,
        projection: &mut Projection,
    ) -> Result<(), Error> {
        let rows = self.correlator.rows();
        if projection.energies.len() != rows {
            (projection.energies, projection.sequences) =
                (repeat_n(0.0, rows).collect(), repeat_n(0, rows).collect());
        }
        let (energies, sequences) = (&mut projection.energies[..], &mut projection.sequences[..]);
        (projection.total, projection.dimensions) = self.correlator.measure(frame, |profile| {
            let measured = &profile.energies[..rows];
            match self.assignment {
                Assignment::Any => argsort_descending(measured, sequences),
                _ => sequences.iter_mut().enumerate().for_each(|(k, sequence)| *sequence = k),
            }
            for (energy, &k) in energies.iter_mut().zip(&*sequences) {
                *energy = f64::from(measured[k]) * profile.scale;
            }
            (profile.total, profile.dimensions)
        })?;
        (projection.antennas, projection.assignment) = (frame.antennas(), self.assignment);
        if let Some(gram) = &self.gram {
            let ranked =
                rank_sequences(gram, &self.correlator.correlations(frame)?[0], self.max_tx);
            (projection.sequences, projection.energies) = ranked.into_iter().unzip();
        }
        Ok(())
    }

    /// Calls `read` with the energy that each count explains.
    ///
    /// # Errors
    /// As [`Self::project`].
    #[inline(always)]
    pub fn fit<T>(
        &self,
        frame: FrameView<'_>,
        read: impl FnOnce(&ProjectionEnergies<'_>) -> T,
    ) -> Result<T, Error> {
        let (delays, rows) = (self.delays(), self.correlator.rows());
        self.correlator.measure(
            frame,
            #[inline(always)]
            |profile| {
                if self.assignment == Assignment::Any {
                    self.rank_in_place(frame, profile.energies, profile.scale)?;
                }
                self.accumulate(&mut profile.energies[..delays.points() * rows], rows);
                Ok(read(&ProjectionEnergies {
                    projector: self,
                    antennas: frame.antennas(),
                    delays,
                    profile,
                }))
            },
        )?
    }

    /// [`Self::fit`] for each frame in order. It is faster for short synchronous frames whose
    /// assignment is known, since the processor can overlap their work.
    ///
    /// # Errors
    /// As [`Self::project`], for the first such frame.
    #[inline(always)]
    pub fn fit_each(
        &self,
        frames: &[FrameView<'_>],
        mut read: impl FnMut(&ProjectionEnergies<'_>),
    ) -> Result<(), Error> {
        let (width, delays) = (self.correlator.width(), DelayGrid::SYNCHRONOUS);
        let can_batch = self.assignment != Assignment::Any && self.delays() == delays;
        let (mut energies, mut totals) = (vec![0.0; BATCH_SIZE * width], [0.0; BATCH_SIZE]);
        for batch in frames.chunks(BATCH_SIZE) {
            let totals = &mut totals[..batch.len()];
            if !(can_batch && self.correlator.measure_batch(batch, &mut energies, totals)) {
                batch.iter().try_for_each(|&frame| self.fit(frame, &mut read))?;
                continue;
            }
            self.accumulate(&mut energies, width);
            for (i, (frame, &total)) in batch.iter().zip(&*totals).enumerate() {
                let energies = &mut energies[i * width..];
                let profile = self.correlator.profile(*frame, energies, total, 1.0);
                read(&ProjectionEnergies {
                    projector: self,
                    antennas: frame.antennas(),
                    delays,
                    profile,
                });
            }
        }
        Ok(())
    }

    /// Applies the additions to each chunk of `width` energies.
    #[inline(always)]
    fn accumulate(&self, energies: &mut [f32], width: usize) {
        for &[index, a, b] in &self.additions {
            energies.chunks_exact_mut(width).for_each(|chunk| chunk[index] = chunk[a] + chunk[b]);
        }
    }

    fn on_rows(rows: FrameView<'_>, layout: &Layout, timing: &Timing) -> Result<Self, Error> {
        let correlator = Correlator::on_grid(rows, timing, DELAYS_PER_SYMBOL)?;
        Ok(Self {
            correlator,
            assignment: layout.assignment(),
            max_tx: layout.max_tx(),
            additions: additions(layout.assignment(), layout.max_tx()),
            gram: None,
        })
    }

    /// Puts each delay's strongest sequences first.
    fn rank_in_place(
        &self,
        frame: FrameView<'_>,
        energies: &mut [f32],
        scale: f64,
    ) -> Result<(), Error> {
        let rows = self.correlator.rows();
        let per_delay = energies.chunks_exact_mut(rows).take(self.delays().points());
        let Some(gram) = &self.gram else {
            let mut order: SmallVec<usize, 16> = repeat_n(0, rows).collect();
            for energies in per_delay {
                argsort_descending(energies, &mut order);
                let mut strongest = [0.0; Layout::MAX_TX];
                strongest.iter_mut().zip(&order).for_each(|(energy, &k)| *energy = energies[k]);
                energies.iter_mut().zip(strongest).for_each(|(energy, ranked)| *energy = ranked);
            }
            return Ok(());
        };
        for (energies, sums) in per_delay.zip(self.correlator.correlations(frame)?) {
            for (energy, (_, ranked)) in
                energies.iter_mut().zip(rank_sequences(gram, &sums, self.max_tx))
            {
                *energy = (ranked / scale.max(f64::MIN_POSITIVE)) as f32;
            }
        }
        Ok(())
    }
}

/// The additions, each a destination index and its two terms, that leave the energy of j antennas'
/// sequences at index j − 1.
fn additions(assignment: Assignment, max_tx: usize) -> Vec<[usize; 3]> {
    let mut additions = Vec::new();
    for index in 1..max_tx {
        let rows = assignment.rows(index + 1);
        if assignment == Assignment::Separate {
            additions.push([index, rows.start, rows.start + 1]);
            additions.extend(rows.skip(2).map(|row| [index, index, row]));
        } else {
            additions.push([index, index - 1, index]);
        }
    }
    additions
}

impl ProjectionEnergies<'_> {
    /// The number of receive antennas, m.
    #[inline]
    pub fn antennas(&self) -> usize {
        self.antennas
    }

    /// The samples of each antenna that were measured; L for a synchronous frame.
    #[inline]
    pub fn dimensions(&self) -> usize {
        self.profile.dimensions
    }

    /// The energy of those samples, ‖Y‖².
    #[inline]
    pub fn total(&self) -> f64 {
        self.profile.total
    }

    /// The maximum over τ of ‖Y_τ Pⱼ‖² for j = `count` antennas, which solves eq. 10; zero for a
    /// count of 0 or above the layout's.
    #[inline(always)]
    pub fn peak(&self, count: usize) -> Peak {
        let Projector { correlator, max_tx, .. } = self.projector;
        if count == 0 || count > *max_tx {
            return Peak::default();
        }
        let energies = &self.profile.energies[count - 1..];
        self.delays
            .peak(|point| f64::from(energies[point * correlator.rows()]) * self.profile.scale)
    }
}

impl Projection {
    /// The energy in each usable sequence, summed over antennas: in the book's order, or under
    /// [`Assignment::Any`] the strongest first.
    pub fn energies(&self) -> &[f64] {
        &self.energies
    }

    /// The energies in the sequences of `count` antennas; none for a count above the layout's.
    #[inline]
    pub fn active(&self, count: usize) -> &[f64] {
        self.energies.get(self.assignment.rows(count)).unwrap_or_default()
    }

    /// The book's rows that `count` antennas most likely sent; none for a count above the layout's.
    pub fn sequences(&self, count: usize) -> &[usize] {
        self.sequences.get(self.assignment.rows(count)).unwrap_or_default()
    }

    /// The energy that `count` antennas explain.
    #[inline]
    pub fn explained(&self, count: usize) -> f64 {
        self.active(count).iter().sum()
    }

    /// The energy that `count` antennas leave unexplained, tr(Pⱼ^⊥ Yᴴ Y) of eq. 12.
    #[inline]
    pub fn residual(&self, count: usize) -> f64 {
        (self.total - self.explained(count)).max(0.0)
    }
}
