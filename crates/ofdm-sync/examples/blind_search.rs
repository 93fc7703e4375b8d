//! Estimates the numerology of simulated OFDM at falling SNR, with no knowledge of it.

use mimo_core::{Frame, Modulation, Stream};
use ofdm_sync::blind;
use relay_sim::{DirectLink, DirectParams, Error};

fn main() -> Result<(), Error> {
    let params = DirectParams {
        tx_antennas: 2,
        rx_antennas: 2,
        sps: 1.7,
        carrier_offset: 0.05,
        ofdm_fft_size: Some(128),
        ..Default::default()
    };
    println!("sent: FFT size 217.60, prefix 54.40, 88 subcarriers, carrier 0.05000");
    let (constellation, mut frame) = (Modulation::Qam16.constellation(), Frame::default());
    for snr_db in [30.0, 20.0, 10.0, 0.0] {
        let link = DirectLink::new(&params, snr_db)?;
        link.simulate(&constellation, 100 * 88, &mut Stream::new(1, 0), &mut frame)?;
        for signal in blind::search(frame.view()) {
            let numerology = signal.numerology;
            println!(
                "{snr_db:2} dB: FFT size {:.2}, prefix {:.2}, {} subcarriers, carrier {:.5}",
                numerology.fft_size,
                numerology.cyclic_prefix,
                numerology.active_subcarriers,
                signal.carrier
            );
        }
    }
    Ok(())
}
