//! From a narrowband model's result to a hypothesis.

use mimo_core::C32;
use modclass_narrowband::{Modulation, Signal, Trace, TraceKind};

use crate::extent::Extent;
use crate::hypothesis::{
    Candidate, GoodnessOfFit, Hypothesis, ModulationPosterior, Score, SignalParameters,
    StreamEstimate, Waveform,
};
use crate::plot::{Plot, PlotData};

/// `start` is the index of the first sample that was searched.
pub(super) fn build_hypothesis(signal: Signal, start: u64) -> Hypothesis {
    let waveform = match signal.modulation {
        Modulation::Fsk2 | Modulation::Fsk4 | Modulation::Msk => Waveform::Fsk,
        Modulation::Ook => Waveform::Ook,
        Modulation::Am | Modulation::Fm | Modulation::Pm => Waveform::Analog,
        Modulation::Css => Waveform::Chirp,
        Modulation::Cw => Waveform::Tone,
    };
    let to_candidate = |&(modulation, probability): &(Modulation, f64)| Candidate {
        name: modulation.name().to_owned(),
        probability,
        // The model has tested its own levels.
        min_distance_sqr: f64::MAX,
    };
    let stream = (!signal.symbols.is_empty()).then(|| StreamEstimate {
        modulation: Some(signal.modulation.name().to_owned()),
        snr_db: signal.snr_db,
        symbols: signal.symbols.iter().copied().map(C32::from).collect(),
    });
    let spans = signal.bursts.iter().map(|b| start + b.start as u64..start + b.end as u64);
    Hypothesis {
        parameters: SignalParameters {
            symbol_rate: signal.symbol_rate,
            carrier_offset: Some(signal.band.centre),
            bandwidth: Some(signal.band.width),
            frequency_deviation: signal.frequency_deviation,
            ..SignalParameters::default()
        },
        extent: Some(Extent::from_spans(&spans.collect::<Vec<_>>())),
        modulation: ModulationPosterior {
            candidates: signal.probabilities.iter().map(to_candidate).collect(),
            is_mixed: false,
        },
        streams: Vec::from_iter(stream),
        snr_db: Some(signal.snr_db),
        power: Some(signal.power),
        plots: vec![build_plot(signal.trace)],
        ..Hypothesis::new(Some(waveform), Score::CONFIRMED, GoodnessOfFit::Accepted)
    }
}

fn build_plot(trace: Trace) -> Plot {
    let (title, label) = match trace.kind {
        TraceKind::Envelope => ("Envelope, relative to its peak", "envelope"),
        TraceKind::Frequency => ("Instantaneous frequency, cycles per sample", "frequency"),
        TraceKind::Phase => ("Phase, radians", "phase"),
    };
    Plot {
        title,
        x_label: "Samples of an excerpt",
        x_range: (0.0, trace.span.len() as f64),
        data: PlotData::Curves(vec![(label.to_owned(), trace.values)]),
    }
}
