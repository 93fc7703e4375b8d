//! Simulates one frame of the relay link hop by hop, and prints the power at each point.

use mimo_core::{Frame, Modulation, Stream};
use relay_sim::{Error, RelayLink, RelayParams};

fn main() -> Result<(), Error> {
    let link = RelayLink::new(&RelayParams::default(), 10.0)?;
    let mut stream = Stream::new(1, 0);
    let mut symbols = Frame::zeros(link.tx_antennas(), 4096);
    stream.fill_symbols(Modulation::Qam16.constellation().points(), symbols.as_mut_slice());

    let channels = link.draw(&mut stream);
    let hops = channels.hop_by_hop(symbols.view(), &mut stream)?;
    let total_power = |frame: &Frame| frame.view().mean_power() * frame.antennas() as f64;
    println!("the source sends {:.3}", total_power(&hops.from_source));
    for (input, output) in hops.at_relays.iter().zip(&hops.from_relays) {
        println!("a relay receives {:.3} and sends {:.3}", total_power(input), total_power(output));
    }
    let snr_db = channels.short_form().received_snr_db();
    println!("the destination receives {:.3}, at {snr_db:.1} dB", total_power(&hops.received));
    Ok(())
}
