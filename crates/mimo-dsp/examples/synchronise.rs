//! Recovers the symbol timing and the carrier of a QPSK signal whose symbol rate is known.

use mimo_core::{C32, FrameView, Modulation, Stream};
use mimo_dsp::carrier::estimate_carrier;
use mimo_dsp::timing::estimate_symbol_times;
use mimo_dsp::{MatchedFilter, Pulse, PulseShaper, Spectrum, shift_carrier};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (pulse, sps, delay_symbols, offset) = (Pulse::with_rolloff(0.35)?, 4.3, 0.27, 0.004);
    let (mut symbols, mut samples) = (vec![C32::ZERO; 2000], vec![C32::ZERO; 8600]);
    Stream::new(1, 0).fill_symbols(Modulation::Qpsk.constellation().points(), &mut symbols);
    PulseShaper::new(pulse, sps)?.shape(&symbols, delay_symbols, &mut samples);
    shift_carrier(&mut samples, offset / sps);

    let spectrum = Spectrum::new(FrameView::single(&samples));
    let times = estimate_symbol_times(&spectrum, sps.recip(), pulse.rolloff(), 100.0);
    let mut received = vec![C32::ZERO; times.len()];
    MatchedFilter::new(pulse, sps)?.sample_at(&samples, &times, &mut received);
    let carrier = estimate_carrier(&received).ok_or("the symbols have no carrier line")?;

    println!("delay: {:.3} symbols, actual {delay_symbols}", (times[0] / sps).fract());
    let estimate = carrier.phase.mean_slope(times.len() as f64);
    println!("carrier offset: {estimate:.6} cycles per symbol, actual {offset}");
    Ok(())
}
