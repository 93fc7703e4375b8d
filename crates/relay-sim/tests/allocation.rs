//! After a warm-up, a link without impairments simulates frames without allocation.

use mimo_core::{Frame, Modulation, Stream};
use relay_sim::{DirectParams, Link, LinkParams, RelayParams};

#[test]
fn simulate_after_warm_up_does_not_allocate() {
    let (qam, mut frame) = (Modulation::Qam16.constellation(), Frame::default());
    for antennas in [1, 4, 7, 16] {
        let relay = RelayParams { antennas, ..Default::default() };
        let direct = DirectParams { tx_antennas: antennas, ..Default::default() };
        let pilots = Some("hadamard:16".into());
        for params in [
            LinkParams::Relay(RelayParams {
                destination_antennas: Some(antennas + 3),
                ..relay.clone()
            }),
            LinkParams::Relay(relay),
            LinkParams::Direct(DirectParams { pilots, sps: 2.5, ..direct.clone() }),
            LinkParams::Direct(direct),
        ] {
            let link = Link::new(&params, 10.0).unwrap();
            let mut count_allocations = || {
                let simulate =
                    |i| drop(link.simulate(&qam, 99, &mut Stream::new(1, i), &mut frame));
                allocation_counter::measure(|| (0..50).for_each(simulate)).count_total
            };
            assert_eq!([count_allocations(), count_allocations()][1], 0, "{params:?}");
        }
    }
}
