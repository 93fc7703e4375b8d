//! One stream of the best fit, with its tests against other explanations.

use mimo_core::{C32, FrameView, to_db};
use mimo_dsp::vector::mean_power;

use crate::alphabet::Alphabet;
use crate::alternatives::BUILT_IN_ALPHABETS;
use crate::analysis::StreamFit;
use crate::goodness_of_fit::{GoodnessOfFit, RESOLVED_DISTANCE_SNR};
use crate::kernels::Rows;
use crate::screening::StreamProfile;
use crate::single_stream::SingleStreamFit;
use crate::superposition::{SUMMED_MODULATIONS, SumEvidence, SumTest};

pub(crate) struct FittedStream {
    pub fit: StreamFit,
    pub goodness: GoodnessOfFit,
    /// The alphabet's order of rotational symmetry.
    pub symmetry: usize,
    /// The evidence that it is a sum of two streams; `None` where the noise hides it.
    pub sums: Option<[SumEvidence; SUMMED_MODULATIONS.len()]>,
}

/// A stream's `symbols` as the points of `alphabet` in noise, without gain or carrier.
pub(crate) struct StreamEstimate<'a> {
    pub symbols: Vec<C32>,
    pub candidate: usize,
    pub alphabet: &'a Alphabet,
    pub noise_var: f64,
    pub carrier_offset: f64,
    /// The complexity penalty of its phase, in nats, which a ring does not pay.
    pub phase_penalty: f64,
    pub has_cancelled_interference: bool,
}

/// The sample size of the tests against other constellations, which bounds their time.
const MAX_RATIO_TEST_SYMBOLS: usize = 4096;
/// In stronger noise (below 9 dB SNR), residual interference decides between constellations.
const MAX_ALTERNATIVE_NOISE_VARIANCE: f64 = 0.12;
/// In stronger noise (below 5 dB SNR), a sum of two streams looks like any dense constellation.
const MAX_SUM_NOISE_VARIANCE: f64 = 0.3;

/// Tests each of the `estimates` against continuous distributions, against sums of two streams, and against
/// each built-in constellation that is not among the candidates' `variants`. Strongest first.
pub(crate) fn test_streams(
    mut estimates: Vec<StreamEstimate<'_>>,
    variants: &[&[Alphabet]],
) -> Vec<FittedStream> {
    estimates.sort_by(|a, b| a.noise_var.total_cmp(&b.noise_var));
    let mut sum_test = SumTest::new(estimates.len());
    estimates.into_iter().map(|each| each.test(variants, &mut sum_test)).collect()
}

impl StreamEstimate<'_> {
    fn test(self, variants: &[&[Alphabet]], sum_test: &mut SumTest) -> FittedStream {
        let Self { mut symbols, candidate, alphabet, noise_var, carrier_offset, .. } = self;
        let mut goodness = GoodnessOfFit::from_symbols(
            &symbols,
            alphabet,
            noise_var,
            self.has_cancelled_interference,
        );
        goodness.ring_log_ratio -= self.phase_penalty;
        // Unless its points are resolved, a relative passes the KL test.
        let may_be_relative = noise_var < MAX_ALTERNATIVE_NOISE_VARIANCE
            && alphabet.min_distance_sqr < RESOLVED_DISTANCE_SNR * noise_var;
        let is_absent = |other: &&Alphabet| variants.iter().all(|own| own[0].name != other.name);
        let mut others =
            BUILT_IN_ALPHABETS.iter().filter(|x| may_be_relative && is_absent(x)).peekable();
        let has_others = others.peek().is_some();
        let is_tested = has_others || sum_test.is_open(alphabet, noise_var);
        let sums = (noise_var < MAX_SUM_NOISE_VARIANCE && is_tested).then(|| {
            let window = &symbols[..symbols.len().min(MAX_RATIO_TEST_SYMBOLS)];
            let scale = mean_power(window).sqrt().recip();
            let row = Rows::scaled(FrameView::single(window), scale as f32);
            let (stream, mut means) = (row.series(0), Rows::allocate(1, window.len()));
            let (profile, means) = (StreamProfile::new(stream), means.row_mut(0));
            let mut own = SingleStreamFit::with_constant_phase(alphabet, scale.into(), noise_var);
            own.run_em_with_constant_phase(stream, means);
            if has_others {
                let log_ratio = own.compare_with_alternatives(stream, &profile, others, means);
                goodness.add_constellation_test(log_ratio, window.len());
            }
            let sums = sum_test.add_stream(&row, &profile, &own);
            // An I/Q image is no reason to reject a stream.
            for sum in sums.iter().filter(|sum| sum.image_db.is_none()) {
                goodness.add_sum_test(-sum.log_ratio, window.len());
            }
            sums
        });
        symbols.iter_mut().for_each(|symbol| *symbol /= alphabet.expansion as f32);
        let fit = StreamFit { candidate, snr_db: -to_db(noise_var), carrier_offset, symbols };
        FittedStream { fit, goodness, symmetry: alphabet.symmetry, sums }
    }
}
