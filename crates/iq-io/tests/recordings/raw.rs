use std::io::{self, Read, Seek, Write};

use iq_io::{OpenOptions, Recording};
use mimo_core::C32;

use crate::{TestDirectory, assert_error, encode_floats, read_integers, two_channel_samples};

fn options_with_format(name: &str) -> OpenOptions {
    OpenOptions { format: Some(name.parse().unwrap()), ..OpenOptions::default() }
}

#[test]
fn every_extension_gives_its_type_in_any_letter_case() {
    let directory = TestDirectory::new();
    let kinds = [
        ("cf32 fc32 cfile complex CF32", encode_floats([0.5, -0.25])),
        ("cf64 fc64", [0.5f64, -0.25].map(f64::to_le_bytes).concat()),
        ("ci32 cs32 sc32 c32", vec![0, 0, 0, 0x40, 0, 0, 0, 0xe0]),
        ("cu32", vec![0, 0, 0, 192, 0, 0, 0, 96]),
        ("cu16 complex32u", vec![0, 192, 0, 96]),
        ("ci16 cs16 sc16 c16 complex32s", vec![0, 0x40, 0, 0xe0]),
        ("ci8 cs8 sc8 c8 complex16s", vec![0x40, 0xe0]),
        ("cu8 uc8 complex16u", vec![192, 96]),
    ];
    for (extensions, bytes) in kinds {
        for extension in extensions.split(' ') {
            let recording = directory.open(&format!("CAPTURE.433.9M.{extension}"), &bytes).unwrap();
            assert_eq!(read_integers(&recording, 4.0), [[(2, -1)]], "{extension}");
        }
    }
}

#[test]
fn a_name_that_gives_no_type_is_never_guessed() {
    let directory = TestDirectory::new();
    for name in ["capture.iq", "capture.bin", "capture.dat", "capture.raw", "capture"] {
        assert_error(directory.open(name, [1; 64]), &[name, "cf32", "cu8"]);
        assert_eq!(
            options_with_format("ci16_be").open(directory.path(name)).unwrap().samples(),
            16
        );
    }
}

#[test]
fn gqrx_names_give_the_rate_and_the_centre() {
    let name = "gqrx_20240101_120000_145800000_1800000_fc.raw";
    let recording = TestDirectory::new().open(name, encode_floats([1.0, 2.0])).unwrap();
    assert_eq!(recording.sample_rate(), Some(1.8e6));
    assert_eq!(recording.tunings()[0].centre_frequency, Some(145.8e6));
    assert_eq!(read_integers(&recording, 1.0), [[(1, 2)]]);
}

#[test]
fn a_file_truncated_inside_a_sample_keeps_the_whole_ones() {
    let recording =
        TestDirectory::new().open("cut.cf32", &encode_floats([1.0, 2.0, 3.0, 4.0])[..13]).unwrap();
    assert_eq!(read_integers(&recording, 1.0), [[(1, 2)]]);
    assert!(recording.warnings()[0].contains("cut off"));
}

#[test]
fn bad_files_are_named_with_their_cause() {
    let directory = TestDirectory::new();
    assert_error(directory.open("none.cf32", []), &["none.cf32", "empty"]);
    assert_error(directory.open("half.cf32", [0; 4]), &["half.cf32", "no samples"]);
    assert_error(Recording::open(directory.path("absent.cf32")), &["absent.cf32"]);
    assert_error(Recording::open(directory.path("")), &["directory"]);
    assert_error(directory.open("lab.H5", [1; 64]), &["lab.H5", "not read", ".npy"]);
    for value in [f32::NAN, f32::INFINITY] {
        let recording =
            directory.open("bad.cf32", encode_floats([0.0, 0.0, 0.0, 0.0, 0.0, value])).unwrap();
        assert_error(recording.read(0, 1..3), &["bad.cf32", "sample 2 is not finite"]);
        assert!(recording.read(0, 0..2).is_ok());
        assert_error(recording.read(0, 4..5), &["no sample 4"]);
        assert_error(recording.read(1, 0..1), &["no frame 1"]);
    }
    let million = OpenOptions { channels: Some(1_000_000), ..OpenOptions::default() };
    assert_error(million.open(directory.path("bad.cf32")), &["1000000 channels", "limit"]);
}

#[test]
fn antennas_come_interleaved_or_one_to_a_file() {
    let directory = TestDirectory::new();
    let options = OpenOptions { channels: Some(2), ..OpenOptions::default() };
    let interleaved = options.open(directory.write("both.ci8", [1, 2, 3, 4, 5, 6, 7, 8])).unwrap();
    assert_eq!(read_integers(&interleaved, 128.0), two_channel_samples());

    let files = [
        directory.write("a.ci8", [1, 2, 5, 6, 9, 9]),
        directory.write("b.cu8", [131, 132, 135, 136]),
    ];
    let joined = OpenOptions::default().open_antennas(&files).unwrap();
    assert_eq!(read_integers(&joined, 128.0), two_channel_samples());
    assert!(joined.warnings()[0].contains("differ in length"));
    assert_eq!(joined.files(), files);
}

#[test]
fn antennas_of_different_rates_are_not_joined() {
    let directory = TestDirectory::new();
    let files =
        [1000, 2000].map(|rate| directory.write(&format!("gqrx_1_1_1_{rate}_fc.raw"), [0; 8]));
    assert_error(OpenOptions::default().open_antennas(&files), &["2000", "sample rate"]);
}

#[test]
fn an_endless_stream_is_read_only_as_far_as_the_window() {
    let options = OpenOptions { window: Some(10..100), ..options_with_format("ci8") };
    let recording = options.open_stream("-", [1u8, 2].chain(io::repeat(3))).unwrap();
    assert_eq!(recording.samples(), 100);
    assert_eq!(read_integers(&recording, 128.0)[0][..2], [(1, 2), (3, 3)]);
    assert_error(OpenOptions::default().open_stream("-", io::repeat(0)), &["formats"]);
}

#[test]
fn a_window_of_a_huge_file_is_read_and_the_whole_is_rejected() {
    let path = TestDirectory::new();
    let mut sparse = std::fs::File::create(path.path("huge.cf32")).unwrap();
    sparse.seek(io::SeekFrom::Start(8 << 30)).unwrap();
    sparse.write_all(&encode_floats([1.0, 2.0])).unwrap();
    let recording = Recording::open(path.path("huge.cf32")).unwrap();
    assert_eq!(recording.read(0, 1 << 30..u64::MAX).unwrap().row(0), [C32::new(1.0, 2.0)]);
    assert_error(recording.read_frame(0), &["limit"]);
}
