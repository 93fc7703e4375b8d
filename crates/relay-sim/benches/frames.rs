//! Whole frames, from one antenna to sixteen and from 64 symbols to a million.

use criterion::{Criterion, Throughput};
use mimo_core::{Frame, Modulation, Stream};
use relay_sim::{DirectParams, Impairments, Link, LinkParams, RelayParams};

const SHAPES: [(usize, usize); 5] = [(4, 512), (1, 512), (16, 512), (4, 64), (4, 1_000_000)];

fn main() -> Result<(), relay_sim::Error> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let (qam, mut frame, mut index) = (Modulation::Qam16.constellation(), Frame::default(), 0);
    for (antennas, symbols) in SHAPES {
        let mut group = criterion.benchmark_group(format!("{antennas}x{symbols}"));
        group.throughput(Throughput::Elements((antennas * symbols) as u64));
        let (tx_antennas, rx_antennas, correlation) = (antennas, antennas, 0.5);
        let direct = DirectParams { tx_antennas, rx_antennas, correlation, ..Default::default() };
        let impairments = Impairments {
            delay_profile: Some("TDL-A".into()),
            rms_delay_spread_symbols: Some(0.3),
            doppler: Some(0.5 / symbols as f64),
            ..Default::default()
        };
        for (name, params) in [
            ("relay", LinkParams::Relay(RelayParams { antennas, ..Default::default() })),
            ("kronecker", LinkParams::Direct(direct.clone())),
            ("tdl-a-doppler", LinkParams::Direct(DirectParams { impairments, ..direct.clone() })),
            ("pulses", LinkParams::Direct(DirectParams { sps: 4.0, ..direct })),
        ] {
            let link = Link::new(&params, 10.0)?;
            group.bench_function(name, |b| {
                b.iter(|| {
                    index += 1;
                    link.simulate(&qam, symbols, &mut Stream::new(1, index), &mut frame)
                })
            });
        }
    }
    criterion.final_summary();
    Ok(())
}
