//! The mean capacity of a 4 × 4 link at 10 dB, against antenna correlation.

use mimo_channel::{Correlation, Error, Kronecker};
use mimo_core::Stream;

fn main() -> Result<(), Error> {
    const DRAW_COUNT: u64 = 10_000;
    for rho in [0.0, 0.5, 0.9] {
        let correlation = Correlation::exponential(4, rho.into())?;
        let fading = Kronecker::new(&correlation, &correlation);
        let nats: f64 = (0..DRAW_COUNT)
            .map(|index| fading.draw(&mut Stream::new(1, index)))
            .filter_map(|h| h.gram().scaled(10.0 / 4.0).plus_diagonal(1.0).ln_det_hermitian())
            .sum();
        println!("ρ = {rho}: {:.2} bit/s/Hz", nats / DRAW_COUNT as f64 / std::f64::consts::LN_2);
    }
    Ok(())
}
