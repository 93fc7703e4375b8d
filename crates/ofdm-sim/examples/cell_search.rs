//! Searches for a simulated LTE cell at falling SNR.

use mimo_core::Stream;
use ofdm_sim::{CellLink, Error, LteCell};

fn main() -> Result<(), Error> {
    let (cell, stream) = (LteCell::default(), &mut Stream::new(1, 0));
    let ports = cell.transmit(stream)?;
    for snr_db in [20.0, 10.0, 0.0, -10.0] {
        let received = CellLink { snr_db, ..CellLink::default() }.propagate(&ports, stream)?;
        let found = ofdm_sync::lte::search(received.view(), Some(cell.sample_rate()));
        let identities: Vec<_> = found.iter().filter_map(|cell| cell.cell_id).collect();
        println!("{snr_db:>3} dB: cells {identities:?}");
    }
    Ok(())
}
