//! The rows that time `identify` on Wi-Fi, LTE and NR captures.

use std::fs::{self, File};

use anyhow::Result;
use iq_io::NpyWriter;
use mimo_core::{Frame, Stream};
use ofdm_sim::{CellLink, LteCell, NrCell, WifiLink, WifiPacket};
use ofdm_sync::Standard::{self, WifiHt, WifiLegacy, WifiVht};
use serde_json::{Value, json};

use super::peers::Peer;
use super::row::Baseline::Script;
use super::row::{Agreement, Row};
use super::{Bench, Timing};

/// Each check is the fraction of the transmissions that get the right standard, cell identity,
/// antenna count and modulation. A packet in a deep fade may be lost to either side.
const SAME_ANSWERS: Agreement = Agreement::Within(0.02);
/// The standard, MCS, streams and data symbols of the packets that are sent in turn.
const PACKET_FORMATS: [(Standard, usize, usize, usize); 4] =
    [(WifiHt, 4, 2, 40), (WifiLegacy, 3, 1, 2), (WifiVht, 7, 1, 48), (WifiLegacy, 1, 1, 24)];
const PACKET_COUNT: usize = 200;

pub const ROWS: &[Row] = &[
    Row {
        name: "wifi",
        work: "`identify`, 200 packets of 802.11a, n and ac on two antennas at 20 MS/s",
        measure: measure_wifi,
        baselines: &[Script(Peer::NumPy, "wifi")],
        agreement: SAME_ANSWERS,
    },
    Row {
        name: "lte",
        work: "`identify`, 40 ms of a 10 MHz LTE cell with two ports, on one antenna",
        measure: measure_lte,
        baselines: &[Script(Peer::NumPy, "lte")],
        agreement: SAME_ANSWERS,
    },
    Row {
        name: "nr",
        work: "`identify`, 20 ms of a 20 MHz NR cell with two layers, on two antennas",
        measure: measure_nr,
        baselines: &[Script(Peer::Py3gpp, "nr")],
        agreement: SAME_ANSWERS,
    },
];

/// A sample of a transmission, and its standard, cell identity, antenna count and modulation.
type Expectation = (usize, Value);

fn measure_wifi(bench: &Bench) -> Result<Timing> {
    let create_packet = |&(standard, mcs, stream_count, symbol_count)| WifiPacket {
        symbol_count,
        ..WifiPacket::new(standard, mcs, stream_count)
    };
    let packets: Vec<_> =
        PACKET_FORMATS.iter().map(create_packet).cycle().take(PACKET_COUNT).collect();
    // The gap is a DIFS of 34 µs, and the carrier offset 40 kHz.
    let link = WifiLink {
        antenna_count: 2,
        oversampling: 1.0,
        carrier: 0.002,
        snr_db: 30.0,
        gap_length: 680,
    };
    let (capture, sent) = link.simulate(&packets, &mut Stream::new(1, 0))?;
    let expected = sent.iter().map(|sent| {
        let WifiPacket { standard, stream_count, .. } = sent.packet;
        let answer = json!([standard, null, stream_count, sent.packet.modulation().name()]);
        (sent.span.start.midpoint(sent.span.end), answer)
    });
    measure_capture(bench, &capture, 20e6, &expected.collect::<Vec<_>>())
}

fn measure_lte(bench: &Bench) -> Result<Timing> {
    let cell =
        LteCell { block_count: 50, fft_size: 1024, subframe_count: 40, ..LteCell::default() };
    let (rate, stream) = (cell.sample_rate(), &mut Stream::new(2, 0));
    let link =
        CellLink { tap_spacing: 3, carrier: 21e3 / rate, snr_db: 25.0, ..CellLink::default() };
    let capture = link.propagate(&cell.transmit(stream)?, stream)?;
    let answer = json!([Standard::Lte, cell.id, cell.port_count, "16QAM"]);
    measure_capture(bench, &capture, rate, &[(capture.samples() / 2, answer)])
}

fn measure_nr(bench: &Bench) -> Result<Timing> {
    // The block's centre is two steps of the synchronisation raster below the carrier's.
    let cell = NrCell {
        fft_size: 1024,
        point_a: -306,
        ssb_subcarrier: 90,
        blocks: 0..51,
        ports: vec![0, 1],
        slot_count: 40,
        ..NrCell::default()
    };
    let (rate, stream) = (cell.sample_rate(), &mut Stream::new(3, 0));
    let link =
        CellLink { antenna_count: 2, tap_spacing: 3, carrier: 7e3 / rate, ..CellLink::default() };
    let capture = link.propagate(&cell.transmit(stream)?, stream)?;
    let answer = json!([Standard::Nr, cell.id, cell.ports.len(), cell.modulation.name()]);
    measure_capture(bench, &capture, rate, &[(capture.samples() / 2, answer)])
}

/// Writes `capture.npy` and `expected.json` for the peer, and times the command on the capture.
fn measure_capture(
    bench: &Bench,
    capture: &Frame,
    sample_rate: f64,
    expected: &[Expectation],
) -> Result<Timing> {
    let axes = [capture.antennas(), capture.samples()].map(|length| length as u64);
    let mut file = NpyWriter::new(File::create(bench.path("capture.npy"))?, &axes)?;
    file.write(capture.as_slice())?;
    file.finish()?;
    let listed: Value = expected.iter().map(|(_, answer)| answer.clone()).collect();
    fs::write(bench.path("expected.json"), listed.to_string())?;

    let (seconds, answers) =
        bench.time_identify(&format!("capture.npy --sample-rate {sample_rate}"))?;
    // Each burst of each answer, so that an extra one lowers the check.
    let mut found = Vec::new();
    for answer in &answers {
        let fields =
            json!(["standard", "cell_id", "tx_antennas", "modulation"].map(|key| &answer[key]));
        for burst in answer["bursts"].as_array().into_iter().flatten() {
            let [start, length] =
                ["start", "length"].map(|key| burst[key].as_u64().unwrap_or(0) as usize);
            found.push((start..start + length, fields.clone()));
        }
    }
    let is_found = |(sample, answer): &&Expectation| {
        found.iter().any(|(span, fields)| span.contains(sample) && fields == answer)
    };
    let match_count = expected.iter().filter(is_found).count();
    Ok(Timing { seconds, check: match_count as f64 / expected.len().max(found.len()) as f64 })
}
