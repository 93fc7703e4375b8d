//! The power, SNR and count that every answer has.

use mimo_core::to_db;
use mimo_identify::Verdict;

use super::*;

/// The power of 4,000 Gaussian symbols has a standard deviation of 0.07 dB; a band's edges cut off
/// a little more.
const POWER_TOLERANCE_DB: f64 = 0.4;

#[test]
fn each_answer_has_the_power_of_its_own_bursts() {
    let random = &mut Stream::new(12, 0);
    let strong = draw_symbols(Modulation::Qpsk, [1, 2, 4000], random);
    let mut weak = draw_symbols(Modulation::Qam16, [1, 2, 3000], random);
    weak.as_mut_slice().iter_mut().for_each(|symbol| *symbol *= 0.5);
    let answers = identify(Options::default(), &transmit_bursts(&[strong, weak], -0.1, random).0);
    assert_eq!(answers.len(), 2);
    for (answer, power) in answers.iter().zip([1.0, 0.25]) {
        let error_db = answer.power_db.unwrap() - to_db(power / SPS as f64);
        assert!(error_db.abs() < POWER_TOLERANCE_DB, "{error_db}");
    }
}

#[test]
fn an_unknown_signal_has_a_power_an_snr_and_a_count() {
    let random = &mut Stream::new(13, 0);
    for streams in [1, 2, 3] {
        let mut sent = Frame::zeros(streams, 4000);
        random.fill_gaussian(1.0, sent.as_mut_slice());
        let (capture, _) = transmit_bursts(&[mix_streams(&sent, 4)], 0.1, random);
        let answer = &identify(Options::default(), &capture)[0];
        assert_eq!((answer.verdict, answer.tx_antennas), (Verdict::Unknown, Some(streams)));
        let power = streams as f64 / SPS as f64;
        assert!((answer.power_db.unwrap() - to_db(power)).abs() < POWER_TOLERANCE_DB);
        let noise = f64::from(NOISE_VARIANCE) * answer.symbol_rate.or(answer.bandwidth).unwrap();
        assert!((answer.snr_db.unwrap() - to_db(power / noise)).abs() < 1.5, "{answer:?}");
    }
}
