//! The sphere search against a full one.

use antenna_detect::recover;
use mimo_core::{Matrix, Modulation, to_c64};
use relay_sim::DirectParams;

use crate::generate_frames;

#[test]
fn recovery_finds_the_nearest_combination() {
    let qpsk = "QPSK".parse::<Modulation>().unwrap().constellation();
    for (rx_antennas, tx_antennas) in [(1, 1), (4, 2), (4, 4), (2, 3)] {
        let params = DirectParams { rx_antennas, tx_antennas, ..DirectParams::default() };
        for (frame, truth) in generate_frames(&params, 3.0, 16).take(10) {
            let symbols = recover(frame.view(), &truth.channel, &qpsk).unwrap();
            for time in 0..frame.samples() {
                let y = Matrix::from_frame(frame.view().window(time..time + 1));
                let cost = |x: Matrix| (&y - &(&truth.channel * &x)).norm_sqr();
                let combination = |index: usize| {
                    Matrix::from_fn(tx_antennas, 1, |i, _| {
                        to_c64(qpsk.points()[index >> (2 * i) & 3])
                    })
                };
                let all = (0..1 << (2 * tx_antennas)).map(combination);
                let actual = cost(Matrix::from_frame(symbols.view().window(time..time + 1)));
                assert!(actual <= all.map(cost).fold(f64::MAX, f64::min) + 1e-6);
            }
        }
    }
}
