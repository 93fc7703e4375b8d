//! Upper limits on the input. A file on disk may hold any number of samples.

/// Antennas in one recording.
pub const MAX_ANTENNAS: u64 = 1024;
/// Samples in one window, over all antennas.
pub const MAX_WINDOW_SAMPLES: u64 = 1 << 28;
/// Bytes of one SigMF metadata or collection file.
pub const MAX_METADATA_BYTES: u64 = 1 << 28;
/// Bytes of a stream or of an unpacked archive, which go to a temporary file.
pub const MAX_SPOOLED_BYTES: u64 = 1 << 34;
/// Bytes of a three-dimensional NPY array in Fortran order, which is reordered in memory.
pub const MAX_FORTRAN_BYTES: u64 = 1 << 30;
/// Files in one archive.
pub const MAX_ARCHIVE_MEMBERS: u64 = 4096;
/// Chunks in one WAV file. At 12 kHz, KiwiSDR writes half as many in a day.
pub const MAX_WAV_CHUNKS: u64 = 1 << 23;
/// Bytes of all the variables of a MAT file, which are read into memory.
pub const MAX_MAT_BYTES: u64 = 1 << 31;
