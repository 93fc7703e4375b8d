use mimo_core::{C32, Frame, Modulation, Stream};
use ofdm_sync::{Allocation, Layer, Numerology, Payload, References, Signalled, Transmission};
use pilot_sync::PilotBook;
use relay_sim::{DirectLink, DirectParams, Impairments};

use super::OfdmModel;
use crate::hypothesis::{GoodnessOfFit, Hypothesis};
use crate::{Answer, Identifier, Options, Reason, Verdict, Waveform};

const CANDIDATES: [Modulation; 4] =
    [Modulation::Qpsk, Modulation::Qam16, Modulation::Qam64, Modulation::Qam256];

fn create_allocation(modulation: Modulation, variance: f32, stream: &mut Stream) -> Allocation {
    let (mut symbols, mut noise) = (vec![C32::ZERO; 200], vec![C32::ZERO; 200]);
    stream.fill_symbols(modulation.constellation().points(), &mut symbols);
    stream.fill_gaussian(variance, &mut noise);
    symbols.iter_mut().zip(noise).for_each(|(z, noise)| *z += noise);
    Allocation { layer_index: 0, layer: Layer { symbols, noise_variances: vec![variance; 200] } }
}

fn create_cell(modulations: &[Modulation], variance: f32) -> Transmission {
    let stream = &mut Stream::new(1, 0);
    let allocations = modulations.iter().map(|&m| create_allocation(m, variance, stream)).collect();
    Transmission {
        cell_id: Some(1),
        numerology: Numerology { fft_size: 128.0, cyclic_prefix: 9.0, active_subcarriers: 72 },
        payload: Payload::Equalised { candidates: CANDIDATES.to_vec(), allocations },
        ..Transmission::default()
    }
}

fn build_hypothesis(transmission: &Transmission) -> Hypothesis {
    let model = OfdmModel::new(&CANDIDATES.map(Modulation::constellation));
    model.build_hypothesis(transmission).unwrap()
}

#[test]
fn a_cell_is_named_by_its_largest_fraction() {
    use Modulation::{Qam16, Qam64, Qpsk};
    let hypothesis = build_hypothesis(&create_cell(&[Qpsk, Qam64, Qam64, Qam16], 0.003));
    assert_eq!(hypothesis.goodness_of_fit, GoodnessOfFit::Accepted);
    assert_eq!(hypothesis.modulation.best().unwrap().name, "64QAM");
    assert_eq!(hypothesis.streams[0].symbols.len(), 400);
    let expected =
        [("QPSK", 0.25), ("16QAM", 0.25), ("64QAM", 0.5)].map(|(m, f)| (m.to_owned(), f));
    assert_eq!(hypothesis.ofdm.unwrap().modulation_fractions, expected);
}

#[test]
fn a_cell_whose_points_overlap_is_not_named_by_its_few_sparse_allocations() {
    let modulations = [Modulation::Qpsk, Modulation::Qam256, Modulation::Qam256];
    let hypothesis = build_hypothesis(&create_cell(&modulations, 0.03));
    assert_eq!(hypothesis.goodness_of_fit, GoodnessOfFit::Rejected(Reason::UnresolvedSubcarriers));
}

#[test]
fn a_signalled_modulation_stands_unless_the_symbols_contradict_it() {
    let is_accepted = |sent, signalled, variance| {
        let signalled = Signalled { modulation: Some(signalled), ..Signalled::default() };
        let packet = Transmission { signalled, ..create_cell(&[sent], variance) };
        build_hypothesis(&packet).goodness_of_fit == GoodnessOfFit::Accepted
    };
    assert!(is_accepted(Modulation::Qam16, Modulation::Qam16, 0.003));
    assert!(is_accepted(Modulation::Qam256, Modulation::Qam256, 0.3));
    assert!(!is_accepted(Modulation::Qam16, Modulation::Qpsk, 0.003));
}

#[test]
fn references_are_counted_and_a_crc_overrules_them() {
    let stream = &mut Stream::new(2, 0);
    let sequences = PilotBook::hadamard(8).unwrap().first(4).unwrap().view().to_frame();
    let (mut gains, mut noise) = (Frame::zeros(40, 2), Frame::zeros(40, 8));
    stream.fill_gaussian(1.0, gains.as_mut_slice());
    stream.fill_gaussian(0.1, noise.as_mut_slice());
    let observations = Frame::from_fn(40, 8, |row, n| {
        (0..2).map(|port| gains.row(row)[port] * sequences.row(port)[n]).sum::<C32>()
            + noise.row(row)[n]
    });
    let references =
        References { observations, sequences, noise_variance: None, allowed_counts: vec![1, 2, 4] };
    let mut cell = Transmission { references: Some(references), ..create_cell(&[], 0.0) };
    let hypothesis = build_hypothesis(&cell);
    assert_eq!(hypothesis.goodness_of_fit, GoodnessOfFit::NoPayload);
    let count = hypothesis.count.unwrap();
    assert!(count.count == 2 && count.probabilities[2] > 0.99 && count.probabilities[3] == 0.0);
    cell.signalled.antenna_count = Some(4);
    assert_eq!(build_hypothesis(&cell).count.unwrap().count, 4);
}

/// The only answer for `symbol_count` symbols per stream of simulated OFDM.
fn identify_simulated(params: DirectParams, modulation: Modulation, symbol_count: usize) -> Answer {
    let delay_profile = Some("0:0;1.4:-5".into());
    let impairments = Impairments { delay_profile, ..params.impairments.clone() };
    let params = DirectParams { sps: 1.6, carrier_offset: 0.03, impairments, ..params };
    let (link, mut frame) = (DirectLink::new(&params, 30.0).unwrap(), Frame::default());
    link.simulate(&modulation.constellation(), symbol_count, &mut Stream::new(3, 0), &mut frame)
        .unwrap();
    let mut answers = Identifier::new(Options::default()).unwrap().identify(frame.view()).unwrap();
    assert_eq!(
        answers.len(),
        1,
        "{:?}",
        answers.iter().map(|a| (a.waveform, a.bandwidth)).collect::<Vec<_>>()
    );
    assert_eq!(answers[0].waveform, Some(Waveform::Ofdm));
    answers.remove(0)
}

#[test]
fn two_streams_are_counted_and_their_iq_image_is_not() {
    let params = DirectParams {
        tx_antennas: 2,
        ofdm_fft_size: Some(64),
        ofdm_pilot_spacing: Some(11),
        impairments: Impairments { rx_iq_phase_deg: Some(4.0), ..Impairments::default() },
        ..DirectParams::default()
    };
    let answer = identify_simulated(params, Modulation::Qam16, 100 * 40);
    assert_eq!((answer.modulation.as_deref(), answer.tx_antennas), (Some("16QAM"), Some(2)));
    assert_eq!((answer.streams.len(), answer.plots.len(), answer.standard), (2, 2, None));
}

#[test]
fn a_burst_of_ten_symbols_is_named_from_adjacent_subcarriers() {
    let params = DirectParams {
        tx_antennas: 1,
        rx_antennas: 1,
        ofdm_fft_size: Some(1024),
        ofdm_prefix_fraction: Some(0.125),
        ..DirectParams::default()
    };
    let answer = identify_simulated(params, Modulation::Qam16, 10 * 704);
    assert_eq!(answer.modulation.as_deref(), Some("16QAM"));
}

#[test]
fn subcarriers_with_no_constellation_get_no_name() {
    let params = DirectParams {
        tx_antennas: 8,
        rx_antennas: 1,
        ofdm_fft_size: Some(64),
        ..DirectParams::default()
    };
    let answer = identify_simulated(params, Modulation::Qam64, 100 * 44);
    assert_eq!((answer.verdict, answer.modulation), (Verdict::Unknown, None));
}

/// 150 symbols of QPSK on the 48 subcarriers from −24, of 64 with a prefix of 8, that turn by
/// `rotation` radians per symbol. `gains` has each stream's gain to each antenna.
fn identify_without_null(rotation: f32, gains: &[[f32; 2]]) -> Answer {
    let (stream, mut frame) = (&mut Stream::new(4, 0), Frame::zeros(2, 150 * 72));
    stream.fill_gaussian(0.002, frame.as_mut_slice());
    for (symbol, gains) in
        (0..150).flat_map(|symbol| gains.iter().map(move |gains| (symbol, gains)))
    {
        let mut body = [C32::ZERO; 64];
        stream.fill_symbols(Modulation::Qpsk.constellation().points(), &mut body[..48]);
        body.rotate_left(24);
        mimo_dsp::fft::inverse(&mut body, 64);
        for (row, &gain) in frame.rows_mut().zip(gains) {
            let pairs = row[72 * symbol..].iter_mut().zip(body[56..].iter().chain(&body));
            pairs.for_each(|(z, x)| *z += x * C32::from_polar(gain, rotation * symbol as f32));
        }
    }
    Identifier::new(Options::default()).unwrap().identify(frame.view()).unwrap().remove(0)
}

#[test]
fn quarter_pi_qpsk_without_a_null_subcarrier_is_not_named_qpsk() {
    let answer = identify_without_null(0.0, &[[1.0, 0.5]]);
    assert_eq!((answer.modulation.as_deref(), answer.tx_antennas), (Some("QPSK"), Some(1)));
    let answer = identify_without_null(std::f32::consts::FRAC_PI_4, &[[1.0, 0.5]]);
    assert_eq!(answer.reason_code, Some(Reason::RotatedConstellation { order: 4 }));
}

#[test]
fn a_stream_as_weak_as_distortion_makes_the_count_a_lower_bound() {
    for (gain, expected) in [(0.0, false), (0.05, true)] {
        let answer = identify_without_null(0.0, &[[1.0, 0.5], [-0.5 * gain, gain]]);
        assert_eq!(
            (answer.tx_antennas, answer.tx_at_least),
            (Some(1), Some(expected)),
            "gain {gain}"
        );
    }
}
