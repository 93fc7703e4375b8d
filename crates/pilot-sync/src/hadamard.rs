//! Hadamard matrices, normalised so that the first row and column are all ones.

type Signs = Vec<Vec<i8>>;

/// Sylvester's matrix for a power of two; otherwise Paley's, doubled as often as needed.
pub(crate) fn build_hadamard(order: usize) -> Option<Signs> {
    if order == 1 {
        return Some(vec![vec![1]]);
    }
    if order == 0 || (order > 2 && !order.is_multiple_of(4)) {
        return None;
    }
    let doubled = || build_hadamard(order / 2).map(|half| double_by_sylvester(&half));
    if order.is_power_of_two() {
        return doubled();
    }
    build_paley_one(order).or_else(|| build_paley_two(order)).map(normalise).or_else(doubled)
}

/// `[[H, H], [H, −H]]`.
fn double_by_sylvester(half: &Signs) -> Signs {
    let n = half.len();
    build_square(2 * n, |r, c| half[r % n][c % n] * if r >= n && c >= n { -1 } else { 1 })
}

/// I + S, from the skew conference matrix S of a prime q = order − 1.
fn build_paley_one(order: usize) -> Option<Signs> {
    let s = build_conference(order - 1)?;
    Some(build_square(order, |r, c| if r == c { 1 } else { s[r][c] }))
}

/// The symmetric conference matrix of a prime q = order/2 − 1, each entry expanded to 2 × 2.
fn build_paley_two(order: usize) -> Option<Signs> {
    let s = build_conference(order / 2 - 1).filter(|_| order % 8 == 4)?;
    Some(build_square(order, |r, c| match s[r / 2][c / 2] {
        0 => [[1, -1], [-1, -1]][r % 2][c % 2],
        sign => sign * [[1, 1], [1, -1]][r % 2][c % 2],
    }))
}

/// The bordered matrix of quadratic characters χ(c − r) modulo `q`; `None` unless q is prime.
fn build_conference(q: usize) -> Option<Signs> {
    if q < 3 || (2..=q.isqrt()).any(|divisor| q.is_multiple_of(divisor)) {
        return None;
    }
    let mut character = vec![-1; q];
    (1..q).for_each(|x| character[x * x % q] = 1);
    Some(build_square(q + 1, |r, c| match (r, c) {
        _ if r == c => 0,
        (0, _) => 1,
        (_, 0) => character[q - 1],
        _ => character[(q + c - r) % q],
    }))
}

fn normalise(h: Signs) -> Signs {
    build_square(h.len(), |r, c| h[r][c] * h[r][0] * h[0][c] * h[0][0])
}

fn build_square(order: usize, entry: impl Fn(usize, usize) -> i8) -> Signs {
    (0..order).map(|r| (0..order).map(|c| entry(r, c)).collect()).collect()
}
