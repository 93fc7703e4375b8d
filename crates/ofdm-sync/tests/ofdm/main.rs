//! Tests of the OFDM receivers.

mod blind;
mod cellular;
mod false_alarms;
mod primitives;
mod residual;
mod signals;
mod wifi;
