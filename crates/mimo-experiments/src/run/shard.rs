//! Working on one shard, from its last checkpoint.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use modclass_ml::parallel;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::block_writer::BlockWriter;
use crate::error::Error;
use crate::files::{self, Digest, LockMode};
use crate::task_output::Chunk;

/// A shard's progress. Its files may be longer: the excess is dropped on resuming.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub plan: String,
    pub shard: u32,
    pub next_chunk: u64,
    pub parts: Vec<Digest>,
}

/// Why a shard cannot be merged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ShardError {
    Missing,
    Unfinished,
    Corrupt,
    DifferentPlan,
}

/// The time between checkpoints doubles from the first of these to the second, so that a short run
/// and a long one each lose little to a kill, and little to waiting for the disk.
const CHECKPOINT_INTERVALS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

impl Run {
    /// Finishes one shard: it resumes from its checkpoint, or restarts if it is corrupt.
    ///
    /// # Errors
    /// If `shard` is out of range, a write fails, or a result would replace a protected file.
    pub fn work(&self, shard: u32, progress: impl Fn(u64) + Sync) -> Result<(), Error> {
        self.compute_shard(shard, &progress)
    }

    pub(super) fn compute_shard(
        &self,
        shard: u32,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Error> {
        if shard >= self.shard_count() {
            let message = format!("has no shard {shard}: the last is {}", self.shard_count() - 1);
            return Err(Error::invalid_directory(&self.dir, message));
        }
        let Some(_run_lock) = self.lock_run(LockMode::Shared)? else { return Ok(()) };
        self.check_outputs()?;
        let _shard_lock = files::create_lock(&self.work_directory().join(format!("{shard}.lock")))?;
        let (plan, chunks) = (self.grid.plan(), self.chunk_range(shard));
        let (mut next_chunk, mut segments) = self.resume_shard(shard)?;
        tracing::debug!(shard, next_chunk, ?chunks, "computing a shard");
        progress(plan.count_trials(chunks.start..next_chunk));
        self.require_space(plan.count_trials(next_chunk..chunks.end))?;
        let (mut last_save, mut interval) = (Instant::now(), CHECKPOINT_INTERVALS[0]);
        plan.run_chunks(
            next_chunk..chunks.end,
            |scratch, chunk, parts: &mut Vec<Vec<u8>>| {
                Error::check_cancelled(&self.is_cancelled)?;
                parts.resize_with(self.output.part_names().len(), Vec::new);
                parts.iter_mut().for_each(Vec::clear);
                self.output.encode(Chunk { grid: &self.grid, index: chunk, scratch }, parts)
            },
            |batch| {
                for (part, segment) in segments.iter_mut().enumerate() {
                    batch.iter().try_for_each(|parts| segment.append(&parts[part]))?;
                }
                let done = next_chunk..next_chunk + batch.len() as u64;
                next_chunk = done.end;
                progress(plan.count_trials(done));
                if last_save.elapsed() >= interval {
                    self.save_checkpoint(shard, next_chunk, &mut segments)?;
                    (last_save, interval) =
                        (Instant::now(), (2 * interval).min(CHECKPOINT_INTERVALS[1]));
                }
                Ok(())
            },
        )?;
        self.save_checkpoint(shard, next_chunk, &mut segments)
    }

    /// The shards that are not both finished and intact.
    pub fn find_missing_shards(&self) -> Vec<u32> {
        let shards = if self.is_finished() { 0..0 } else { 0..self.shard_count() };
        let is_intact = |shard| {
            self.read_final_checkpoint(shard).and_then(|done| self.verify_segments(&done)).is_ok()
        };
        parallel::map(shards, |shard| (!is_intact(shard)).then_some(shard)).flatten().collect()
    }

    /// Shards are contiguous ranges of chunks, so that a merge only concatenates.
    pub(super) fn chunk_range(&self, shard: u32) -> Range<u64> {
        let (chunks, shards) =
            (u128::from(self.grid.plan().chunk_count()), u128::from(self.shard_count()));
        let boundary = |shard: u128| (chunks * shard.min(shards) / shards) as u64;
        boundary(shard.into())..boundary(u128::from(shard) + 1)
    }

    pub(super) fn segment_paths(&self, shard: u32) -> Vec<PathBuf> {
        let path = |part| self.work_directory().join(format!("{shard}.{part}.part"));
        self.output.part_names().iter().map(path).collect()
    }

    /// The last checkpoint of a shard that ran to its end, whose files have the recorded lengths.
    pub(super) fn read_final_checkpoint(&self, shard: u32) -> Result<Checkpoint, ShardError> {
        let checkpoint = self.read_checkpoint(shard)?;
        if checkpoint.next_chunk < self.chunk_range(shard).end {
            return Err(ShardError::Unfinished);
        }
        for (path, digest) in self.segment_paths(shard).iter().zip(&checkpoint.parts) {
            if fs::metadata(path).map_err(|_| ShardError::Missing)?.len() != digest.bytes {
                return Err(ShardError::Corrupt);
            }
        }
        Ok(checkpoint)
    }

    pub(super) fn verify_segments(&self, checkpoint: &Checkpoint) -> Result<(), ShardError> {
        let paths = self.segment_paths(checkpoint.shard);
        let mut parts = checkpoint.parts.iter().zip(&paths);
        parts.try_for_each(|(digest, path)| digest.verify(path)).map_err(|_| ShardError::Corrupt)
    }

    fn checkpoint_path(&self, shard: u32) -> PathBuf {
        self.work_directory().join(format!("{shard}.json"))
    }

    fn read_checkpoint(&self, shard: u32) -> Result<Checkpoint, ShardError> {
        let text = fs::read(self.checkpoint_path(shard)).map_err(|_| ShardError::Missing)?;
        let checkpoint: Checkpoint =
            serde_json::from_slice(&text).map_err(|_| ShardError::Corrupt)?;
        if checkpoint.plan != self.record.compute_hash() {
            return Err(ShardError::DifferentPlan);
        }
        let chunks = self.chunk_range(shard);
        let is_consistent = checkpoint.shard == shard
            && (chunks.start..=chunks.end).contains(&checkpoint.next_chunk)
            && checkpoint.parts.len() == self.output.part_names().len();
        is_consistent.then_some(checkpoint).ok_or(ShardError::Corrupt)
    }

    /// The next chunk to compute, and the segments truncated to just before it.
    fn resume_shard(&self, shard: u32) -> Result<(u64, Vec<BlockWriter>), Error> {
        let paths = self.segment_paths(shard);
        let open = |lengths: Vec<u64>| {
            let open_segment = |(path, length): (&PathBuf, u64)| BlockWriter::open(path, length);
            paths.iter().zip(lengths).map(open_segment).collect::<Result<Vec<_>, _>>()
        };
        let restart = || Ok((self.chunk_range(shard).start, open(vec![0; paths.len()])?));
        match self.read_checkpoint(shard) {
            Ok(checkpoint) => {
                let segments = open(checkpoint.parts.iter().map(|part| part.bytes).collect())?;
                if collect_digests(&segments) == checkpoint.parts {
                    return Ok((checkpoint.next_chunk, segments));
                }
            }
            Err(ShardError::DifferentPlan) => {
                let message = format!("holds a shard {shard} of a different plan; move it away");
                return Err(Error::invalid_directory(&self.work_directory(), message));
            }
            Err(ShardError::Missing) => return restart(),
            Err(_) => {}
        }
        tracing::warn!("{}: corrupt shard {shard} is computed again", self.dir.display());
        restart()
    }

    fn save_checkpoint(
        &self,
        shard: u32,
        next_chunk: u64,
        segments: &mut [BlockWriter],
    ) -> Result<(), Error> {
        segments.iter_mut().try_for_each(BlockWriter::sync)?;
        let checkpoint = Checkpoint {
            plan: self.record.compute_hash(),
            shard,
            next_chunk,
            parts: collect_digests(segments),
        };
        files::write_atomically(&self.checkpoint_path(shard), &files::to_json(&checkpoint))
    }
}

fn collect_digests(segments: &[BlockWriter]) -> Vec<Digest> {
    segments.iter().map(BlockWriter::digest).collect()
}
