//! A SigMF copy of a recording of any format.

use std::io::Write;
use std::ops::Range;

use mimo_core::Frame;

use super::edit::EditableMetadata;
use super::metadata::malformed;
use super::write::build_capture;
use crate::json::RawObject;
use crate::store::Store;
use crate::{Datatype, Description, ErrorKind, Recording, SigmfWriter};

/// The datatypes that a copy keeps, since inspectrum opens them. Any other becomes `cf32_le`.
const VIEWABLE_DATATYPES: [&str; 9] =
    ["cf32_le", "ci32_le", "ci16_le", "ci8", "cu8", "rf32_le", "ri16_le", "ri8", "ru8"];

/// Samples, over all antennas, that are copied or compared at a time.
const BLOCK_SAMPLES: usize = 1 << 18;

/// The only store of `recording`, if its samples are in SigMF's order.
pub(super) fn get_interleaved_store(recording: &Recording) -> Option<&Store> {
    let [store] = &recording.stores[..] else { return None };
    store.is_in_time_order().then_some(store)
}

/// The store whose sample bytes a copy takes unchanged, if there is one.
pub(super) fn get_verbatim_store(recording: &Recording) -> Option<&Store> {
    get_interleaved_store(recording)
        .filter(|store| VIEWABLE_DATATYPES.contains(&store.datatype.to_string().as_str()))
}

/// Writes the samples, and no header or trailer.
pub(super) fn write_samples(recording: &Recording, mut sink: impl Write) -> Result<(), ErrorKind> {
    if let Some(store) = get_verbatim_store(recording) {
        let mut block = vec![0; BLOCK_SAMPLES * store.datatype.bytes()];
        for offset in (0..store.total_bytes()).step_by(block.len()) {
            block.truncate((store.total_bytes() - offset).min(block.len() as u64) as usize);
            store.read_bytes(offset, &mut block)?;
            sink.write_all(&block)?;
        }
        return Ok(());
    }
    let (mut writer, mut block) = (SigmfWriter::new(sink, recording.antennas()), Frame::default());
    for (frame, window) in split_into_blocks(recording) {
        recording.read_unvalidated(frame, window, &mut block)?;
        writer.write(block.view())?;
    }
    Ok(())
}

/// The metadata of a data file that holds the bytes of `verbatim_store`, or else `cf32_le`.
pub(super) fn build_metadata(
    recording: &Recording,
    verbatim_store: Option<&Store>,
) -> Result<EditableMetadata, ErrorKind> {
    let datatype = verbatim_store.map_or(Datatype::CF32, |store| store.datatype);
    let Some(text) = &recording.metadata else {
        return Ok(describe_recording(recording, datatype));
    };
    let mut metadata = EditableMetadata::parse(text).map_err(malformed)?;
    let global = &mut metadata.global;
    global.insert("core:datatype", datatype.to_string());
    if global.contains_key("core:num_channels") {
        global.insert("core:num_channels", recording.antennas());
    }
    for key in ["core:dataset", "core:trailing_bytes", "core:collection"] {
        global.remove(key);
    }
    if verbatim_store.is_none_or(|store| store.total_bytes() != store.blob.len()) {
        global.remove("core:sha512");
    }
    metadata.captures.iter_mut().for_each(|capture| capture.remove("core:header_bytes"));
    Ok(metadata)
}

/// Whether two recordings have the same shape, and agree in every sample as it is read.
pub(super) fn have_same_samples(left: &Recording, right: &Recording) -> Result<bool, ErrorKind> {
    let get_shape = |of: &Recording| (of.frames(), of.antennas(), of.samples());
    if get_shape(left) != get_shape(right) {
        return Ok(false);
    }
    let (mut left_block, mut right_block) = (Frame::default(), Frame::default());
    for (frame, window) in split_into_blocks(left) {
        left.read_unvalidated(frame, window.clone(), &mut left_block)?;
        right.read_unvalidated(frame, window, &mut right_block)?;
        // Bytes are compared, since a NaN does not equal itself.
        let [left_bytes, right_bytes] = [&left_block, &right_block]
            .map(|block| bytemuck::cast_slice::<_, u8>(block.as_slice()));
        if left_bytes != right_bytes {
            return Ok(false);
        }
    }
    Ok(true)
}

/// New metadata for a recording that has none, or that joins several.
fn describe_recording(recording: &Recording, datatype: Datatype) -> EditableMetadata {
    let description = Description {
        frame_samples: (recording.frames() > 1).then(|| recording.samples()),
        ..Description::default()
    };
    let mut metadata = EditableMetadata::default();
    metadata.global =
        RawObject::from_iter(description.build_global(datatype, recording.antennas()));
    let offset = recording.first_index.unwrap_or(0);
    if offset > 0 {
        metadata.global.insert("core:offset", offset);
    }
    let mut missing_samples = 0i64;
    for segment in &recording.segments {
        let start = segment.start.saturating_add(offset);
        let mut capture = RawObject::from_iter(build_capture(start, segment.centre_frequency));
        missing_samples = missing_samples.saturating_add(segment.gap_samples);
        if segment.gap_samples != 0 || missing_samples != 0 {
            capture.insert("core:global_index", start.saturating_add_signed(missing_samples));
        }
        metadata.captures.push(capture);
    }
    metadata
}

/// Each frame index with each of the windows that cover the frame.
fn split_into_blocks(recording: &Recording) -> impl Iterator<Item = (u64, Range<u64>)> {
    let (step, sample_count) = (BLOCK_SAMPLES / recording.antennas(), recording.samples());
    (0..recording.frames() as u64).flat_map(move |frame| {
        (0..sample_count).step_by(step).map(move |start| (frame, start..start + step as u64))
    })
}
