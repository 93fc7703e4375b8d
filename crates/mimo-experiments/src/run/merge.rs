//! Joining the shards, and publishing the results.

use std::fs::{self, File};
use std::io::BufRead;
use std::path::{Path, PathBuf};

use modclass_ml::parallel;

use super::Run;
use super::shard::{Checkpoint, ShardError};
use crate::block_writer::BlockWriter;
use crate::error::{Error, WithPath};
use crate::files::{self, Digest, LockMode};
use crate::manifest::Manifest;

/// A complete file that is still in the work directory.
struct StagedFile {
    path: PathBuf,
    digest: Digest,
}

impl Run {
    /// Checks and joins the shards, publishes the results, and removes the shards.
    ///
    /// In a finished directory it checks the results against their hashes.
    ///
    /// # Errors
    /// [`Error::Shards`] if a shard is unusable; others if a result cannot be written or is corrupt.
    pub fn merge(&self) -> Result<Manifest, Error> {
        self.merge_shards(false)
    }

    /// `is_verified` says that this process has just hashed every shard.
    pub(super) fn merge_shards(&self, is_verified: bool) -> Result<Manifest, Error> {
        let Some(lock) = self.lock_run(LockMode::Exclusive)? else {
            let manifest = Manifest::read(&self.dir.join(Manifest::FILE))?;
            return manifest.verify(&self.dir).map(|()| manifest);
        };
        self.check_outputs()?;
        let checkpoints = self.collect_checkpoints(is_verified)?;
        let parts = self.join_parts(&checkpoints)?;
        let paths: Vec<PathBuf> = parts.iter().map(|part| part.path.clone()).collect();
        let outputs = match self.output.summarise(&self.grid, &paths)? {
            Some(contents) => self.stage_files(&contents)?,
            None => parts,
        };
        let manifest = self.publish(outputs)?;
        // On NFS an open file would keep its directory from being removed.
        drop(lock);
        if let Err(cause) = files::remove_directory(&self.work_directory()) {
            tracing::warn!("the merged shards could not be removed: {cause}");
        }
        Ok(manifest)
    }

    /// Every shard's last checkpoint, or an error that names every unusable shard.
    fn collect_checkpoints(&self, is_verified: bool) -> Result<Vec<Checkpoint>, Error> {
        let check = |shard| {
            let checkpoint = self.read_final_checkpoint(shard)?;
            if !is_verified {
                self.verify_segments(&checkpoint)?;
            }
            Ok(checkpoint)
        };
        let checked: Vec<Result<_, ShardError>> =
            parallel::map(0..self.shard_count(), check).collect();
        let mut errors: Vec<(ShardError, Vec<u32>)> = Vec::new();
        for (shard, result) in (0..).zip(&checked) {
            if let &Err(error) = result {
                match errors.binary_search_by_key(&error, |entry| entry.0) {
                    Ok(index) => errors[index].1.push(shard),
                    Err(index) => errors.insert(index, (error, vec![shard])),
                }
            }
        }
        if errors.is_empty() {
            return Ok(checked.into_iter().flatten().collect());
        }
        let errors =
            errors.iter().map(|(error, shards)| self.describe_error(*error, shards)).collect();
        Err(Error::Shards { dir: self.dir.clone(), errors })
    }

    fn describe_error(&self, error: ShardError, shards: &[u32]) -> String {
        let state = match error {
            ShardError::Missing => "missing",
            ShardError::Unfinished => "unfinished",
            ShardError::Corrupt => "corrupt",
            ShardError::DifferentPlan => "from a different plan",
        };
        let (noun, verb) = if shards.len() == 1 { ("shard", "is") } else { ("shards", "are") };
        format!("{noun} {} of {} {verb} {state}", format_ranges(shards), self.shard_count())
    }

    /// Concatenates each part's segments. A single shard's files are complete already.
    fn join_parts(&self, checkpoints: &[Checkpoint]) -> Result<Vec<StagedFile>, Error> {
        if let [single] = checkpoints {
            let parts = self.segment_paths(0).into_iter().zip(single.parts.clone());
            return Ok(parts.map(|(path, digest)| StagedFile { path, digest }).collect());
        }
        // Copies left by an interrupted merge must not count against the free space.
        for name in self.output.part_names() {
            File::create(self.staging_path(name)).with_path(&self.work_directory())?;
        }
        self.require_space(self.frames(None))?;
        (0..self.output.part_names().len()).map(|part| self.concatenate(part)).collect()
    }

    fn concatenate(&self, part: usize) -> Result<StagedFile, Error> {
        let path = self.staging_path(self.output.part_names()[part]);
        let mut writer = BlockWriter::open(&path, 0)?;
        for shard in 0..self.shard_count() {
            let source = &self.segment_paths(shard)[part];
            let mut reader = files::buffer_reader(File::open(source).with_path(source)?);
            while let length @ 1.. = reader.fill_buf().with_path(source)?.len() {
                writer.append(reader.buffer())?;
                reader.consume(length);
            }
        }
        writer.sync()?;
        Ok(StagedFile { path, digest: writer.digest() })
    }

    fn stage_files(&self, contents: &[Vec<u8>]) -> Result<Vec<StagedFile>, Error> {
        let write = |(name, bytes): (&str, &Vec<u8>)| {
            let path = self.staging_path(name);
            files::write_synced(&path, bytes)
                .map(|()| StagedFile { path, digest: Digest::from_bytes(bytes) })
        };
        self.output.file_names().into_iter().zip(contents).map(write).collect()
    }

    /// Everything is on the disk before the first name appears, and the manifest appears last.
    fn publish(&self, outputs: Vec<StagedFile>) -> Result<Manifest, Error> {
        let names = self.output.file_names();
        let digests = outputs.iter().map(|output| output.digest.clone());
        let manifest = Manifest {
            format_version: self.record.format_version,
            generator: self.record.generator.clone(),
            job: self.record.job.clone(),
            extensions: self.record.extensions.clone(),
            frames: self.frames(None),
            files: names.iter().map(|name| name.to_string()).zip(digests).collect(),
        };
        // The earlier output of the same kind is the identical file of an interrupted merge.
        for (name, output) in names.iter().zip(&outputs) {
            let is_same_result = |path: &Path| Ok(output.digest.verify(path).is_ok());
            self.overwrite.check(&self.dir.join(name), &is_same_result)?;
        }
        let staged_manifest = self.staging_path(Manifest::FILE);
        files::write_synced(&staged_manifest, &files::to_json(&manifest))?;
        let staged = outputs.iter().map(|output| &output.path).zip(names);
        for (path, name) in staged.chain([(&staged_manifest, Manifest::FILE)]) {
            fs::rename(path, self.dir.join(name)).with_path(path)?;
        }
        Ok(manifest)
    }
}

/// Ascending numbers as Slurm writes them: `0-2,5`.
pub(super) fn format_ranges(numbers: &[u32]) -> String {
    let format_range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(format_range).collect::<Vec<_>>().join(",")
}
