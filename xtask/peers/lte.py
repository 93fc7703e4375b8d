"""A receiver of one FDD LTE cell near the centre of 15.36 MS/s, on one antenna.

It knows the prefix, and equalises one port or transmit diversity on two.
"""

import numpy as np
from scipy import fft, ndimage, signal

from ofdm import Answer, Array, ViterbiDecoder, classify_allocations, compute_crc, pack_bits

FFT_SIZE = 1024
DECIMATION = FFT_SIZE // 128
# In subcarriers: steps of 5 kHz over ±100 kHz, which is 50 ppm at 2 GHz.
CARRIER_OFFSETS = np.arange(-20, 21) / 3
SYNC_TONES = np.r_[-31:0, 1:32]
PSS = np.exp(-1j * np.pi * np.outer([25, 29, 34], (SYNC_TONES + 31) * (SYNC_TONES + 32)) / 63)
# The end of each symbol's prefix in a subframe.
SYMBOL_STARTS = (np.add.outer([0, 15360], 160 + 2192 * np.arange(7)) * FFT_SIZE // 2048).ravel()
SUBFRAME_LENGTH = 15 * FFT_SIZE
PILOT_SYMBOLS = np.array([0, 4, 7, 11])
DATA_SYMBOLS = np.array([3, 5, 6, 8, 9, 10, 12, 13])
COLUMNS = [int(f"{column ^ 16:05b}"[::-1], 2) for column in range(32)]
INTERLEAVING = [i - 24 for column in COLUMNS for i in (column, column + 32) if i >= 24]
DECODER = ViterbiDecoder([0o133, 0o171, 0o165])


def run_register(bits: Array, taps: list[int], length: int) -> Array:
    """Extends each row of `bits` to `length` by the recursion with `taps`."""
    degree = bits.shape[1]
    step = degree - max(taps)
    bits = np.pad(bits.astype(np.uint8), ((0, 0), (0, length + step)))
    for n in range(0, length, step):
        for tap in taps:
            bits[:, n + degree : n + degree + step] ^= bits[:, n + tap : n + tap + step]
    return bits[:, :length]


def generate_gold_signs(seeds: Array, length: int) -> Array:
    first = run_register(np.eye(1, 31), [0, 3], 1600 + length)
    second = run_register(seeds[:, None] >> np.arange(31) & 1, [0, 1, 2, 3], 1600 + length)
    return np.asarray(1 - 2 * (first ^ second)[:, 1600:].astype(np.float32))


def tabulate_sss() -> Array:
    """Indexed by sector, half-frame, group and subcarrier."""
    s, c, z = (
        1 - 2.0 * run_register(np.eye(1, 5, 4), taps, 31)[0]
        for taps in ([0, 2], [0, 3], [0, 1, 2, 4])
    )
    groups, n, sectors = np.arange(168), np.arange(31), np.arange(3)[:, None, None, None]
    q = (groups + groups // 30 * (groups // 30 + 1) // 2) // 30
    m = groups + q * (q + 1) // 2
    shifts = np.stack([m % 31, (m + m // 31 + 1) % 31])[..., None]
    even = s[(n + shifts) % 31] * c[(n + sectors) % 31]
    odd = s[(n + shifts[::-1]) % 31] * c[(n + sectors + 3) % 31] * z[(n + shifts % 8) % 31]
    return np.stack([even, odd], -1).reshape(3, 2, 168, 62)


SSS = tabulate_sss()


def search_cell(samples: Array) -> tuple[int, int, float]:
    """The identity, the first frame's start and the carrier in cycles per sample, from 10 ms."""
    narrow = signal.resample_poly(samples[: 11 * SUBFRAME_LENGTH], 1, DECIMATION)
    spectrum = fft.fft(narrow[:19200])
    tones = np.zeros((3, 128), np.complex64)
    tones[:, SYNC_TONES] = PSS
    filters = fft.fft(fft.ifft(tones), 19200).conj()
    peaks = []
    for offset in CARRIER_OFFSETS:
        matched = fft.ifft(np.roll(spectrum, -round(150 * offset)) * filters)
        powers = (abs(matched) ** 2).reshape(3, 2, 9600).sum(1)
        peaks.append((powers.max(), offset, *divmod(int(powers.argmax()), 9600)))
    _, offset, sector, time = max(peaks)
    time += 9600 * (time < 137)
    narrow = narrow * np.exp(-2j * np.pi * offset / 128 * np.arange(len(narrow)))
    sss, pss = fft.fft([narrow[time - 137 : time - 9], narrow[time : time + 128]])[:, SYNC_TONES]
    scores = SSS[sector] @ (sss * np.convolve(pss.conj() * PSS[sector], np.ones(7), "same"))
    half, group = divmod(int(abs(scores).argmax()), 168)
    start = time - 832 - 9600 * half
    prefixes = (
        start + np.arange(0, 19200, 960)[:, None] + 150 + 137 * np.arange(5)
    ).ravel() % 19200
    times = prefixes[:, None] - np.arange(3, 9)
    offset += np.angle(np.vdot(narrow[times], narrow[times + 128])) / (2 * np.pi)
    return 3 * group + sector, start % 19200 * DECIMATION, offset / FFT_SIZE


def demodulate(samples: Array, starts: Array, carrier: float, block_count: int) -> Array:
    """The grids of the subframes at `starts`."""
    advance, tones = 24, np.r_[-6 * block_count : 0, 1 : 6 * block_count + 1]
    firsts = np.add.outer(starts, SYMBOL_STARTS - advance)
    mixer = np.exp(-2j * np.pi * carrier * np.arange(FFT_SIZE)).astype(np.complex64)
    windows = np.lib.stride_tricks.sliding_window_view(samples, FFT_SIZE)[firsts]
    grids = fft.fft(windows * mixer, overwrite_x=True)[..., tones]
    grids *= np.exp(-2j * np.pi * carrier * firsts).astype(np.complex64)[..., None]
    return np.asarray(grids * np.exp(2j * np.pi * advance / FFT_SIZE * tones).astype(np.complex64))


def estimate_channels(grids: Array, cell_id: int) -> tuple[Array, float]:
    """The channels of ports 0 and 1 in each subframe of `grids`, and the noise variance."""
    width, slots = grids.shape[2], 2 * np.arange(10)[:, None] + PILOT_SYMBOLS // 7
    seeds = 1024 * (7 * slots + PILOT_SYMBOLS % 7 + 8) * (2 * cell_id + 1) + 2 * cell_id + 1
    signs = generate_gold_signs(seeds.ravel(), 440).view(np.complex64).reshape(10, 4, 220)
    pilots = signs[np.arange(len(grids)) % 10, :, 110 - width // 12 : 110 + width // 12] / 2**0.5
    channels, differences = [], []
    for port in range(2):
        combs = np.empty((len(grids), width // 3), np.complex64)
        for shift in range(2):
            first = (3 * (port + shift) + cell_id) % 6
            gains = grids[:, PILOT_SYMBOLS[shift::2], first::6] * pilots[:, shift::2].conj()
            combs[:, first // 3 :: 2] = gains.mean(1)
            differences.append(np.mean(abs(gains[:, 0] - gains[:, 1]) ** 2) / 2)
        combs = ndimage.uniform_filter1d(combs, 3, mode="nearest")
        tones = np.arange(width)
        channels.append([np.interp(tones, tones[cell_id % 3 :: 3], comb) for comb in combs])
    return np.array(channels, np.complex64), float(np.mean(differences))


def combine_ports(elements: Array, channels: Array, port_count: int) -> tuple[Array, Array]:
    """The symbols and their noise gains. An Alamouti pair is adjacent on the last axis."""
    if port_count == 1:
        return elements / channels[0], abs(channels[0]) ** -2
    (a, b), even, odd = channels[..., ::2], elements[..., ::2], elements[..., 1::2]
    noise_gains = np.repeat(1 / (abs(a) ** 2 + abs(b) ** 2), 2, -1)
    pairs = np.stack([a.conj() * even + b * odd.conj(), a.conj() * odd - b * even.conj()], -1)
    return pairs.reshape(elements.shape) * noise_gains, noise_gains


def decode_mib(grid: Array, cell_id: int) -> tuple[int, int] | None:
    """The port count and the bandwidth in resource blocks, from the PBCH in `grid`."""
    channels, _ = estimate_channels(grid[None], cell_id)
    symbols, tones = np.nonzero((np.arange(4)[:, None] > 1) | (np.arange(72) % 3 != cell_id % 3))
    scrambling = generate_gold_signs(np.array([cell_id]), 1920).reshape(4, 480)
    for port_count, mask in [(2, 0xFFFF), (1, 0)]:
        values, gains = combine_ports(grid[7 + symbols, tones], channels[:, 0, tones], port_count)
        soft_bits = -(values / gains).astype(np.complex64).view(np.float32) * scrambling
        coded = np.empty((4, 40, 3), np.float32)
        coded[:, INTERLEAVING] = soft_bits.reshape(4, 4, 3, 40).sum(1).swapaxes(1, 2)
        for bits in DECODER.decode(np.tile(coded, (1, 3, 1)), starts_at_zero=False)[:, 40:80]:
            if compute_crc(bits[:24], 0x1021, 16) ^ mask == pack_bits(bits[24:]):
                return port_count, [6, 15, 25, 50, 75, 100][pack_bits(bits[:3])]
    return None


def receive_lte(capture: Array) -> list[Answer]:
    samples = capture[0]
    cell_id, start, carrier = search_cell(samples)
    starts = np.arange(start, len(samples) - SUBFRAME_LENGTH, SUBFRAME_LENGTH)
    if not (mib := decode_mib(demodulate(samples, starts[:1], carrier, 6)[0], cell_id)):
        return []
    port_count, block_count = mib
    grids = demodulate(samples, starts, carrier, block_count)
    channels, noise = estimate_channels(grids, cell_id)
    symbols, gains = combine_ports(grids[:, DATA_SYMBOLS], channels[:, :, None], port_count)
    # One row for each resource block of the subframes without synchronisation signals.
    shape, has_data = (-1, len(DATA_SYMBOLS), block_count, 12), np.arange(len(grids)) % 5 > 0
    symbols, variances = (
        np.broadcast_to(array, symbols.shape)[has_data]
        .reshape(shape)
        .swapaxes(1, 2)
        .reshape(-1, 96)
        for array in (symbols, 1.5 * noise * gains)
    )
    is_occupied = (abs(symbols) ** 2).mean(1) > 2 * variances.mean(1)
    symbols, variances = symbols[is_occupied], variances[is_occupied]
    power = np.mean(abs(symbols) ** 2 - variances)
    modulation = classify_allocations(symbols / power**0.5, variances / power)
    return [("LTE", cell_id, port_count, modulation)]
