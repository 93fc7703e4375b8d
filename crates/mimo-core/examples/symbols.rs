//! Draws symbols of each built-in constellation, and measures their power.

use mimo_core::{Frame, Modulation, Stream};

fn main() {
    let mut frame = Frame::zeros(1, 10_000);
    for (index, modulation) in (0..).zip(Modulation::ALL) {
        let constellation = modulation.constellation();
        Stream::new(1, index).fill_symbols(constellation.points(), frame.as_mut_slice());
        let (points, power) = (constellation.points().len(), frame.view().mean_power());
        println!("{modulation:>6}: {points:>3} points, measured power {power:.3}");
    }
}
