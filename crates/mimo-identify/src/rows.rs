//! Tells a matrix of one-antenna frames from one frame on several antennas.

use mimo_core::FrameView;

use crate::answer::Answer;
use crate::decision::Verdict;
use crate::error::Error;
use crate::measurement::correlate_rows;
use crate::warning::Warning;

/// Two rows stay antennas: a cross-polarised pair often shares no signal.
const MIN_ROWS: usize = 3;
/// The squared correlation coefficient of unrelated rows is about 1/n for n independent samples.
/// Its mean over the pairs exceeds this multiple with a probability below 10⁻⁴.
const MAX_CORRELATION_RATIO: f64 = 5.0;

/// The answers of each row of `matrix` by `identify_row`, if the rows share no signal: `joint`
/// finds no fewer streams than rows, the rows are uncorrelated, and most hold one identified stream
/// each, which rows that a unitary channel has mixed do not.
pub(crate) fn answer_rows_apart(
    matrix: FrameView<'_>,
    joint: &[Answer],
    identify_row: impl Fn(FrameView<'_>) -> Result<Vec<Answer>, Error>,
) -> Result<Option<Vec<Answer>>, Error> {
    let row_count = matrix.antennas();
    let shares_stream = |answer: &Answer| {
        answer.verdict == Verdict::Identified
            && answer.tx_antennas < Some(row_count)
            && answer.impairments.is_some()
    };
    let bandwidth = |answer: &Answer| Some(answer.bandwidth? / answer.sample_rate.unwrap_or(1.0));
    let independent_count = (joint.iter())
        .map(|answer| answer.length as f64 * bandwidth(answer).unwrap_or(1.0) / 2.0)
        .fold(1.0, f64::max);
    if row_count < MIN_ROWS
        || joint.iter().all(|answer| answer.verdict == Verdict::NoSignal)
        || joint.iter().any(shares_stream)
        || measure_correlation(matrix) * independent_count > MAX_CORRELATION_RATIO
    {
        return Ok(None);
    }
    let (mut answers, mut identified_count) = (Vec::new(), 0);
    for (index, row) in matrix.rows().enumerate() {
        let row_answers = identify_row(FrameView::single(row))?;
        identified_count += usize::from(row_answers.iter().any(|answer| {
            answer.verdict == Verdict::Identified && answer.tx_antennas.is_none_or(|n| n == 1)
        }));
        for mut answer in row_answers {
            answer.frame = Some(index);
            answer.warnings.push(Warning::UnrelatedRows { row_count }.to_string());
            answers.push(answer);
        }
    }
    Ok((4 * identified_count >= 3 * row_count && identified_count >= MIN_ROWS).then_some(answers))
}

/// The mean of the squared correlation coefficients between different rows.
fn measure_correlation(matrix: FrameView<'_>) -> f64 {
    let (covariance, row_count) = (correlate_rows(matrix, matrix), matrix.antennas());
    let pairs = (0..row_count).flat_map(|i| (0..i).map(move |j| (i, j)));
    let coefficient = |(i, j): (usize, usize)| {
        let powers = covariance[(i, i)].re * covariance[(j, j)].re;
        covariance[(i, j)].norm_sqr() / powers.max(f64::MIN_POSITIVE)
    };
    pairs.map(coefficient).sum::<f64>() / (row_count * (row_count - 1) / 2) as f64
}
