#![doc = include_str!("../README.md")]

mod cell_link;
mod error;
mod lte;
mod nr;
mod sequences;
#[cfg(test)]
mod tests;
mod wifi;

pub use cell_link::CellLink;
pub use error::Error;
pub use lte::{LteCell, Precoding};
pub use nr::NrCell;
pub use wifi::{SentPacket, WifiLink, WifiPacket};
