//! Compares the counts on Rayleigh frames of 1 to 4 antennas, with 16 nested pilots and 4 receivers.

use antenna_detect::{Detector, Method, Settings};
use mimo_core::{Frame, Modulation, Stream};
use pilot_sync::{Assignment, Layout, PilotBook, Timing};
use relay_sim::{DirectLink, DirectParams};

const SNR_DB: f64 = 0.0;
const FRAMES: u64 = 250;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let layout = Layout::new(PilotBook::hadamard(16)?, Assignment::First, Some(4))?;
    let (qpsk, mut frame) = ("QPSK".parse::<Modulation>()?.constellation(), Frame::default());
    for method in Method::ALL {
        let settings = Settings {
            method,
            noise_var: Some(mimo_core::from_db(-SNR_DB)),
            ..Settings::default()
        };
        let detector = Detector::new(layout.clone(), &Timing::Synchronous, settings)?;
        let mut correct = 0;
        for tx_antennas in 1..=4 {
            let pilots = Some("hadamard:16".to_owned());
            let params = DirectParams {
                tx_antennas,
                pilots,
                assignment: Assignment::First,
                ..DirectParams::default()
            };
            let link = DirectLink::new(&params, SNR_DB)?;
            for index in 0..FRAMES {
                link.simulate(&qpsk, 0, &mut Stream::new(tx_antennas as u64, index), &mut frame)?;
                correct += u32::from(detector.count(frame.view())?.antennas == tx_antennas);
            }
        }
        println!("{method:22}{:5.1}% correct", 100.0 * f64::from(correct) / (4 * FRAMES) as f64);
    }
    Ok(())
}
