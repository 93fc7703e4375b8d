//! Simulated signals of no standard.

use mimo_core::{C32, Frame, Modulation, Stream};
use relay_sim::{DirectLink, DirectParams, Impairments};

/// Two streams of OFDM with a 64-point FFT on two antennas, through multipath.
pub fn create_ofdm_params() -> DirectParams {
    DirectParams {
        tx_antennas: 2,
        rx_antennas: 2,
        sps: 1.7,
        carrier_offset: 0.013,
        ofdm_fft_size: Some(64),
        impairments: Impairments {
            delay_profile: Some("0:0;1.3:-6;2.1:-10".into()),
            ..Default::default()
        },
        ..Default::default()
    }
}

pub fn simulate(
    params: &DirectParams,
    modulation: Modulation,
    symbol_count: usize,
    snr_db: f64,
    stream: &mut Stream,
) -> Frame {
    let mut frame = Frame::default();
    let link = DirectLink::new(params, snr_db).unwrap();
    link.simulate(&modulation.constellation(), symbol_count, stream, &mut frame).unwrap();
    frame
}

pub fn create_noise(
    antenna_count: usize,
    length: usize,
    variance: f32,
    stream: &mut Stream,
) -> Frame {
    let mut frame = Frame::zeros(antenna_count, length);
    stream.fill_gaussian(variance, frame.as_mut_slice());
    frame
}

/// Adds `signal` to `frame` from sample `start` on.
pub fn add_signal(frame: &mut Frame, signal: &Frame, start: usize) {
    for (row, signal) in frame.rows_mut().zip(signal.rows()) {
        row[start..].iter_mut().zip(signal).for_each(|(z, x): (&mut C32, _)| *z += x);
    }
}
