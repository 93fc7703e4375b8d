//! Prints the cumulants of the built-in constellations.

use hos_features::{Error, Moments};
use mimo_core::Modulation;

fn main() -> Result<(), Error> {
    let orders = [(2, 0), (4, 0), (4, 2), (6, 1), (6, 3), (8, 0), (8, 4)];
    println!("{:8}{}", "", orders.map(|(m, k)| format!("{:>10}", format!("C{m}{k}"))).concat());
    for modulation in Modulation::ALL {
        let cumulants = Moments::of(modulation.constellation().points())?.cumulants();
        let values = orders.iter().filter_map(|&(m, k)| cumulants.get(m, k));
        let row: String = values.map(|c| format!("{:10.3}", c.re)).collect();
        println!("{modulation:8}{row}");
    }
    Ok(())
}
