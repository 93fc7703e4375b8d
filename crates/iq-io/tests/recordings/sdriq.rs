//! SDRangel's `.sdriq` files.

use crate::{TestDirectory, assert_error, list_segments, read_integers};

/// A file at 96 kHz around 10.5 GHz, a centre that needs more than 32 bits.
fn build_sdriq(sample_bits: u32, samples: &[u8]) -> Vec<u8> {
    let (rate, centre) = (96_000u32.to_le_bytes(), 10_500_000_000u64.to_le_bytes());
    let header = [&rate[..], &centre, &[7; 8], &sample_bits.to_le_bytes(), &[0; 4]].concat();
    let mut crc = flate2::Crc::new();
    crc.update(&header);
    [&header[..], &crc.sum().to_le_bytes(), samples].concat()
}

#[test]
fn both_sample_sizes_are_scaled_to_their_own_full_scale() {
    let narrow = [1i16 << 14, -1 << 13].map(i16::to_le_bytes).concat();
    let wide = [1i32 << 22, -1 << 21].map(i32::to_le_bytes).concat();
    for file in [build_sdriq(16, &narrow), build_sdriq(24, &wide)] {
        let recording = TestDirectory::new().open("a.sdriq", file).unwrap();
        assert_eq!(read_integers(&recording, 4.0), [[(2, -1)]]);
        assert_eq!(recording.sample_rate(), Some(96e3));
        assert_eq!(list_segments(&recording), [(0..1, Some(10.5e9))]);
    }
}

#[test]
fn an_invalid_header_is_named_with_its_cause() {
    let mut corrupt = build_sdriq(16, &[0; 8]);
    corrupt[1] ^= 1;
    for (file, cause) in
        [(corrupt, "CRC-32"), (build_sdriq(12, &[0; 8]), "got 12"), (vec![1; 20], "20 of 32")]
    {
        assert_error(TestDirectory::new().open("a.sdriq", file), &["a.sdriq", cause]);
    }
}
