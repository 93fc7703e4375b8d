//! NumPy's zip archives of arrays.

use std::io::{self, BufReader, Read};

use zip::{CompressionMethod, ZipArchive};

use crate::blob::Blob;
use crate::variables::{Variable, select_variable};
use crate::{ErrorKind, OpenOptions, Recording, limits, npy};

pub(crate) fn open(blob: &Blob, options: &OpenOptions) -> Result<Recording, ErrorKind> {
    let malformed = |cause| ErrorKind::malformed("NPZ", cause);
    let mut archive = ZipArchive::new(BufReader::new(blob.rewind_file()?)).map_err(malformed)?;
    let member_count = archive.len() as u64;
    ErrorKind::check_limit(member_count, limits::MAX_ARCHIVE_MEMBERS, "files in an archive")?;
    let mut variables = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(malformed)?;
        let name = member.enclosed_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut head = Vec::new();
        member.take(npy::MAX_HEADER_BYTES).read_to_end(&mut head)?;
        // Text and pickles are not samples.
        if let (Some(name), Ok((header, _))) =
            (name.strip_suffix(".npy"), npy::Header::parse(&head))
        {
            variables.push(Variable { name: name.into(), shape: header.shape, contents: index });
        }
    }
    let index = select_variable(variables, options.variable.as_deref())?.contents;
    let mut member = archive.by_index(index).map_err(malformed)?;
    ErrorKind::check_limit(member.size(), limits::MAX_SPOOLED_BYTES, "unpacked bytes")?;
    let array = match (member.compression(), member.data_start()) {
        (CompressionMethod::Stored, Some(start)) => {
            // Reading to the end tests the checksum.
            io::copy(&mut BufReader::with_capacity(1 << 16, &mut member), &mut io::sink())?;
            blob.slice(start, member.size())
        }
        _ => Blob::spool(member)?,
    };
    npy::open(array, options)
}
