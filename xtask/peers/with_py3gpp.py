"""The py3gpp peer: a receiver of one NR cell of 51 resource blocks at 30 kHz and 30.72 MS/s.

It knows the numerology, point A and the DM-RS configuration, and that the SS/PBCH block is the first
of its burst and lies on the synchronisation raster.
"""

import numpy as np
import py3gpp
from scipy import fft, ndimage

from ofdm import Answer, Array, classify_allocations, compute_zero_forcing, measure_receiver
from timing import main

FFT_SIZE, SAMPLE_RATE, BLOCK_COUNT = 1024, 30_720_000, 51
SLOT_LENGTH = 15 * FFT_SIZE
# From a slot's start to the end of the prefix of symbol 2, which holds the PSS.
PSS_START = 88 + 2 * 1096
# In subcarriers: the raster of 1.44 MHz, and steps of 10 kHz around each of its points.
RASTER = 48 * np.arange(-3, 4)
CARRIER_OFFSETS = np.arange(-2, 3) / 3
# The slots with data that are classified, as in the product.
MAX_SLOTS = 12
PSS = np.array([py3gpp.nrPSS(sector) for sector in range(3)])
SSS = np.array([py3gpp.nrSSS(cell_id) for cell_id in range(1008)])


def search_pss(samples: Array) -> tuple[int, int, int, float]:
    """The sector, the PSS's first sample, the raster point and the offset from it."""
    symbol_count = fft.next_fast_len(len(samples) // FFT_SIZE + 1)
    spectrum, size = fft.fft(samples, symbol_count * FFT_SIZE), symbol_count * 128
    tones = np.zeros((3, 128), np.complex64)
    tones[:, np.arange(-64, 63)] = PSS
    filters, bins = (
        fft.fft(fft.ifft(tones), size).conj(),
        fft.ifftshift(np.arange(size) - size // 2),
    )
    peaks = []
    for centre in RASTER:
        for offset in CARRIER_OFFSETS:
            band = spectrum[bins + round((centre + offset) * symbol_count)]
            matched = abs(fft.ifft(band * filters, overwrite_x=True))
            peaks.append((matched.max(), *divmod(int(matched.argmax()), size), centre, offset))
    _, sector, time, centre, offset = max(peaks)
    return int(sector), int(time) * FFT_SIZE // 128, int(centre), float(offset)


def demodulate_slot(samples: Array, start: int, offset: float) -> Array:
    """The grid by subcarrier, symbol and antenna."""
    times = start + np.arange(SLOT_LENGTH)
    rows = samples[:, times] * np.exp(-2j * np.pi * offset / FFT_SIZE * times)
    options = {"nrb": BLOCK_COUNT, "scs": 30, "initialNSlot": 0, "SampleRate": SAMPLE_RATE}
    return np.stack([py3gpp.nrOFDMDemodulate(waveform=row, **options) for row in rows], -1)


def detect_identity(block: Array, sector: int) -> int | None:
    """The identity from the SSS, if the PBCH's DM-RS confirms it."""
    channel = ndimage.uniform_filter1d(block[56:183, 0] * PSS[sector, :, None], 7, axis=0)
    cell_id = 3 * int(abs(SSS[sector::3] @ np.vecdot(channel, block[56:183, 2])).argmax()) + sector
    pilots = block[..., 0].ravel("F")[py3gpp.nrPBCHDMRSIndices(cell_id)]
    gains = pilots * py3gpp.nrPBCHDMRS(cell_id, 0).conj()
    return cell_id if abs(np.vdot(gains[:-1], gains[1:])) > np.vdot(gains, gains).real / 2 else None


def equalise_slot(grid: Array, cell_id: int, slot: int) -> tuple[Array, Array] | None:
    """The symbols by OFDM symbol, layer and subcarrier, and their variances."""
    seed = ((14 * slot + 3) * (2 * cell_id + 1) << 17) + 2 * cell_id
    signs = 1 - 2.0 * py3gpp.nrPRBS(seed, 12 * BLOCK_COUNT)
    # By pair of pilots, member of the pair, CDM group and antenna.
    gains = grid[:, 2].reshape(-1, 2, 2, grid.shape[2])
    gains = gains * (signs[::2] - 1j * signs[1::2]).reshape(-1, 2, 1, 1) / 2
    ports = np.einsum("kmga,cm->kagc", gains, [[0.5, 0.5], [0.5, -0.5]]).reshape(len(gains), -1, 4)
    coherences = (ports[:-1].conj() * ports[1:]).real.sum((0, 1))
    is_present = coherences > (abs(ports) ** 2).sum((0, 1)) / 2
    is_present &= coherences > 0.01 * coherences.max()
    if not is_present.any():
        return None
    smooth = ndimage.uniform_filter1d(ports[..., is_present], 3, axis=0, mode="nearest")
    noise = 6 * np.mean(abs(ports[..., is_present] - smooth) ** 2)
    weights, noise_gains = compute_zero_forcing(np.repeat(smooth, 4, 0))
    symbols = (weights @ np.delete(grid, [0, 1, 2, 11], 1).swapaxes(1, 2)).T
    # The transmitter's phase compensation depends on its radio frequency, which is not known.
    phases = np.angle(-(symbols**4 / (1 + 4 * noise * noise_gains.T) ** 2).sum((1, 2))) / 4
    return symbols * np.exp(-1j * phases)[:, None, None], 2 * noise * noise_gains.T


def receive_nr(samples: Array) -> list[Answer]:
    sector, time, centre, offset = search_pss(samples[0])
    times = (time + 1096 * np.arange(4)[:, None] - np.arange(16, 56)).ravel()
    turns = np.angle(np.vdot(samples[:, times], samples[:, times + FFT_SIZE])) / (2 * np.pi)
    offset, start = turns + round(offset - turns), time - PSS_START
    first = 6 * BLOCK_COUNT + centre - 120
    block = demodulate_slot(samples, start, offset)[first : first + 240, 2:6]
    if (cell_id := detect_identity(block, sector)) is None:
        return []
    slots = []
    for slot in range(1, (samples.shape[1] - start) // SLOT_LENGTH):
        grid = demodulate_slot(samples, start + slot * SLOT_LENGTH, offset)
        if equalised := equalise_slot(grid, cell_id, slot % 20):
            slots.append(equalised)
        if len(slots) == MAX_SLOTS:
            break
    symbols = np.concatenate([s.swapaxes(0, 1).reshape(s.shape[1], -1) for s, _ in slots])
    variances = np.concatenate([np.tile(v, len(s)) for s, v in slots])
    return [
        ("NR", cell_id, max(len(v) for _, v in slots), classify_allocations(symbols, variances))
    ]


if __name__ == "__main__":
    main({"nr": lambda: measure_receiver(receive_nr)})
