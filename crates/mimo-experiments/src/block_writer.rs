//! An append-only file with asynchronous writes and a running hash.
//!
//! A dedicated thread writes whole blocks. On Linux they bypass the page cache (direct I/O):
//! filling it costs half as much as simulating, and would defer the writes to the final sync.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use crate::error::{Error, WithPath};
use crate::files::{self, Digest};

pub(crate) struct BlockWriter {
    path: PathBuf,
    file: File,
    /// Covers the whole blocks, which it hashes fastest.
    hasher: blake3::Hasher,
    current_block: Block,
    writer: Option<WriterThread>,
}

/// Up to [`BLOCK_BYTES`] bytes, which start at a page boundary in memory and in the file.
struct Block {
    memory: Vec<u8>,
    start: usize,
    position: u64,
}

struct WriterThread {
    block_sender: Sender<Block>,
    result_receiver: Receiver<io::Result<Block>>,
    in_flight: usize,
    thread: JoinHandle<()>,
}

const BLOCK_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 1 << 12;
const MAX_BLOCKS_IN_FLIGHT: usize = 8;

impl BlockWriter {
    /// Opens or creates the file, and keeps at most `length` bytes of it.
    pub fn open(path: &Path, length: u64) -> Result<Self, Error> {
        let open = || {
            let file =
                File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            let kept_length = length.min(file.metadata()?.len());
            file.set_len(kept_length)?;
            let (mut hasher, aligned_length) =
                (blake3::Hasher::new(), kept_length - kept_length % BLOCK_BYTES as u64);
            files::hash_into(&mut hasher, (&file).take(aligned_length))?;
            let mut current_block = Block::new(aligned_length);
            (&file).take(kept_length - aligned_length).read_to_end(&mut current_block.memory)?;
            io::Result::Ok(Self { path: path.into(), file, hasher, current_block, writer: None })
        };
        open().with_path(path)
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while !bytes.is_empty() {
            let free_bytes = BLOCK_BYTES - self.current_block.bytes().len();
            let (head, tail) = bytes.split_at(bytes.len().min(free_bytes));
            self.current_block.memory.extend_from_slice(head);
            if head.len() == free_bytes {
                self.submit_block().with_path(&self.path)?;
            }
            bytes = tail;
        }
        Ok(())
    }

    /// The digest of everything appended so far.
    pub fn digest(&self) -> Digest {
        Digest::from_hasher(self.hasher.clone().update(self.current_block.bytes()))
    }

    /// Returns once everything appended is on the disk, which may report only then that it is full.
    pub fn sync(&mut self) -> Result<(), Error> {
        while let Some(writer) = self.writer.as_mut().filter(|writer| writer.in_flight > 0) {
            writer.wait_for_block().with_path(&self.path)?;
        }
        self.current_block
            .write_to(&self.file)
            .and_then(|()| self.file.sync_data())
            .with_path(&self.path)
    }

    fn submit_block(&mut self) -> io::Result<()> {
        self.hasher.update(self.current_block.bytes());
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(WriterThread::start(&self.path)?),
        };
        let mut next = writer.acquire_buffer()?;
        next.memory.truncate(next.start);
        next.position = self.hasher.count();
        writer.in_flight += 1;
        writer
            .block_sender
            .send(std::mem::replace(&mut self.current_block, next))
            .map_err(io::Error::other)
    }
}

/// No write may outlive the lock that covers the file.
impl Drop for BlockWriter {
    fn drop(&mut self) {
        if let Some(WriterThread { block_sender, thread, .. }) = self.writer.take() {
            drop(block_sender);
            thread.join().ok();
        }
    }
}

impl Block {
    fn new(position: u64) -> Self {
        let mut memory = Vec::<u8>::with_capacity(BLOCK_BYTES + PAGE_BYTES);
        let start = memory.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
        memory.resize(start, 0);
        Self { memory, start, position }
    }

    fn bytes(&self) -> &[u8] {
        &self.memory[self.start..]
    }

    fn write_to(&self, mut file: &File) -> io::Result<()> {
        file.seek(SeekFrom::Start(self.position))?;
        file.write_all(self.bytes())
    }
}

impl WriterThread {
    fn start(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let cached = options.write(true).open(path)?;
        #[cfg(target_os = "linux")]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_DIRECT);
        let direct = options.open(path).ok();
        let ((block_sender, blocks), (result_sender, result_receiver)) =
            (channel::<Block>(), channel());
        let thread = thread::Builder::new().spawn(move || {
            for block in blocks {
                // Not every file system supports direct I/O; a real error recurs in the cached write.
                let is_written = direct.as_ref().is_some_and(|file| block.write_to(file).is_ok());
                let result = if is_written { Ok(()) } else { block.write_to(&cached) };
                if result_sender.send(result.map(|()| block)).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { block_sender, result_receiver, in_flight: 0, thread })
    }

    /// A block that has been written, or a new one while few are waiting.
    fn acquire_buffer(&mut self) -> io::Result<Block> {
        if let Ok(result) = self.result_receiver.try_recv() {
            self.in_flight -= 1;
            return result;
        }
        if self.in_flight < MAX_BLOCKS_IN_FLIGHT {
            Ok(Block::new(0))
        } else {
            self.wait_for_block()
        }
    }

    /// Waits for the oldest block.
    fn wait_for_block(&mut self) -> io::Result<Block> {
        self.in_flight -= 1;
        self.result_receiver.recv().map_err(io::Error::other)?
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(8))]
        #[test]
        fn reopened_file_contains_the_kept_and_appended_bytes(
            sessions in prop::collection::vec((0..3 * BLOCK_BYTES, [0..6 * BLOCK_BYTES, 0..6 * BLOCK_BYTES]), 1..3),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let (path, mut expected) = (dir.path().join("file"), Vec::new());
            for (keep, lengths) in sessions {
                let mut writer = BlockWriter::open(&path, keep as u64).unwrap();
                expected.truncate(keep);
                for length in lengths {
                    let bytes: Vec<u8> = (keep..keep + length).map(|i| (i % 251) as u8).collect();
                    writer.append(&bytes).and_then(|()| writer.sync()).unwrap();
                    expected.extend(bytes);
                    prop_assert!(std::fs::read(&path).unwrap() == expected);
                    prop_assert_eq!(writer.digest(), Digest::from_bytes(&expected));
                }
            }
        }
    }
}
