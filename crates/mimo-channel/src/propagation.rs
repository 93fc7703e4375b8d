use std::cell::RefCell;

use mimo_core::{C32, Frame, Matrix, Stream, to_c32};

use crate::Noise;
use crate::error::{Error, check_antenna_count, check_shape};
use crate::kernel::{Mixer, mix_rows};

thread_local! {
    /// The channel matrix and the noise colouring matrix, in single precision.
    static WEIGHTS: RefCell<Vec<C32>> = const { RefCell::new(Vec::new()) };
}

/// Replaces the transmitted samples x in `frame` by the received samples, y = H x + n.
///
/// `channel` is receive antennas × transmit antennas. The frame keeps its allocation.
///
/// # Errors
/// If a dimension of `channel` is out of range, or does not match `frame` or `noise`.
pub fn propagate(
    channel: &Matrix,
    noise: &Noise,
    stream: &mut Stream,
    frame: &mut Frame,
) -> Result<(), Error> {
    let (output_count, input_count) =
        (check_antenna_count(channel.rows())?, check_antenna_count(channel.cols())?);
    check_shape("signal", input_count, frame.antennas())?;
    check_shape(
        "noise",
        output_count,
        noise.colouring.as_ref().map_or(output_count, Matrix::rows),
    )?;

    let (sample_count, variance) = (frame.samples(), noise.variance);
    frame.resize(input_count.max(output_count), sample_count);
    WEIGHTS.with_borrow_mut(|weights| {
        weights.clear();
        for matrix in [channel].into_iter().chain(&noise.colouring) {
            weights.extend(matrix.as_slice().iter().copied().map(to_c32));
        }
        let (gains, colouring) = weights.split_at(output_count * input_count);
        let colouring = noise.colouring.is_some().then_some(colouring);
        let mixer = Mixer { input_count, output_count, sample_count, gains, variance, colouring };
        mix_rows(mixer, stream, frame.as_mut_slice());
    });
    frame.resize(output_count, sample_count);
    Ok(())
}
