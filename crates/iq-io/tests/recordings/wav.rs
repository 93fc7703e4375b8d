use std::io::{Cursor, Seek, SeekFrom, Write};

use hound::{SampleFormat, WavSpec, WavWriter};
use iq_io::{OpenOptions, Recording};
use proptest::prelude::*;

use crate::properties::config;
use crate::{TestDirectory, assert_error, read_integers, two_channel_samples};

/// The values 1 to 8, in 128ths of full scale, as another library writes them.
pub fn build_wav(channels: u16, bits_per_sample: u16, sample_format: SampleFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let spec = WavSpec { channels, sample_rate: 48_000, bits_per_sample, sample_format };
    let mut writer = WavWriter::new(&mut file, spec).unwrap();
    for value in 1..=8i32 {
        match sample_format {
            SampleFormat::Int => writer.write_sample(value << (bits_per_sample - 8)),
            SampleFormat::Float => writer.write_sample(value as f32 / 128.0),
        }
        .unwrap();
    }
    writer.finalize().unwrap();
    file.into_inner()
}

/// A 16-bit stereo file with `chunk` before the data, whose header claims `data_len` bytes.
fn build_stereo_wav(chunk: &[u8], data_len: u32) -> Vec<u8> {
    let standard = build_wav(2, 16, SampleFormat::Int);
    [&standard[..36], chunk, b"data", &data_len.to_le_bytes(), &standard[44..]].concat()
}

const STEREO: [[(i32, i32); 4]; 1] = [[(1, 2), (3, 4), (5, 6), (7, 8)]];

#[test]
fn mono_is_real_and_stereo_is_one_iq_channel_at_every_depth() {
    let integers = [8, 16, 24, 32].map(|bits| (bits, SampleFormat::Int));
    for (bits, format) in integers.into_iter().chain([(32, SampleFormat::Float)]) {
        let stereo = TestDirectory::new().open("a.wav", build_wav(2, bits, format)).unwrap();
        assert_eq!(read_integers(&stereo, 128.0), STEREO);
        assert_eq!((stereo.sample_rate(), stereo.is_real()), (Some(48e3), false));
        let mono = TestDirectory::new().open("a.WAV", build_wav(1, bits, format)).unwrap();
        assert!(mono.is_real());
        assert_eq!(read_integers(&mono, 128.0), [(1..=8).map(|i| (i, 0)).collect::<Vec<_>>()]);
    }
}

#[test]
fn many_channels_need_the_number_of_antennas() {
    let directory = TestDirectory::new();
    assert_error(directory.open("a.wav", build_wav(4, 16, SampleFormat::Int)), &["4 channels"]);
    let options = OpenOptions { channels: Some(2), ..OpenOptions::default() };
    assert_eq!(
        read_integers(&options.open(directory.path("a.wav")).unwrap(), 128.0),
        two_channel_samples()
    );
}

#[test]
fn an_auxi_chunk_gives_the_centre_and_odd_chunks_are_skipped() {
    let dates = [&2024u16.to_le_bytes()[..], &[0; 30]].concat();
    let auxi = [&b"auxi\x24\0\0\0"[..], &dates, &7_100_000u32.to_le_bytes()].concat();
    for (chunk, centre) in
        [(&auxi[..], Some(7.1e6)), (b"auxi\x03\0\0\0<a>\0", None), (b"LIST\x01\0\0\0x", None)]
    {
        let recording = TestDirectory::new().open("a.wav", build_stereo_wav(chunk, 16)).unwrap();
        assert_eq!(read_integers(&recording, 128.0), STEREO);
        assert_eq!(recording.tunings()[0].centre_frequency, centre);
    }
}

#[test]
fn rf64_takes_its_length_from_the_ds64_chunk() {
    let ds64 = [&b"ds64\x18\0\0\0"[..], &[0u64, 16, 4].map(u64::to_le_bytes).concat()].concat();
    let file = [b"RF64", &build_stereo_wav(&ds64, u32::MAX)[4..], b"LIST\0\0\0\0"].concat();
    assert_eq!(read_integers(&TestDirectory::new().open("a.wav", file).unwrap(), 128.0), STEREO);
}

#[test]
fn an_unfinished_or_truncated_file_is_read_and_an_implausible_size_is_rejected() {
    for (declared, warnings) in [(0, 0), (u32::MAX, 0), (20, 1)] {
        let recording =
            TestDirectory::new().open("a.wav", build_stereo_wav(&[], declared)).unwrap();
        assert_eq!(read_integers(&recording, 128.0), STEREO);
        assert_eq!(recording.warnings().len(), warnings);
    }
    assert_error(TestDirectory::new().open("a.wav", build_stereo_wav(&[], 1 << 30)), &["claims"]);
    assert_error(TestDirectory::new().open("a.wav", b"OggS and so on"), &["RIFF"]);
}

fn build_chunk(id: &[u8; 4], contents: &[u8]) -> Vec<u8> {
    let size = (contents.len() as u32).to_le_bytes();
    [id, &size[..], contents, &vec![0; contents.len() % 2]].concat()
}

/// The RIFF header and the format chunk of 16-bit stereo.
fn build_header() -> Vec<u8> {
    build_wav(2, 16, SampleFormat::Int)[..36].to_vec()
}

fn encode_pairs(pairs: &[(i16, i16)]) -> Vec<u8> {
    pairs.iter().flat_map(|&(i, q)| [i, q]).flat_map(i16::to_le_bytes).collect()
}

fn widen_pairs(pairs: &[(i16, i16)]) -> [Vec<(i32, i32)>; 1] {
    [pairs.iter().map(|&(i, q)| (i.into(), q.into())).collect()]
}

/// A file of `file_bytes` after the data chunk's header, all zero but for `tail`.
fn open_sparse_wav(declared: u32, file_bytes: u64, tail: &[u8]) -> Recording {
    let directory = TestDirectory::new();
    let path = directory.write("a.wav", &build_stereo_wav(&[], declared)[..44]);
    let mut file = std::fs::File::options().write(true).open(&path).unwrap();
    file.seek(SeekFrom::Start(44 + file_bytes - tail.len() as u64)).unwrap();
    file.write_all(tail).unwrap();
    Recording::open(path).unwrap()
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn data_chunks_are_concatenated_wherever_the_file_is_truncated(
        pairs in prop::collection::vec(any::<(i16, i16)>(), 20..200),
        chunk_bytes in 4..40usize,
        cut in any::<prop::sample::Index>(),
    ) {
        let (mut file, mut sample_byte_offsets) = (build_header(), Vec::new());
        for block in encode_pairs(&pairs).chunks(chunk_bytes) {
            file.extend(build_chunk(b"kiwi", &[7; 10]));
            sample_byte_offsets.extend((0..block.len()).map(|index| file.len() + 8 + index));
            file.extend(build_chunk(b"data", block));
        }
        let complete = TestDirectory::new().open("a.wav", &file).unwrap();
        prop_assert_eq!(read_integers(&complete, 32768.0), widen_pairs(&pairs));
        prop_assert!(complete.warnings().is_empty());

        let end = cut.get(&sample_byte_offsets[40..]) - cut.index(27).min(chunk_bytes);
        let sample_count = sample_byte_offsets.partition_point(|&offset| offset < end) / 4;
        prop_assume!(end > sample_byte_offsets[chunk_bytes.max(4)]);
        let truncated = TestDirectory::new().open("a.wav", &file[..end]).unwrap();
        prop_assert_eq!(read_integers(&truncated, 32768.0), widen_pairs(&pairs[..sample_count]));
    }

    #[test]
    fn a_stale_size_is_read_to_the_end_with_a_warning(
        pairs in prop::collection::vec(any::<(i16, i16)>(), 2..200),
        stale in any::<prop::sample::Index>(),
    ) {
        let declared = 4 * (1 + stale.index(pairs.len() - 1) as u32);
        let mut file = [&build_stereo_wav(&[], declared)[..44], &encode_pairs(&pairs)].concat();
        file[4..8].copy_from_slice(&(declared + 36).to_le_bytes());
        let recording = TestDirectory::new().open("a.wav", file).unwrap();
        prop_assert_eq!(read_integers(&recording, 32768.0), widen_pairs(&pairs));
        prop_assert!(recording.warnings()[0].contains("declares"));
    }
}

#[test]
fn more_data_chunks_than_an_archive_may_have_members_are_all_read() {
    let file = [build_header(), build_chunk(b"data", &[1; 4]).repeat(10_000)].concat();
    assert_eq!(TestDirectory::new().open("a.wav", file).unwrap().samples(), 10_000);
}

#[test]
fn chunks_after_the_data_are_not_samples_but_samples_that_imitate_a_header_are() {
    let open = |tail: &[u8]| {
        TestDirectory::new().open("a.wav", [&build_stereo_wav(&[], 16), tail].concat()).unwrap()
    };
    let trailer = [build_chunk(b"note", b"odd"), build_chunk(b"LIST", b"INFOINAM")].concat();
    for tail in [&trailer[..], &trailer[..trailer.len() - 3]] {
        assert_eq!(read_integers(&open(tail), 128.0), STEREO);
        assert!(open(tail).warnings().is_empty());
    }
    assert_eq!(open(&[build_chunk(b"note", &[1; 4]), vec![1; 12]].concat()).samples(), 10);
}

#[test]
fn a_size_that_wrapped_at_4_gib_is_unwrapped() {
    let (data_bytes, last_sample) = ((1 << 32) + 16, encode_pairs(&[(1, 2)]));
    for trailer in [Vec::new(), build_chunk(b"LIST", b"INFO")] {
        let tail = [&last_sample[..], &trailer].concat();
        let recording = open_sparse_wav(16, data_bytes + trailer.len() as u64, &tail);
        assert_eq!((recording.samples(), recording.warnings().len()), (data_bytes / 4, 1));
        let last = recording.read(0, data_bytes / 4 - 1..u64::MAX).unwrap();
        assert_eq!(last.row(0)[0].im, 2.0 / 32768.0);
    }
}

#[test]
fn a_placeholder_size_is_ignored_at_any_file_length() {
    let dashes = u32::from_le_bytes(*b"----");
    for placeholder in [0, dashes, 0x7fff_0000, 0x7fff_effc, 0x8000_0000, 0xffff_ffd3, u32::MAX] {
        for file_bytes in [16, 1 << 29, 1 << 30, 5 << 30] {
            let recording = open_sparse_wav(placeholder, file_bytes, &[1]);
            assert_eq!(recording.samples(), file_bytes / 4, "{placeholder:#x}");
        }
    }
    let mut file = build_stereo_wav(&[], 1_000_000_000);
    file.copy_within(40..44, 4);
    assert_eq!(read_integers(&TestDirectory::new().open("a.wav", file).unwrap(), 128.0), STEREO);
}
