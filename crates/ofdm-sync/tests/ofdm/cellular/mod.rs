//! The LTE and NR receivers, on signals from `ofdm-sim`.

mod lte;
mod nr;
mod rejection;
mod support;
