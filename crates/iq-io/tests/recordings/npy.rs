use iq_io::{NpyWriter, OpenOptions, Recording, is_original_npy};
use mimo_core::C32;

use crate::{TestDirectory, assert_error, encode_floats, read_integers};

pub fn build_npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let fortran = if fortran { "True" } else { "False" };
    let descr = if descr.starts_with('[') { descr.to_owned() } else { format!("'{descr}'") };
    let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

/// The samples 0, 1, 2, … with Q = −I.
fn ramp(count: u8) -> impl Iterator<Item = f32> {
    (0..count).map(f32::from).flat_map(|value| [value, -value])
}

fn pairs<const N: usize>(rows: [[i32; N]; 2]) -> Vec<Vec<(i32, i32)>> {
    rows.map(|row| row.map(|value| (value, -value)).to_vec()).to_vec()
}

#[test]
fn either_byte_order_and_precision_reads_the_same() {
    let encodings = [
        ("<c8", encode_floats(ramp(6))),
        (">c8", ramp(6).flat_map(f32::to_be_bytes).collect()),
        ("<c16", ramp(6).map(f64::from).flat_map(f64::to_le_bytes).collect()),
        (">c16", ramp(6).map(f64::from).flat_map(f64::to_be_bytes).collect()),
    ];
    for (descr, data) in encodings {
        let recording =
            TestDirectory::new().open("a.npy", build_npy(descr, false, "2, 3", &data)).unwrap();
        assert_eq!(read_integers(&recording, 1.0), pairs([[0, 1, 2], [3, 4, 5]]), "{descr}");
    }
}

#[test]
fn the_shorter_axis_is_the_antennas_in_either_order() {
    let (planar, interleaved) = (pairs([[0, 1, 2], [3, 4, 5]]), pairs([[0, 2, 4], [1, 3, 5]]));
    for (fortran, shape, expected) in
        [(false, "3, 2", &interleaved), (true, "2, 3", &interleaved), (true, "3, 2", &planar)]
    {
        let file = build_npy("<c8", fortran, shape, &encode_floats(ramp(6)));
        assert_eq!(
            &read_integers(&TestDirectory::new().open("a.npy", file).unwrap(), 1.0),
            expected
        );
    }
}

#[test]
fn three_axes_are_frames_antennas_and_samples_in_either_order() {
    for (fortran, strides) in [(false, [8, 2, 1]), (true, [1, 3, 12])] {
        let file = build_npy("<c8", fortran, "3, 4, 2", &encode_floats(ramp(24)));
        let recording = TestDirectory::new().open("a.npy", file).unwrap();
        assert_eq!((recording.frames(), recording.antennas(), recording.samples()), (3, 4, 2));
        for (frame, antenna, time) in [(0, 0, 1), (1, 2, 0), (2, 3, 1)] {
            let index = frame * strides[0] + antenna * strides[1] + time * strides[2];
            assert_eq!(recording.read_frame(frame).unwrap().row(antenna)[time].re, index as f32);
        }
    }
}

#[test]
fn a_real_axis_of_two_is_i_and_q_in_any_position() {
    let (interleaved, planar) = ([(4, 5), (6, 7), (8, 9)], [(4, 7), (5, 8), (6, 9)]);
    let (directory, one) = (TestDirectory::new(), [4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
    let after_zeros = [[0.0; 6], one].concat();
    let among_zeros: Vec<_> = one.iter().flat_map(|&value| [0.0, value]).collect();
    for (fortran, shape, values, expected) in [
        (false, "3, 2", &one[..], interleaved),
        (false, "2, 3", &one, planar),
        (true, "3, 2", &one, planar),
        (true, "2, 3", &one, interleaved),
        (false, "2, 3, 2", &after_zeros, interleaved),
        (false, "2, 2, 3", &after_zeros, planar),
        (true, "2, 3, 2", &among_zeros, planar),
        (true, "2, 2, 3", &among_zeros, interleaved),
    ] {
        let file = build_npy("<f4", fortran, shape, &encode_floats(values.iter().copied()));
        let recording = directory.open("a.npy", file).unwrap();
        let read = recording.read(recording.frames() - 1, 1..3).unwrap().into_vec();
        let read: Vec<_> = read.iter().map(|z| (z.re as i32, z.im as i32)).collect();
        assert_eq!(read, expected[1..], "{shape}, Fortran order {fortran}");
        assert!(!recording.is_real() && recording.warnings()[0].contains("I and Q"));
    }
    let two = OpenOptions { channels: Some(2), ..OpenOptions::default() };
    assert!(two.open(directory.path("a.npy")).unwrap().is_real());
}

#[test]
fn records_of_i_and_q_are_complex_and_other_records_are_rejected() {
    let records = |first: &str| {
        let descr = format!("[('{first}', '|i1'), ('im', '|i1')]");
        build_npy(&descr, false, "2,", &[1, 2, 3, 4])
    };
    let recording = TestDirectory::new().open("a.npy", records("re")).unwrap();
    assert_eq!(read_integers(&recording, 128.0), [[(1, 2), (3, 4)]]);
    assert_error(TestDirectory::new().open("a.npy", records("time")), &["dtype"]);
}

#[test]
fn is_original_npy_is_false_for_a_derived_or_missing_array() {
    let directory = TestDirectory::new();
    let write_array = |writer: std::io::Result<NpyWriter<Vec<u8>>>| {
        let mut writer = writer.unwrap();
        writer.write(&[C32::I; 3]).unwrap();
        directory.write("a.npy", writer.finish().unwrap())
    };
    assert!(is_original_npy(write_array(NpyWriter::new(Vec::new(), &[3]))).unwrap());
    assert!(!is_original_npy(write_array(NpyWriter::derived(Vec::new(), &[3]))).unwrap());
    assert_eq!(
        read_integers(&Recording::open(directory.path("a.npy")).unwrap(), 1.0),
        [[(0, 1); 3]]
    );
    assert!(!is_original_npy(directory.path("absent.npy")).unwrap());
}

#[test]
fn the_header_overrides_the_name_and_any_format_but_pairs_of_its_numbers() {
    let path = TestDirectory::new();
    let path = path.write("a.dat", build_npy("<f4", false, "2,", &encode_floats([1.0, 2.0])));
    let options = |name: &str| OpenOptions { format: name.parse().ok(), ..OpenOptions::default() };
    assert_eq!(read_integers(&options("cf32").open(&path).unwrap(), 1.0), [[(1, 2)]]);
    let recording = options("cu8").open(path).unwrap();
    assert!(recording.is_real() && recording.warnings()[0].contains("not as cu8"));
    assert_eq!(read_integers(&recording, 1.0), [[(1, 0), (2, 0)]]);
}

#[test]
fn truncation_inside_the_last_sample_is_a_warning() {
    let file = build_npy("<c8", false, "3,", &encode_floats(ramp(3))[..21]);
    let recording = TestDirectory::new().open("a.npy", file).unwrap();
    assert!(recording.samples() == 2 && recording.warnings()[0].contains("cut off"));
}

#[test]
fn arrays_that_are_not_samples_are_rejected() {
    let nested = format!("{}1{}", "(".repeat(1500), ")".repeat(1500));
    for (descr, shape, cause) in [
        ("|O", "2,", "pickle"),
        ("<U3", "2,", "dtype"),
        ("<c8", "", "shape"),
        ("<c8", "1, 1, 1, 1", "shape"),
        ("<c8", "0, 4", "no samples"),
        ("<c8", "9,", "claims 72 bytes"),
        ("<c8", "1000000000000,", "claims"),
        ("<c8", "4294967296, 4294967296, 2", "claims"),
        ("<c8", "1000000, 1000000", "limit"),
        ("<c8", &nested, "not read"),
    ] {
        let file = build_npy(descr, false, shape, &[0; 32]);
        assert_error(TestDirectory::new().open("a.npy", file), &["a.npy", cause]);
    }
    assert_error(
        TestDirectory::new().open("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"),
        &["too long"],
    );
    assert_error(TestDirectory::new().open("a.npy", b"1,2,3"), &["signature"]);
}

#[test]
fn a_matrix_keeps_its_rows_and_its_integers() {
    let directory = TestDirectory::new();
    let data = [1i64, -1, 2, -2, 3, -3].map(i64::to_le_bytes).concat();
    let matrix =
        iq_io::read_matrix(directory.write("p.npy", build_npy("<i8", false, "3, 2", &data)))
            .unwrap();
    assert_eq!((matrix.antennas(), matrix.row(2)), (3, &[C32::from(3.0), C32::from(-3.0)][..]));
}

#[test]
fn the_writer_requires_exactly_the_values_of_its_shape() {
    let writer = || NpyWriter::<_, f64>::new(Vec::new(), &[1, 2]).unwrap();
    assert!(writer().write(&[0.0; 3]).is_err());
    assert!(writer().finish().is_err());
    let mut whole = writer();
    whole.write(&[1.5, 2.5]).unwrap();
    let bytes = whole.finish().unwrap();
    assert_eq!(npyz::NpyFile::new(&bytes[..]).unwrap().into_vec::<f64>().unwrap(), [1.5, 2.5]);
}
