//! Adds a burst of pilots to noise, finds it, and estimates its channel.

use mimo_core::{C32, Frame, Stream};
use pilot_sync::{
    Assignment, BurstFinder, ChannelEstimate, Layout, PilotBook, Pulse, PulseShaper, shift_carrier,
};

fn main() -> Result<(), pilot_sync::Error> {
    let (book, sps, gains) = (PilotBook::hadamard(32)?, 4.0, [1.0, 0.5]);
    let mut wave = vec![C32::ZERO; 2000];
    PulseShaper::new(Pulse::PAPER, sps)?.shape(book.sequence(1), 123.4, &mut wave);
    shift_carrier(&mut wave, 0.01 / sps);
    let mut capture = Frame::zeros(gains.len(), wave.len());
    Stream::new(1, 0).fill_gaussian(0.01, capture.as_mut_slice());
    for (row, gain) in capture.rows_mut().zip(gains) {
        row.iter_mut().zip(&wave).for_each(|(y, x)| *y += x * gain as f32);
    }

    let layout = Layout::new(book, Assignment::Any, None)?;
    let burst = BurstFinder::new(&layout, sps, None)?.find(capture.view())?;
    println!("delay   {:.3} symbols (123.4 sent)", burst.delay_symbols);
    println!("offset  {:.4} cycles per symbol (0.01)", burst.carrier_offset);
    let estimate = ChannelEstimate::new(burst.pilots.view(), layout.book(), &[1])?;
    for (estimated, gain) in estimate.channel.as_slice().iter().zip(gains) {
        println!("gain    {:.3} ({gain})", estimated.norm());
    }
    Ok(())
}
