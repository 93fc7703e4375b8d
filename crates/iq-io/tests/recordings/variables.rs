//! NPZ and MAT files.

use std::io::{Cursor, Write};

use flate2::write::ZlibEncoder;
use iq_io::OpenOptions;
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::npy::build_npy;
use crate::{TestDirectory, assert_error, encode_floats, read_integers};

fn build_npz(method: CompressionMethod, arrays: &[(&str, &str, &str, &[f32])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, descr, shape, values) in arrays {
        let options = SimpleFileOptions::default().compression_method(method);
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive
            .write_all(&build_npy(descr, false, shape, &encode_floats(values.to_vec())))
            .unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A tag, and `data` padded to eight bytes.
fn build_element(data_type: u32, data: &[u8]) -> Vec<u8> {
    let mut element = [&data_type.to_le_bytes(), &(data.len() as u32).to_le_bytes(), data].concat();
    element.resize(element.len().next_multiple_of(8), 0);
    element
}

/// A complex single-precision matrix, whose values are `real`, in column-major order, times 1 − j.
fn build_matrix(name: &str, shape: [i32; 2], real: &[f32]) -> Vec<u8> {
    let parts = [
        build_element(6, &[7, 8, 0, 0, 0, 0, 0, 0]),
        build_element(5, shape.map(i32::to_le_bytes).as_flattened()),
        build_element(1, name.as_bytes()),
        build_element(7, &encode_floats(real.to_vec())),
        build_element(7, &encode_floats(real.iter().map(|value| -value))),
    ];
    build_element(14, &parts.concat())
}

fn compress(element: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(element).unwrap();
    let data = encoder.finish().unwrap();
    [&15u32.to_le_bytes(), &(data.len() as u32).to_le_bytes(), &data[..]].concat()
}

fn build_mat(elements: &[Vec<u8>]) -> Vec<u8> {
    [format!("{:124}\0\x01IM", "MATLAB 5.0 MAT-file").into_bytes(), elements.concat()].concat()
}

fn select(name: &str) -> OpenOptions {
    OpenOptions { variable: Some(name.into()), ..OpenOptions::default() }
}

#[test]
fn npz_gives_its_only_array_or_the_named_one() {
    let directory = TestDirectory::new();
    let iq = ("iq", "<c8", "2,", &[1.0, 2.0, 3.0, 4.0][..]);
    let rate = ("rate", "<f4", "", &[1e6][..]);
    let other = ("other", "<f4", "3,", &[5.0, 6.0, 7.0][..]);
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let recording = directory.open("a.npz", build_npz(method, &[rate, iq])).unwrap();
        assert_eq!(read_integers(&recording, 1.0), [[(1, 2), (3, 4)]]);

        let path = directory.write("b.npz", build_npz(method, &[iq, other]));
        assert_error(OpenOptions::default().open(&path), &["several", "\"iq\" [2]", "\"other\""]);
        assert_error(select("x").open(&path), &["no array \"x\"", "\"iq\""]);
        let recording = select("other").open(&path).unwrap();
        assert_eq!(read_integers(&recording, 1.0), [[(5, 0), (6, 0), (7, 0)]]);
    }
}

#[test]
fn mat_columns_are_antennas_after_scalars_and_objects() {
    let matrix = build_matrix("rx", [3, 2], &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    let object = build_element(14, &build_element(6, &[17, 0, 0, 0, 0, 0, 0, 0]));
    let elements = [build_matrix("fs", [1, 1], &[1e6]), object, matrix];
    for elements in [elements.clone(), elements.map(|element| compress(&element))] {
        let recording = TestDirectory::new().open("a.mat", build_mat(&elements)).unwrap();
        let expected = [[(0, 0), (1, -1), (2, -2)], [(3, -3), (4, -4), (5, -5)]];
        assert_eq!(read_integers(&recording, 1.0), expected);
    }
}

#[test]
fn damaged_and_newer_mat_files_are_errors() {
    let directory = TestDirectory::new();
    let matrix = build_matrix("rx", [1, 4], &[0.0, 1.0, 2.0, 3.0]);
    for file in [build_mat(&[compress(&matrix)]), build_mat(&[matrix])] {
        // The last four bytes of a deflated variable are only its checksum.
        for length in 1..file.len() - 4 {
            assert!(directory.open("cut.mat", &file[..length]).is_err(), "{length} bytes");
        }
    }
    let oversized = [14, u32::MAX].map(u32::to_le_bytes).concat();
    assert_error(directory.open("a.mat", build_mat(&[compress(&oversized)])), &["limit"]);
    assert_error(directory.open("a.mat", format!("{:124}\0\x02IM", "MATLAB 7.3")), &["-v7"]);
}

#[test]
fn first_axis_can_be_the_frames() {
    let directory = TestDirectory::new();
    let options = OpenOptions { first_axis_is_frames: true, ..OpenOptions::default() };
    let data = encode_floats((0..12u8).map(f32::from));
    for (fortran, expected) in [(false, [(0, 1), (2, 3)]), (true, [(0, 1), (6, 7)])] {
        let path = directory.write("a.npy", build_npy("<c8", fortran, "3, 2", &data));
        let recording = options.open(path).unwrap();
        assert_eq!(
            (recording.frames(), read_integers(&recording, 1.0)),
            (3, vec![expected.to_vec()])
        );
    }
}
