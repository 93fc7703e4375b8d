use mimo_core::{Frame, Modulation, Stream, to_c32};

use super::*;
use crate::alphabet::Alphabet;
use crate::component::{find_separating_rotation, fit_components};

/// Four streams through a random channel with the condition of a unitary one plus a third as much.
fn simulate_frame(alphabet: &Alphabet, noise_var: f32, seed: u64) -> Frame {
    let (mut random, mut sent) = (Stream::new(seed, 0), Frame::zeros(4, 512));
    let (mut noise, mut leakage) = (sent.clone(), Frame::zeros(4, 4));
    random.fill_symbols(&alphabet.points, sent.as_mut_slice());
    random.fill_gaussian(noise_var, noise.as_mut_slice());
    random.fill_gaussian(0.1, leakage.as_mut_slice());
    let channel = Matrix::from_frame(leakage.view()).plus_diagonal(1.0);
    let received = &channel * &Matrix::from_frame(sent.view());
    Frame::from_fn(4, 512, |row, time| to_c32(received[(row, time)]) + noise.row(row)[time])
}

/// Plain EM with momentum has about half of the gain after five steps.
#[test]
fn five_steps_reach_most_of_the_converged_evidence_where_points_overlap() {
    let alphabet = [Alphabet::new("64QAM", Modulation::Qam64.constellation().points())];
    let (mut early_gain, mut final_gain) = (0.0, 0.0);
    for seed in 0..8 {
        let frame = simulate_frame(&alphabet[0], 0.12, seed);
        let mut subspace = Subspace::for_mean_hypotheses(frame.view()).pop().unwrap();
        let rotation = find_separating_rotation(&mut subspace, None);
        let components = fit_components(&subspace, &rotation, &[&alphabet]);
        let initial = InitialEstimate::from_components(&Vec::from_iter(&components), &[0; 4]);
        let mut fit = JointFit::new(&subspace, initial, None).unwrap();
        let mut scratch = Scratch::new(4, 512);
        let mut run_steps = |step_count: usize| {
            let step = |_| fit.step(&mut scratch, false).map_or(f64::MIN, |()| fit.evidence());
            (0..step_count).map(step).fold(f64::MIN, f64::max)
        };
        let [start, early, converged] = [1, 4, 60].map(&mut run_steps);
        (early_gain, final_gain) = (early_gain + early - start, final_gain + converged - start);
    }
    assert!(early_gain > 0.85 * final_gain, "{early_gain} of {final_gain}");
}
