//! What the antennas transmit: symbol probabilities, space-time codes and stream powers.

mod encoder;
mod powers;
mod shaping;

pub use encoder::SpaceTimeEncoder;
pub use powers::StreamPowers;
pub use shaping::MaxwellBoltzmann;
