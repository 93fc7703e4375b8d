//! The choice among families, on the theoretical statistics of each.

use super::select_family;
use super::statistics::*;
use crate::signal::Waveform;

fn select_waveform(statistics: Statistics<'_>) -> Option<Waveform> {
    select_family(statistics).map(|family| family.waveform)
}

#[test]
fn select_family_on_ideal_symbol_statistics_returns_their_family() {
    let build_line = |order, is_rotating| {
        let fixed_log_odds = if is_rotating { -10.0 } else { 10.0 };
        Some(PowerLine { order, is_rotating, fixed_log_odds, power_fraction: 1.0 })
    };
    let on_axis = Some(MidpointPowers { in_phase: 0.5, quadrature: 0.0 });
    let off_axis = Some(MidpointPowers { in_phase: 0.0, quadrature: 0.5 });
    for (line, midpoints, midpoint_kurtosis, level_ratio, expected) in [
        (build_line(4, false), None, 0.5, None, Waveform::Linear),
        (build_line(4, true), None, 0.5, None, Waveform::Linear),
        // Hard-limited QPSK, and 4FSK with an index of 1/4.
        (build_line(4, false), None, 1.0, None, Waveform::Linear),
        (build_line(4, true), None, 1.0, None, Waveform::ConstantEnvelope),
        // BPSK, with phase transitions at a constant amplitude.
        (build_line(2, false), on_axis, 1.0, Some(1.0), Waveform::Linear),
        // π/2-BPSK, OQPSK and MSK.
        (build_line(2, true), off_axis, 1.0, Some(1.0), Waveform::OffsetQuadrature),
        (build_line(2, false), off_axis, 0.7, Some(1.0), Waveform::OffsetQuadrature),
        (build_line(2, false), off_axis, 1.0, Some(1.0), Waveform::ConstantEnvelope),
        (None, None, 1.0, None, Waveform::ConstantEnvelope),
        (build_line(2, false), on_axis, 0.5, Some(100.0), Waveform::Amplitude),
    ] {
        let statistics = SymbolStatistics {
            symbol_count: 1000,
            kurtosis: 1.0,
            autocorrelation: 0.0,
            line,
            equalised_line: None,
            midpoints,
            sideband_balance: 1.0,
            has_tone_pair: false,
            channel_kurtoses: OnDemand(&|| [1.0, midpoint_kurtosis]),
            level_ratio: OnDemand(&|| level_ratio),
        };
        let selected = select_waveform(Statistics::Symbols(&statistics));
        assert_eq!(selected, Some(expected), "{statistics:?}");
    }
}

#[test]
fn select_family_on_a_carrier_requires_in_phase_sidebands() {
    let tone = CarrierOrigin::Tone { dominance_ratio: f64::INFINITY };
    for (origin, in_phase_fraction, expected) in [
        (tone, 1.0, Some(Waveform::Amplitude)),
        // Phase modulation with a residual carrier, and a spur.
        (tone, -1.0, None),
        (tone, 0.0, None),
        (CarrierOrigin::DcOffset { power_ratio: 1.0 }, 1.0, Some(Waveform::Amplitude)),
        (CarrierOrigin::DcOffset { power_ratio: 100.0 }, 1.0, None),
    ] {
        let sidebands = Sidebands { in_phase_fraction, carrier_ratio: 1.0, sample_count: 4096 };
        let statistics = CarrierStatistics {
            origin,
            offset_fraction: 0.0,
            sidebands: OnDemand(&|| Some(sidebands)),
        };
        assert_eq!(select_waveform(Statistics::Carrier(&statistics)), expected, "{origin:?}");
    }
}

#[test]
fn select_family_on_a_track_follows_the_vote_unless_it_is_narrow_or_unresolved() {
    use TrackSymbols::{Absent, Resolved, Unresolved};
    for (vote, symbols, width_bins, is_tone_group, expected) in [
        (Some(Waveform::Multicarrier), Absent, 100.0, false, Waveform::Multicarrier),
        (Some(Waveform::Amplitude), Absent, 4.0, false, Waveform::Tone),
        (Some(Waveform::Linear), Resolved, 4.0, false, Waveform::Linear),
        (Some(Waveform::Linear), Unresolved, 100.0, false, Waveform::UnresolvedSymbols),
        (Some(Waveform::OffsetQuadrature), Absent, 100.0, true, Waveform::ConstantEnvelope),
        (None, Absent, 100.0, false, Waveform::NoSymbolRate),
    ] {
        let (width, time_bandwidth) = (width_bins / 1024.0, 100.0 * width_bins);
        let statistics =
            TrackStatistics { vote, symbols, width_bins, width, time_bandwidth, is_tone_group };
        assert_eq!(select_waveform(Statistics::Track(&statistics)), Some(expected));
    }
}
