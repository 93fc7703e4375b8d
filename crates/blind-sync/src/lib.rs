#![doc = include_str!("../README.md")]

mod analyser;
mod band;
mod candidate;
mod capture;
mod coherence;
mod detection;
mod error;
mod families;
mod format;
mod limits;
mod parallel;
mod preprocess;
mod pulse_shape;
mod quiet_instant;
mod recover;
mod search;
mod select;
mod settings;
mod signal;
mod sort;
mod source;
mod span;
mod spent;
mod transmitters;
mod window;

pub use analyser::{Analyser, Region, WindowAnalysis};
pub use band::Band;
pub use capture::{CaptureAnalysis, analyse, estimate_symbol_rate};
pub use detection::SpectrumSummary;
pub use error::{Error, ReadError};
pub use format::{FormatKind, SymbolFormat};
pub use limits::{MAX_ANTENNAS, MIN_SAMPLES};
pub use pulse_shape::Shape;
pub use settings::Settings;
pub use signal::{Signal, SymbolSegment, TransmitterId, Waveform};
pub use source::{Source, read_window};

pub use mimo_core;
pub use mimo_dsp;
pub use window::{Window, WindowSplitter, read_windows};
