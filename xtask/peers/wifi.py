"""A receiver of 802.11a, n and ac at 20 MS/s, on the channel's centre, one packet at a time."""

import numpy as np
from scipy import fft, ndimage

from ofdm import (
    Answer,
    Array,
    ViterbiDecoder,
    compute_crc,
    compute_log_likelihood,
    compute_zero_forcing,
    pack_bits,
)

LTF_SIGNS = "++++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++--"
LTF = np.zeros(64, np.float32)
LTF[np.arange(-28, 29)] = ["-0+".index(sign) - 1 for sign in LTF_SIGNS]
LEGACY_LTF = np.where(abs(fft.fftfreq(64, 1 / 64)) <= 26, LTF, 0)
MATCHED_FILTER = fft.fft(fft.ifft(LEGACY_LTF), 512).conj()
PILOTS = np.array([-21, -7, 7, 21])
LEGACY_TONES, HT_TONES = (np.setdiff1d(np.arange(-n, n + 1), [0, *PILOTS]) for n in (26, 28))
DEINTERLEAVED_TONES = LEGACY_TONES.reshape(16, 3).T.ravel()
LTF_MAPPING = np.array([np.roll([1, -1, 1, 1], shift) for shift in range(4)], np.float32)
MODULATIONS = ["BPSK", "QPSK", "QPSK", *["16QAM"] * 2, *["64QAM"] * 3, *["256QAM"] * 2]
# By the RATE field: the modulation, and the data bits in a symbol.
RATES = {
    13: ("BPSK", 24),
    15: ("BPSK", 36),
    5: ("QPSK", 48),
    7: ("QPSK", 72),
    9: ("16QAM", 96),
    11: ("16QAM", 144),
    1: ("64QAM", 192),
    3: ("64QAM", 216),
}
DECODER = ViterbiDecoder([0o133, 0o171])
WINDOW_ADVANCE = 4


def detect_packets(samples: Array) -> tuple[Array, Array]:
    """Where the L-STF's autocorrelation first exceeds 0.75, and its phase step per sample."""
    blocks = samples[:, : samples.shape[1] // 16 * 16].reshape(len(samples), -1, 16)
    products = np.vecdot(blocks[:, :-1], blocks[:, 1:]).sum(0)
    powers = np.vecdot(blocks, blocks).real.sum(0)
    correlation = ndimage.uniform_filter1d(products, 6)
    is_periodic = abs(correlation) > 0.375 * ndimage.uniform_filter1d(powers[:-1] + powers[1:], 6)
    onsets = np.flatnonzero(is_periodic[1:] & ~is_periodic[:-1]) + 1
    return 16 * onsets, np.angle(correlation[onsets]) / 16


def demodulate(samples: Array, starts: Array, phase_step: float) -> Array:
    """The spectra of the symbols at `starts`, by symbol, subcarrier and antenna."""
    times = starts[:, None] + np.arange(64) - WINDOW_ADVANCE
    windows = samples.take(times, 1, mode="clip") * np.exp(-1j * phase_step * times)
    return np.asarray(fft.fft(windows).transpose(1, 2, 0))


def decode_field(symbols: list[Array]) -> Array:
    soft_bits = np.concatenate([symbol[DEINTERLEAVED_TONES] for symbol in symbols])
    return np.asarray(DECODER.decode(soft_bits.reshape(1, -1, 2), starts_at_zero=True)[0])


def read_field(bits: Array, start: int, end: int) -> int:
    return pack_bits(bits[start:end][::-1])


def confirm_modulation(grid: Array, channel: Array, tones: Array, noise: float, name: str) -> bool:
    """Whether the equalised data, with its phase from the squared pilots, fits `name`."""
    weights, noise_gains = compute_zero_forcing(channel[np.r_[tones, PILOTS]])
    streams = np.einsum("kla,ska->skl", weights, grid[:, np.r_[tones, PILOTS]])
    squares = (streams[:, -4:] ** 2 / noise_gains[-4:]).sum((1, 2))
    data = streams[:, :-4] * np.exp(-0.5j * np.unwrap(np.angle(squares)))[:, None, None]
    variances = np.broadcast_to(2 * noise * noise_gains[:-4], data.shape).ravel()
    return bool(compute_log_likelihood(data.ravel(), variances, name) > -8)


def receive_packet(samples: Array, onset: int, step: float) -> tuple[Answer, int] | None:
    """The answer and the last sample of the packet whose L-STF is near `onset`."""
    head = samples[:, onset : onset + 384]
    head = head * np.exp(-1j * step * np.arange(head.shape[1]))
    matched = fft.ifft(fft.fft(head, 512) * MATCHED_FILTER)
    peak = int((abs(matched[:, 64:256] + matched[:, 128:320]) ** 2).sum(0).argmax()) + 64
    step += np.angle(np.vdot(head[:, peak : peak + 64], head[:, peak + 64 : peak + 128])) / 64
    start = onset + peak - 192
    preamble = demodulate(samples, start + np.array([192, 256, 336, 416, 496]), step)
    channel = preamble[:2].mean(0) * LEGACY_LTF[:, None]
    noise = float(np.mean(abs(preamble[0] - preamble[1]) ** 2)) / 2
    fields = np.vecdot(channel, preamble[2:])
    fields *= np.exp(-1j * np.angle(fields[:, PILOTS] @ [1, 1, 1, -1]))[:, None]
    bits = decode_field([fields[0].real])
    if pack_bits(bits[:4]) not in RATES or bits[:18].sum() % 2 or bits[18:].any():
        return None
    name, symbol_bits = RATES[pack_bits(bits[:4])]
    end = start + 400 + 80 * -(-(22 + 8 * read_field(bits, 5, 17)) // symbol_bits)
    standard, count, first, tones, channel = "802.11a/g", 1, 400, LEGACY_TONES, channel[..., None]
    is_rotated = (abs(fields.imag) - abs(fields.real))[:, LEGACY_TONES].sum(1) > 0
    if symbol_bits == 24 and is_rotated[2]:
        is_ht = is_rotated[1]
        bits = decode_field([fields[1].imag if is_ht else fields[1].real, fields[2].imag])
        if compute_crc(bits[:34], 7, 8, 255) ^ 255 != pack_bits(bits[34:42]):
            return None
        if is_ht:
            extra_streams, mcs = divmod(read_field(bits, 0, 7), 8)
        else:
            extra_streams, mcs = read_field(bits, 10, 13), read_field(bits, 28, 32)
        standard, count, tones = "802.11n" if is_ht else "802.11ac", extra_streams + 1, HT_TONES
        name, length = MODULATIONS[mcs], [1, 2, 4, 4][extra_streams]
        training = demodulate(samples, start + 656 + 80 * np.arange(length), step) * LTF[:, None]
        channel = training.transpose(1, 2, 0) @ LTF_MAPPING[:count, :length].T / length
        if not is_ht:
            # All streams share their pilots, so those of the adjacent subcarrier complete the rank.
            channel[PILOTS, :, 1:] = channel[PILOTS + 1, :, 1:]
        first = 640 + 80 * length + (0 if is_ht else 80)
    grid = demodulate(samples, np.arange(start + first + 16, end, 80), step)
    is_confirmed = confirm_modulation(grid, channel, tones, noise, name)
    return (standard, None, count, name if is_confirmed else ""), end


def receive_wifi(samples: Array) -> list[Answer]:
    answers, end = [], 0
    for onset, step in zip(*detect_packets(samples), strict=True):
        if onset > end and (packet := receive_packet(samples, int(onset), float(step))):
            answer, end = packet
            answers.append(answer)
    return answers
