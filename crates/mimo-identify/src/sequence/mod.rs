//! Examines every symbol of a signal, whose modulation and count may change at any time.
//!
//! Each piece is first tested against what its transmitter has sent before. If that fails it goes
//! to the signal models, and is split where it changes. The pieces are then clustered by their
//! decisions, and a cluster whose pieces are too weak alone is examined again as one segment.

mod change_point;
mod clustering;
mod fading;
mod piece;
mod slicer;
mod template;
mod tracking;

use std::borrow::Cow;
use std::collections::BTreeMap;

use blind_sync::{Signal, SymbolSegment};
use mimo_core::FrameView;
use rayon::prelude::*;

use crate::decided_segment::DecidedSegment;
use crate::decision::Verdict;
use crate::error::Error;
use crate::extent::Extent;
use crate::hypothesis::{GoodnessOfFit, SignalParameters};
use crate::priors::Priors;
use crate::reason::Reason;
use crate::receiver::Receiver;
use crate::segment::{Detection, Samples, Segment};
use clustering::{Label, assign_clusters};
pub(crate) use piece::Piece;
pub(crate) use slicer::SlicerSet;
use template::Template;
pub(crate) use template::TemplateCache;

/// Pieces are examined in parallel, in batches that double up to this size. Each batch has the
/// templates of those before it, so the result does not depend on the number of threads.
const MAX_BATCH_PIECES: usize = 64;
/// A part of a piece is split again, up to this depth, since a fit of mixed symbols hides changes.
const MAX_SPLIT_DEPTH: usize = 2;
/// A piece that is inconclusive alone takes its cluster's decision if its own fit is at most this
/// far below the cluster's SNR. Gaussian samples fit any constellation, but at a much lower SNR.
const MAX_BORROWING_SNR_LOSS_DB: f64 = 6.0;

/// The context in which the pieces of one signal are examined.
#[derive(Clone, Copy)]
pub(crate) struct Sequence<'a> {
    pub receiver: &'a Receiver,
    pub slicers: &'a SlicerSet,
    pub priors: &'a Priors<'a>,
    /// The signal that the symbols were recovered from, and the samples that hold it: one window of
    /// a capture, or the frames of a pool. `None` if the samples are the symbols.
    pub origin: Option<(&'a Signal, &'a [FrameView<'a>])>,
    /// The most symbols of each stream that a decision keeps, and that are pooled for one.
    pub max_symbols: usize,
}

struct DecidedPiece<'a> {
    piece: Piece<'a>,
    decided: DecidedSegment,
    /// Whether a template gave the decision.
    is_tracked: bool,
}

impl Sequence<'_> {
    /// One decision for each modulation and count among `pieces`, which are in time order.
    pub fn examine_pieces(
        &self,
        pieces: &[Piece<'_>],
        templates: &mut TemplateCache,
    ) -> Result<Vec<DecidedSegment>, Error> {
        let (mut decided, mut start) = (Vec::new(), 0);
        while start < pieces.len() {
            let end = pieces.len().min(start + start.clamp(1, MAX_BATCH_PIECES));
            let examine = |piece| self.examine_piece(piece, templates, MAX_SPLIT_DEPTH);
            let batch: Vec<_> = match &pieces[start..end] {
                [only] => vec![examine(only)?],
                many => many.par_iter().map(examine).collect::<Result<_, _>>()?,
            };
            for part in batch.into_iter().flatten() {
                self.learn_template(&part, templates);
                decided.push(part);
            }
            start = end;
        }
        let is_pool = pieces.iter().any(|piece| piece.frame.is_some());
        let weighted: Vec<_> =
            decided.iter().map(|d| (&d.decided, d.piece.symbol_count())).collect();
        let mut clusters: BTreeMap<usize, Vec<DecidedPiece>> = BTreeMap::new();
        for (cluster, part) in assign_clusters(&weighted, is_pool).into_iter().zip(decided) {
            clusters.entry(cluster).or_default().push(part);
        }
        let mut results = Vec::new();
        for members in clusters.into_values() {
            // A pool's pilots and its trained model give more than the product of the posteriors.
            let (joined, others) =
                if is_pool { (None, members) } else { self.join_conclusive(members) };
            results.extend(joined.into_iter().chain(self.pool_pieces(others)?));
        }
        Ok(results)
    }

    /// One decision for `piece`, or one for each of its parts if they differ.
    fn examine_piece<'p>(
        &self,
        piece: &Piece<'p>,
        templates: &TemplateCache,
        depth: usize,
    ) -> Result<Vec<DecidedPiece<'p>>, Error> {
        if piece.has_fixed_format()
            && let Some(decided) = self.fit_templates(piece, templates)
        {
            return Ok(vec![DecidedPiece { piece: piece.clone(), decided, is_tracked: true }]);
        }
        let decided = self.classify_pieces(&[piece])?;
        let whole = DecidedPiece { piece: piece.clone(), decided, is_tracked: false };
        let may_change = depth > 0 && piece.frame.is_none() && whole.decided.is_signal();
        let Some(hypothesis) = whole.decided.hypothesis().filter(|_| may_change) else {
            return Ok(vec![whole]);
        };
        // The template's test is cheaper than the search for changes, and excludes them.
        let template = Template::new(hypothesis, piece.symbols, self.slicers);
        if template.is_some_and(|own| own.fit_symbols(piece.symbols, self.slicers).is_some()) {
            return Ok(vec![whole]);
        }
        let decisions = (whole.decided.is_conclusive() && whole.decided.has_conclusive_count())
            .then(|| fading::decide_faded_streams(hypothesis, piece.symbol_count(), self.slicers))
            .flatten();
        let (symbols, streams) = match &decisions {
            Some((frame, streams)) => (frame.view(), streams),
            None => (piece.symbols, &hypothesis.streams),
        };
        let ranges = change_point::split_at_changes(symbols, streams, self.slicers);
        if ranges.len() == 1 {
            return Ok(vec![whole]);
        }
        let examine =
            |range| self.examine_piece(&piece.select_symbols(range), templates, depth - 1);
        let parts: Vec<_> = ranges.into_par_iter().map(examine).collect::<Result<_, _>>()?;
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        let is_confirmed = confirms_change(&whole, &parts);
        tracing::debug!(span = ?piece.span, part_count = parts.len(), is_confirmed, "change points");
        Ok(if is_confirmed { attach_patterns(parts) } else { vec![whole] })
    }

    fn fit_templates(&self, piece: &Piece, templates: &TemplateCache) -> Option<DecidedSegment> {
        let signal = self.origin.map(|(signal, _)| signal);
        let transmitter = signal.map(|signal| signal.transmitter);
        let mut hypothesis = templates.fit_symbols(
            transmitter,
            piece.symbols,
            self.slicers,
            signal.is_some() && piece.is_plain(),
        )?;
        if let Some(signal) = signal {
            let residual_carrier_offset = hypothesis.parameters.residual_carrier_offset;
            let parameters = Detection { signal, symbol_segments: &[] }.parameters();
            hypothesis.parameters = SignalParameters { residual_carrier_offset, ..parameters };
        }
        Some(self.receiver.decide_segment(&piece.to_extent(), vec![hypothesis]))
    }

    /// Pilots and a trained model must see every piece themselves, so they give no template.
    fn learn_template(&self, part: &DecidedPiece<'_>, templates: &mut TemplateCache) {
        let is_blind = self.priors.pilots.is_none() && self.priors.trained_model.is_none();
        if is_blind
            && !part.is_tracked
            && part.piece.has_fixed_format()
            && part.decided.is_conclusive()
            && let Some(hypothesis) = part.decided.hypothesis()
            && let Some(template) = Template::new(hypothesis, part.piece.symbols, self.slicers)
        {
            templates.insert(self.origin.map(|(signal, _)| signal.transmitter), template);
        }
    }

    /// The signal models' decision on `pieces` together, each with its own channel.
    fn classify_pieces(&self, pieces: &[&Piece<'_>]) -> Result<DecidedSegment, Error> {
        let extent: Extent = pieces.iter().map(|piece| piece.to_extent()).sum();
        let Some((signal, frames)) = self.origin else {
            let frames: Vec<FrameView> = pieces.iter().map(|piece| piece.symbols).collect();
            let decided = self.receiver.examine_frames(&frames, self.priors)?;
            // Pilots locate their burst within a frame.
            let located = self.priors.pilots.map(|_| decided.extent().clone());
            let frames = extent.frames.clone();
            return Ok(decided.with_extent(located.map_or(extent, |e| Extent { frames, ..e })));
        };
        let segments: Vec<Cow<SymbolSegment>> =
            pieces.iter().flat_map(|p| p.to_segment()).collect();
        let symbol_segments: Vec<&SymbolSegment> = segments.iter().map(Cow::as_ref).collect();
        let spans: Vec<_> = pieces.iter().map(|piece| piece.span.clone()).collect();
        let select_samples = |piece: &&Piece| {
            frames[piece.frame.unwrap_or(0)]
                .window(piece.span.start as usize..piece.span.end as usize)
        };
        let excerpts: Vec<FrameView> = pieces.iter().map(select_samples).collect();
        let samples = match frames {
            [window] => Samples::Spans { source: window, spans: &spans },
            _ => Samples::Frames(&excerpts),
        };
        let detection = Some(Detection { signal, symbol_segments: &symbol_segments });
        let segment = Segment { samples, detection, extent: extent.clone() };
        Ok(self.receiver.examine_segment(&segment, self.priors)?.with_extent(extent))
    }

    /// If most of a cluster's symbols are in pieces that are conclusive alone, joins those and the
    /// pieces that can borrow their strength. Returns the other pieces too.
    fn join_conclusive<'p>(
        &self,
        members: Vec<DecidedPiece<'p>>,
    ) -> (Option<DecidedSegment>, Vec<DecidedPiece<'p>>) {
        let conclusive = || members.iter().filter(|member| member.decided.is_conclusive());
        let Some(lead) = conclusive().max_by_key(|member| member.piece.symbol_count()) else {
            return (None, members);
        };
        let label = Label::new(&lead.decided);
        let agrees = |member: &DecidedPiece| {
            member.decided.is_conclusive() && !Label::new(&member.decided).contradicts(&label)
        };
        if 2 * count_symbols(members.iter().filter(|m| agrees(m))) <= count_symbols(&members) {
            return (None, members);
        }
        let (agreement, snr_db): (Vec<bool>, _) =
            (members.iter().map(agrees).collect(), lead.decided.decision().snr_db);
        let (mut joined, mut borrowed, mut others) =
            (None::<DecidedSegment>, Vec::new(), Vec::new());
        for (member, agrees) in members.into_iter().zip(agreement) {
            match &mut joined {
                Some(joined) if agrees => joined.merge(member.decided, self.max_symbols),
                None if agrees => joined = Some(member.decided),
                _ if can_borrow(&member.decided, snr_db) => borrowed.push(member.decided),
                _ => others.push(member),
            }
        }
        if let Some(joined) = &mut joined {
            borrowed.into_iter().for_each(|member| joined.absorb(member, self.max_symbols));
        }
        (joined, others)
    }

    /// One decision from the evidence of all `members`, or of an even sample of `max_symbols`.
    fn pool_pieces(&self, mut members: Vec<DecidedPiece>) -> Result<Option<DecidedSegment>, Error> {
        if members.len() <= 1 {
            return Ok(members.pop().map(|only| only.decided));
        }
        let stride = count_symbols(&members).div_ceil(self.max_symbols).max(1);
        let pieces: Vec<&Piece> = members.iter().step_by(stride).map(|m| &m.piece).collect();
        let pooled = self.classify_pieces(&pieces)?;
        if pieces[0].frame.is_some() {
            return Ok(Some(pooled));
        }
        Ok(Some(pooled.with_extent(members.iter().map(|m| m.decided.extent().clone()).sum())))
    }
}

/// Gives each of `parts` that holds no data, such as a preamble, to the part after it, or else to
/// the last.
fn attach_patterns(parts: Vec<DecidedPiece<'_>>) -> Vec<DecidedPiece<'_>> {
    let (mut data, mut patterns) = (Vec::<DecidedPiece>::new(), Vec::new());
    let attach = |part: &mut DecidedPiece, patterns: &mut Vec<DecidedSegment>| {
        patterns.drain(..).for_each(|pattern| part.decided.absorb(pattern, 0));
    };
    for mut part in parts {
        if part.decided.decision().reason == Some(Reason::TooFewSymbols) {
            patterns.push(part.decided);
        } else {
            attach(&mut part, &mut patterns);
            data.push(part);
        }
    }
    data.last_mut().into_iter().for_each(|last| attach(last, &mut patterns));
    data
}

/// Whether `parts` explain the symbols better than `whole`: they conclusively differ from each
/// other, or they account for most of a piece that had no name.
fn confirms_change(whole: &DecidedPiece<'_>, parts: &[DecidedPiece<'_>]) -> bool {
    let conclusive = parts.iter().filter(|part| part.decided.is_conclusive());
    let labels: Vec<(Label, bool)> = conclusive
        .map(|part| (Label::new(&part.decided), part.decided.has_conclusive_count()))
        .collect();
    let Some((first, is_first_counted)) = labels.first() else { return false };
    let contradicts_first =
        |(label, is_counted): &(Label, bool)| match is_counted & is_first_counted {
            true => label.contradicts(first),
            false => label.with_count_of(first).contradicts(first),
        };
    let is_explained = |part: &&DecidedPiece| {
        part.decided.is_conclusive() || part.decided.decision().verdict == Verdict::NoSignal
    };
    let is_mostly_explained =
        2 * count_symbols(parts.iter().filter(is_explained)) > whole.piece.symbol_count();
    let has_silence = parts.iter().any(|part| !part.decided.is_signal());
    labels.iter().any(contradicts_first)
        || (is_mostly_explained && (has_silence || !whole.decided.is_identified()))
}

/// Whether nothing but a lack of evidence separates `piece` from a cluster at `snr_db`.
fn can_borrow(piece: &DecidedSegment, snr_db: Option<f64>) -> bool {
    let Some(hypothesis) = piece.hypothesis() else { return false };
    let is_open = matches!(
        hypothesis.goodness_of_fit,
        GoodnessOfFit::Accepted
            | GoodnessOfFit::Rejected(Reason::ConstantModulus | Reason::GaussianSymbols)
    );
    let snrs = hypothesis.snr_db.zip(snr_db);
    is_open && snrs.is_some_and(|(own, cluster)| own > cluster - MAX_BORROWING_SNR_LOSS_DB)
}

fn count_symbols<'a, 'p: 'a>(pieces: impl IntoIterator<Item = &'a DecidedPiece<'p>>) -> usize {
    pieces.into_iter().map(|each| each.piece.symbol_count()).sum()
}
