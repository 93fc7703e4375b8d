use std::path::Path;
use std::str::FromStr;

use crate::datatype::Scalar;
use crate::error::FORMAT_NAMES;
use crate::{Datatype, ErrorKind};

/// A kind of file. It parses from an extension, such as `cu8`, or from a SigMF datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Samples and nothing else.
    Raw(Datatype),
    /// A NumPy array.
    Npy,
    /// A zip archive of NumPy arrays.
    Npz,
    /// A MATLAB file of version 5 to 7.
    Mat,
    /// Mono is a real signal; stereo is I and Q.
    Wav,
    /// An SDRangel recording.
    Sdriq,
    /// A SigMF archive: a tar file, compressed or not, or a zip file.
    Sigmf,
}

/// The extensions of raw files, which are little-endian with I before Q.
const RAW_EXTENSIONS: [(&[&str], Scalar); 8] = [
    (&["cf32", "fc32", "cfile", "complex"], Scalar::F32),
    (&["cf64", "fc64"], Scalar::F64),
    (&["ci32", "cs32", "sc32", "c32"], Scalar::I32),
    (&["cu32"], Scalar::U32),
    (&["cu16", "complex32u"], Scalar::U16),
    (&["ci16", "cs16", "sc16", "c16", "complex32s"], Scalar::I16),
    (&["ci8", "cs8", "sc8", "c8", "complex16s"], Scalar::I8),
    (&["cu8", "uc8", "complex16u"], Scalar::U8),
];

/// Files that hold samples in a form that is not read, each with the conversion that makes it readable.
const UNSUPPORTED_EXTENSIONS: [(&[&str], &str); 4] = [
    (&["h5", "hdf5", "pkl", "pt"], "load it in Python, and save the array of samples as .npy"),
    (&["csv", "txt"], "save the samples as a complex .npy array"),
    (&["flac", "mp3", "ogg"], "convert it to WAV"),
    (&["gz", "xz", "zip", "zst", "bz2", "7z"], "unpack it first"),
];

impl Format {
    /// The names, for messages.
    pub const NAMES: &str = FORMAT_NAMES;

    /// The format that a file's name gives.
    pub(crate) fn from_file_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let (stem, extension) = name.rsplit_once('.')?;
        let is_compressed = stem.ends_with(".sigmf") && matches!(extension, "gz" | "xz" | "zip");
        if is_compressed { Some(Self::Sigmf) } else { Self::from_extension(extension) }
    }

    /// The error for a file whose name gives no format.
    pub(crate) fn explain_unknown_name(path: &Path) -> ErrorKind {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let unsupported =
            UNSUPPORTED_EXTENSIONS.iter().find(|(names, _)| names.contains(&&*extension));
        unsupported.map_or(ErrorKind::UnknownFormat, |(_, advice)| {
            ErrorKind::Unsupported(format!(".{extension} files are not read; {advice}"))
        })
    }

    /// The format that a file's first bytes identify.
    pub(crate) fn from_signature(head: &[u8]) -> Option<Self> {
        match head {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            [b'M', b'A', b'T', b'L', b'A', b'B', b' ', ..] => Some(Self::Mat),
            [b'R', b'I', b'F', b'F', ..] | [b'R', b'F', b'6', b'4', ..] => {
                (head.get(8..12) == Some(b"WAVE")).then_some(Self::Wav)
            }
            _ => None,
        }
    }

    fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "mat" => Some(Self::Mat),
            "wav" => Some(Self::Wav),
            "sdriq" => Some(Self::Sdriq),
            "sigmf" => Some(Self::Sigmf),
            _ => RAW_EXTENSIONS
                .iter()
                .find(|(names, _)| names.contains(&extension))
                .map(|&(_, scalar)| Self::Raw(Datatype::complex(scalar))),
        }
    }
}

impl FromStr for Format {
    type Err = ErrorKind;

    fn from_str(name: &str) -> Result<Self, ErrorKind> {
        Self::from_extension(&name.to_ascii_lowercase())
            .map_or_else(|| name.parse().map(Self::Raw), Ok)
    }
}
