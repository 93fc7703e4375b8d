use iq_io::{Description, NpyWriter, Recording, SigmfWriter};
use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, Frame, Stream};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::sigmf::{BYTES, build_archives, build_metadata};
use crate::{TestDirectory, encode_floats};

pub fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// The specification's meaning of `value` / 128, in `scalar` and little-endian.
fn encode_scalar(scalar: &str, value: i8) -> Vec<u8> {
    let bits: usize = scalar[1..].parse().unwrap();
    match &scalar[..1] {
        "f" if bits == 32 => encode_floats([f32::from(value) / 128.0]),
        "f" => (f64::from(value) / 128.0).to_le_bytes().to_vec(),
        kind => {
            let zero = if kind == "u" { 1 << (bits - 1) } else { 0 };
            (zero + (i64::from(value) << (bits - 8))).to_le_bytes()[..bits / 8].to_vec()
        }
    }
}

/// Each of the 28 datatypes, with the bytes of `values`.
fn encode_all_datatypes(values: &[i8]) -> Vec<(String, Vec<u8>)> {
    let mut all = Vec::new();
    for scalar in ["i8", "u8", "i16", "u16", "i32", "u32", "f32", "f64"] {
        let orders: &[_] = if scalar.ends_with('8') { &[""] } else { &["_le", "_be"] };
        for &order in orders {
            let mut parts: Vec<_> =
                values.iter().map(|&value| encode_scalar(scalar, value)).collect();
            parts.iter_mut().filter(|_| order == "_be").for_each(|part| part.reverse());
            all.extend(["r", "c"].map(|kind| (format!("{kind}{scalar}{order}"), parts.concat())));
        }
    }
    all
}

/// A valid file of each format.
fn build_valid_files() -> Vec<(String, Vec<u8>)> {
    let mut text = build_metadata(
        json!({ "core:num_channels": 2, "core:offset": 10, "core:trailing_bytes": 0 }),
    );
    text["captures"] =
        json!([{ "core:sample_start": 10 }, { "core:sample_start": 11, "core:header_bytes": 0 }]);
    let text = text.to_string().into_bytes();
    let archives = build_archives(&[("a.sigmf-meta", &text), ("a.sigmf-data", &BYTES)]);
    let others = [
        ("npy", crate::npy::build_npy("<c8", true, "2, 2, 3", &[0; 96])),
        ("wav", crate::wav::build_wav(2, 24, hound::SampleFormat::Int)),
        ("sigmf-meta", text),
    ];
    archives
        .into_iter()
        .chain(others)
        .map(|(extension, bytes)| (format!("a.{extension}"), bytes))
        .collect()
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn all_28_datatypes_read_exactly_on_every_vector_path(
        pairs in prop::collection::vec(any::<[i8; 2]>(), 1..150),
    ) {
        let (directory, values) = (TestDirectory::new(), pairs.as_flattened());
        let unit = |value: i8| f32::from(value) / 128.0;
        let real: Vec<_> = values.iter().map(|&re| C32::from(unit(re))).collect();
        let complex: Vec<_> = pairs.iter().map(|&[re, im]| C32::new(unit(re), unit(im))).collect();
        let datatypes = encode_all_datatypes(values);
        prop_assert_eq!(datatypes.len(), 28);
        for (name, bytes) in datatypes {
            let path = directory.write_sigmf("a", build_metadata(json!({ "core:datatype": name })), bytes);
            let recording = Recording::open(path).unwrap();
            for level in SimdLevel::ALL {
                let read = with_simd_level(level, || recording.read_frame(0).unwrap().into_vec());
                prop_assert_eq!(&read, if name.starts_with('r') { &real } else { &complex });
            }
        }
    }

    #[test]
    fn any_window_of_a_written_file_equals_the_input(
        (frames, antennas, samples) in (1..4usize, 1..6usize, 1..10_000usize),
        ends in any::<[Index; 2]>(),
    ) {
        let (mut data, mut text) = (Vec::new(), Vec::new());
        let shape = [frames, antennas, samples].map(|axis| axis as u64);
        let mut npy = NpyWriter::new(Vec::new(), &shape).unwrap();
        let mut sigmf = SigmfWriter::new(&mut data, antennas);
        let mut frame = Frame::zeros(antennas, samples);
        for index in 0..frames {
            Stream::new(1, index as u64).fill_gaussian(1.0, frame.as_mut_slice());
            npy.write(frame.as_slice()).unwrap();
            sigmf.write(frame.view()).unwrap();
        }
        let description = Description { frame_samples: Some(shape[2]), ..Description::default() };
        sigmf.finish(&mut text, &description, []).unwrap();

        let directory = TestDirectory::new();
        directory.write("a.sigmf-data", data);
        let [start, end] = ends.map(|end| end.index(samples + 1));
        for (name, bytes) in [("a.npy", npy.finish().unwrap()), ("a.sigmf-meta", text)] {
            let read = directory.open(name, bytes).unwrap().read(frames - 1, start as u64..end as u64);
            prop_assert_eq!(read.unwrap(), frame.view().window(start..end).to_frame());
        }
    }
}

#[test]
fn corrupt_files_give_samples_or_an_error_that_names_them() {
    let (directory, files) = (TestDirectory::new(), build_valid_files());
    directory.write("a.sigmf-data", BYTES);
    let byte = prop_oneof![any::<u8>(), b'0'..=b'9', Just(0), Just(0xff)];
    let damage =
        (0..files.len(), prop::collection::vec(any::<Index>(), 1..4), byte, any::<Index>());
    let check = |(file, indices, byte, cut): (usize, Vec<Index>, u8, Index)| {
        let (name, mut bytes) = files[file].clone();
        indices.iter().for_each(|index| *index.get_mut(&mut bytes) = byte);
        bytes.truncate(cut.index(4 * bytes.len()));
        match directory.open(&name, bytes).and_then(|file| file.read_frame(file.frames() - 1)) {
            Ok(frame) => prop_assert!(frame.samples() > 0 && frame.view().check_finite().is_ok()),
            Err(error) => prop_assert!(error.to_string().contains(&name)),
        }
        Ok(())
    };
    proptest::test_runner::TestRunner::new(config(3000)).run(&damage, check).unwrap();
}
