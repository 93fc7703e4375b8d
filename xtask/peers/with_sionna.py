"""Links from Sionna's blocks, on the processor."""

from collections.abc import Callable

import torch
from sionna.phy import config
from sionna.phy.channel import (
    AWGN,
    GenerateFlatFadingChannel,
    KroneckerModel,
    TimeChannel,
    exp_corr_mat,
    subcarrier_frequencies,
)
from sionna.phy.channel.tr38901 import TDL
from sionna.phy.mapping import Constellation
from sionna.phy.ofdm import OFDMModulator

from timing import Result, main, measure_min_time

ANTENNAS, SYMBOLS, BATCH, NOISE_VAR = 4, 512, 100, 0.1
FFT_SIZE, SUBCARRIERS, PREFIX, OFDM_SYMBOLS = 64, 44, 16, 12
SAMPLE_RATE, CARRIER, DELAY_SPREAD, DOPPLER, SPEED_OF_LIGHT = 1e6, 3e9, 1e-6, 100.0, 299_792_458


def measure_kronecker() -> Result:
    correlation = exp_corr_mat(0.5, ANTENNAS)
    fading = GenerateFlatFadingChannel(ANTENNAS, ANTENNAS, KroneckerModel(correlation, correlation))
    points, noise = Constellation("qam", 4).points, AWGN()

    # One product per frame is several times faster than FlatFadingChannel's one per symbol, and
    # indexing the points is faster than mapping bits.
    def simulate(frames: int) -> torch.Tensor:
        symbols = points.take(torch.randint(len(points), (frames, ANTENNAS, SYMBOLS)))
        return noise(fading(frames) / ANTENNAS**0.5 @ symbols, NOISE_VAR)

    with torch.inference_mode():
        seconds, _ = measure_min_time(lambda: simulate(BATCH), BATCH)
        return seconds, float(simulate(4000).abs().square().mean())


def build_tdl() -> TDL:
    speed = DOPPLER / CARRIER * SPEED_OF_LIGHT
    antennas = {"num_rx_ant": ANTENNAS, "num_tx_ant": ANTENNAS}
    return TDL("A", DELAY_SPREAD, CARRIER, min_speed=speed, max_speed=speed, **antennas)


def build_grid_source(batch: int) -> Callable[[], torch.Tensor]:
    """Draws `[batch, 1, antennas, OFDM symbols, bins]`, at a total power of 1."""
    points = Constellation("qam", 4).points
    offsets = torch.arange(FFT_SIZE) - FFT_SIZE // 2
    is_active = (offsets != 0) & (offsets.abs() <= SUBCARRIERS // 2)
    gains = is_active * (FFT_SIZE / SUBCARRIERS / ANTENNAS) ** 0.5
    shape = (batch, 1, ANTENNAS, OFDM_SYMBOLS, FFT_SIZE)
    return lambda: gains * points.take(torch.randint(len(points), shape))


def measure_batches(simulate: Callable[[], torch.Tensor], batch: int, frames: int) -> Result:
    """The check is the mean power of `frames` frames."""
    with torch.inference_mode():
        seconds, _ = measure_min_time(simulate, batch)
        received = torch.cat([simulate() for _ in range(frames // batch)])
        return seconds, float(received.abs().square().mean())


def measure_multipath() -> Result:
    """The channel varies from sample to sample, as mimoscope's does."""
    sample_count = OFDM_SYMBOLS * (FFT_SIZE + PREFIX)
    channel = TimeChannel(build_tdl(), SAMPLE_RATE, sample_count, 10 * DELAY_SPREAD)
    draw_grid, modulate = build_grid_source(1), OFDMModulator(PREFIX)

    def simulate() -> torch.Tensor:
        return channel(modulate(draw_grid()), NOISE_VAR)[..., -channel.l_min :][..., :sample_count]

    return measure_batches(simulate, 1, 60)


def measure_multipath_per_symbol() -> Result:
    """One frequency response per OFDM symbol: no interference between subcarriers or symbols."""
    batch = 10
    fading, draw_grid = build_tdl(), build_grid_source(batch)
    noise, modulate = AWGN(), OFDMModulator(PREFIX)
    frequencies = subcarrier_frequencies(FFT_SIZE, SAMPLE_RATE / FFT_SIZE)

    # A matrix product is faster than cir_to_ofdm_channel's broadcast and sum.
    def simulate() -> torch.Tensor:
        taps, delays = fading(batch, OFDM_SYMBOLS, SAMPLE_RATE / (FFT_SIZE + PREFIX))
        phasors = torch.exp(-2j * torch.pi * delays[0, 0, 0, :, None] * frequencies)
        response = taps[:, 0, :, 0].transpose(-1, -2) @ phasors
        return noise(modulate((response * draw_grid()).sum(2)), NOISE_VAR)

    return measure_batches(simulate, batch, 500)


if __name__ == "__main__":
    config.device = "cpu"
    config.seed = 1
    torch.set_num_threads(1)
    main(
        {
            "kronecker": measure_kronecker,
            "multipath": measure_multipath,
            "multipath-per-symbol": measure_multipath_per_symbol,
        }
    )
