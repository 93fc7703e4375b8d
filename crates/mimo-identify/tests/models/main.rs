//! Feature extraction, and identification with trained models.

mod features;
mod verdicts;

use mimo_core::{C32, Frame, Modulation, Stream};
use relay_sim::{DirectParams, Link, LinkParams};

/// Frame `index` of a Rayleigh link to two antennas.
fn simulate_frame(modulation: Modulation, tx_antennas: usize, symbols: usize, index: u64) -> Frame {
    let params = DirectParams { tx_antennas, rx_antennas: 2, ..DirectParams::default() };
    let (link, mut frame) = (Link::new(&LinkParams::Direct(params), 25.0), Frame::zeros(1, 1));
    let random = &mut Stream::new(1, index);
    link.unwrap().simulate(&modulation.constellation(), symbols, random, &mut frame).unwrap();
    frame
}

fn scale_frame(frame: &Frame, gain: C32) -> Frame {
    Frame::from_fn(frame.antennas(), frame.samples(), |antenna, i| gain * frame.row(antenna)[i])
}
