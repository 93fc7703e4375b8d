#![doc = include_str!("../README.md")]

mod answer;
mod averaging;
mod capture;
mod clipping;
mod context;
mod correlation;
mod decided_segment;
mod decision;
mod detected_window;
mod detector;
mod error;
mod extent;
mod features;
mod frames;
mod grouping;
mod hypothesis;
mod identifier;
mod live;
mod measurement;
mod names;
mod ofdm_estimate;
mod options;
mod pilots;
mod plot;
mod pool;
mod priors;
mod reason;
mod receiver;
mod rows;
mod segment;
mod sequence;
mod signal_models;
mod trained;
mod warning;
mod windows;

pub use answer::{Answer, StreamAnswer};
pub use antenna_detect::Method;
pub use blind_sync::{Band, MAX_ANTENNAS, MIN_SAMPLES, ReadError, Source, SpectrumSummary};
pub use decision::Verdict;
pub use error::Error;
pub use extent::Burst;
pub use features::{
    ExtensionError, Extractor, FeatureConfig, FeatureExtractor, FeatureSet, PilotFeatureConfig,
    SimulationRecord, Target, recover_symbols,
};
pub use hypothesis::Waveform;
pub use identifier::{Capture, Identifier};
pub use live::LiveIdentifier;
pub use mimo_core::{C32, Constellation, Frame, FrameView, Modulation, SpaceTimeCode};
pub use modclass_likelihood::Impairments;
pub use names::{find_modulation_index, list_modulation_names};
pub use ofdm_estimate::{OfdmParameters, Standard};
pub use options::Options;
pub use pilot_sync::{Assignment, PilotBook};
pub use pilots::PilotOptions;
pub use plot::{Plot, PlotData};
pub use reason::Reason;
pub use trained::{Model, Receiver};
pub use {modclass_likelihood, modclass_ml};
