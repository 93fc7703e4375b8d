//! The probabilities for three 16QAM streams on four antennas, as the SNR rises.

use mimo_channel::{Correlation, Kronecker, Noise, propagate};
use mimo_core::{Frame, Modulation, Stream, from_db};
use modclass_likelihood::Classifier;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let candidates = [Modulation::Qpsk, Modulation::Psk8, Modulation::Qam16, Modulation::Qam64];
    let classifier = Classifier::new(&candidates.map(Modulation::constellation))?;
    let correlation = |antennas| Correlation::exponential(antennas, 0.3.into());
    let fading = Kronecker::new(&correlation(4)?, &correlation(3)?);
    println!("SNR  streams{}", candidates.map(|name| format!("{:>7}", name.name())).concat());
    for snr_db in [-10.0, -5.0, 0.0, 5.0, 10.0] {
        let mut random = Stream::new(1, 0);
        let channel = fading.draw(&mut random);
        let mut frame = Frame::zeros(3, 512);
        random.fill_symbols(Modulation::Qam16.constellation().points(), frame.as_mut_slice());
        propagate(&channel, &Noise::white(3.0 * from_db(-snr_db))?, &mut random, &mut frame)?;

        let analysis = classifier.classify(frame.view())?;
        let columns: String = analysis.probabilities.iter().map(|p| format!("{p:7.3}")).collect();
        println!("{snr_db:3}  {:7}{columns}  {:?}", analysis.count, analysis.verdict);
    }
    Ok(())
}
