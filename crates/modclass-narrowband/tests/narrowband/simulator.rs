//! The generators that the other tests rely on, against their definitions.

use mimo_core::{Frame, Stream};
use mimo_dsp::vector::mean_power;
use relay_sim::{NarrowbandLink, NarrowbandParams, WaveformKind};

use crate::{assert_relative_error, build_params, transmit};

#[test]
fn each_waveform_has_unit_power_and_the_stated_snr() {
    for (index, kind) in (0..).zip(WaveformKind::ALL) {
        let (params, mut frame) = (build_params(kind, 4.0), Frame::default());
        NarrowbandLink::new(&params, 3.0)
            .unwrap()
            .simulate(4000, &mut Stream::new(30, index), &mut frame)
            .unwrap();
        let expected = 1.0 + (mimo_core::from_db(3.0) * params.nominal_bandwidth()).recip();
        // Four standard deviations of a mean over 4,000 independent symbols.
        assert_relative_error(Some(mean_power(frame.row(0))), expected, 4.0 / 4000f64.sqrt());
    }
}

#[test]
fn msk_advances_a_quarter_cycle_per_symbol() {
    let params = NarrowbandParams { carrier_offset: 0.0, ..build_params(WaveformKind::Msk, 10.0) };
    let samples = transmit(&params, 100, &mut Stream::new(31, 0));
    let steps = samples.array_windows().map(|[a, b]| (b * a.conj()).arg().abs());
    // One step in each symbol may straddle its boundary.
    assert!(
        steps.filter(|step| (step - std::f32::consts::FRAC_PI_2 / 10.0).abs() < 1e-5).count()
            >= 899
    );
}

#[test]
fn a_bandwidth_above_the_sample_rate_is_an_error() {
    let params =
        NarrowbandParams { modulation_index: 10.0, ..build_params(WaveformKind::Fsk2, 8.0) };
    assert!(NarrowbandLink::new(&params, 10.0).unwrap_err().to_string().contains("`sps`"));
}
