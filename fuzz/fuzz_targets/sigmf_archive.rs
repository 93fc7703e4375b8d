//! SigMF archives: tar, gzip, xz and zip.
#![no_main]

const MAGIC_FIELD: std::ops::Range<usize> = 257..262;
const CHECKSUM_FIELD: std::ops::Range<usize> = 148..156;

/// Recomputes the checksum of each tar header, which would otherwise reject nearly every mutation.
fn repair_checksums(archive: &mut [u8]) {
    for block in archive.as_chunks_mut::<512>().0 {
        if &block[MAGIC_FIELD] == b"ustar" {
            block[CHECKSUM_FIELD].fill(b' ');
            let sum: u32 = block.iter().copied().map(u32::from).sum();
            block[CHECKSUM_FIELD].copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut archive = bytes.to_vec();
    repair_checksums(&mut archive);
    mimoscope_fuzz::InputDirectory::create().check_recording("a.sigmf", &archive);
});
