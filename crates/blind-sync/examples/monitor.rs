//! Analyses a generated stream at 2.4 MS/s with a QPSK burst every 100 ms, as a live receiver would.
//! The argument is the stream's length in seconds.

use std::error::Error;
use std::time::Instant;

use blind_sync::{Analyser, Settings, Window, WindowSplitter};
use mimo_core::{C32, FrameView, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper};

const SAMPLE_RATE: f64 = 2.4e6;
const SAMPLES_PER_SYMBOL: usize = 10;
const BURST_SYMBOLS: usize = 1000;
const BURSTS_PER_SECOND: u64 = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let seconds: u64 = std::env::args().nth(1).map_or(Ok(5), |text| text.parse())?;
    let mut splitter = WindowSplitter::new(1, Some(SAMPLE_RATE))?;
    let mut analyser = Analyser::new(&Settings::default())?;
    let mut demodulated_count = 0;
    let mut analyse = |window: Window| -> Result<(), blind_sync::Error> {
        let signals = analyser.analyse_window(&window, &[])?.signals;
        demodulated_count +=
            signals.iter().map(|signal| signal.symbol_segments.len()).sum::<usize>();
        Ok(())
    };

    let shaper = PulseShaper::new(Pulse::with_rolloff(0.35)?, SAMPLES_PER_SYMBOL as f64)?;
    let (mut random, mut symbols) = (Stream::new(1, 0), [C32::ZERO; BURST_SYMBOLS]);
    let mut burst = vec![C32::ZERO; BURST_SYMBOLS * SAMPLES_PER_SYMBOL];
    let mut period = vec![C32::ZERO; SAMPLE_RATE as usize / BURSTS_PER_SECOND as usize];
    let start = Instant::now();
    for _ in 0..seconds * BURSTS_PER_SECOND {
        random.fill_symbols(Modulation::Qpsk.constellation().points(), &mut symbols);
        shaper.shape(&symbols, 0.5, &mut burst);
        mimo_dsp::shift_carrier(&mut burst, 0.2);
        random.fill_gaussian(0.01, &mut period);
        period[50_000..].iter_mut().zip(&burst).for_each(|(sample, z)| *sample += z);
        splitter.push(FrameView::single(&period))?.into_iter().try_for_each(&mut analyse)?;
    }
    analyse(splitter.finish()?)?;
    let (sent_count, elapsed) = (seconds * BURSTS_PER_SECOND, start.elapsed());
    println!("{demodulated_count} of {sent_count} bursts; {seconds} s of signal in {elapsed:.1?}");
    Ok(())
}
