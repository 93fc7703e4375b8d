//! Finds a QPSK burst and a tone in a generated capture.

use std::f32::consts::TAU;

use blind_sync::{Settings, analyse};
use mimo_core::{C32, FrameView, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut random = Stream::new(1, 0);
    let mut symbols = vec![C32::ZERO; 2000];
    random.fill_symbols(Modulation::Qpsk.constellation().points(), &mut symbols);
    let (mut burst, mut samples) = (vec![C32::ZERO; 50_000], vec![C32::ZERO; 50_000]);
    PulseShaper::new(Pulse::with_rolloff(0.35)?, 7.3)?.shape(&symbols, 1500.0, &mut burst);
    random.fill_gaussian(0.02, &mut samples);
    for (n, (sample, burst)) in samples.iter_mut().zip(burst).enumerate() {
        let carrier = |cycles: f32| C32::cis(TAU * cycles * (n % 100) as f32);
        *sample += burst * carrier(0.12) + carrier(-0.3);
    }

    for signal in analyse(&FrameView::single(&samples), &Settings::default(), &|_| ())?.signals {
        let (centre, waveform) = (signal.band.centre(), signal.waveform);
        println!("{centre:+.4} cycles per sample, samples {:?}: {waveform}", signal.bursts);
        if let Some((rate, shape)) = signal.symbol_rate.zip(signal.shape) {
            println!("  {:.3} samples per symbol, roll-off {:.2}", rate.recip(), shape.rolloff());
        }
    }
    Ok(())
}
