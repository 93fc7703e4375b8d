//! Files that hold samples and nothing else.

use crate::blob::Blob;
use crate::store::Store;
use crate::{Datatype, ErrorKind, Recording};

pub(crate) fn open(
    blob: Blob,
    datatype: Datatype,
    channels: Option<u64>,
) -> Result<Recording, ErrorKind> {
    let store = Store::interleaved(blob, datatype, channels.unwrap_or(1))?;
    let warnings = Vec::from_iter(store.check_partial_sample(store.blob.len()));
    Ok(Recording { warnings, ..Recording::from_store(store) })
}
