"""Compares a small PyTorch network on raw symbols with mimoscope's receiver: pytorch.py OUT.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import torch
from numpy.typing import NDArray

import mimoscope

LINK = {"kind": "direct", "tx_antennas": 1, "rx_antennas": 1}
SCENARIO = {"snr_db": [0, 5, 10, 15, 20], "symbols": 128, "link": LINK}


def to_tensor(frames: NDArray[np.complex64]) -> torch.Tensor:
    """[frames, 2, symbols], at unit power."""
    scaled = frames / np.sqrt(np.mean(np.abs(frames) ** 2, axis=2, keepdims=True))
    return torch.from_numpy(np.concatenate([scaled.real, scaled.imag], axis=1))


iq, labels = mimoscope.simulate(SCENARIO | {"seed": 1, "frames": 400})
classes, indices = np.unique(labels["modulation"], return_inverse=True)
inputs, targets = to_tensor(iq), torch.from_numpy(indices)

# The symbols are independent, so the network averages a function of each.
torch.manual_seed(0)
nn = torch.nn
network = nn.Sequential(
    *(nn.Conv1d(2, 32, 1), nn.ReLU(), nn.Conv1d(32, 32, 1), nn.ReLU(), nn.AdaptiveAvgPool1d(1)),
    *(nn.Flatten(), nn.BatchNorm1d(32), nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, len(classes))),
)
optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
for _ in range(1000):
    batch = torch.randint(len(inputs), (64,))
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
    optimiser.step()
network.eval()


def classify(frames: NDArray[np.complex64]) -> list[str]:
    with torch.no_grad():
        return list(classes[network(to_tensor(frames)).argmax(dim=1).numpy()])


test = SCENARIO | {"seed": 2, "frames": 100}
results = {"network": mimoscope.sweep(test, classify), "mimoscope": mimoscope.sweep(test)}
for name, result in results.items():
    snr_db, accuracy = result.accuracy["snr_db"], result.accuracy["accuracy"]
    print(name, accuracy)
    plt.plot(snr_db, accuracy, "o-", label=name)
    plt.fill_between(snr_db, result.accuracy["ci_low"], result.accuracy["ci_high"], alpha=0.2)
plt.gca().set(xlabel="SNR (dB)", ylabel="Accuracy")
plt.legend()
plt.savefig(sys.argv[1] if len(sys.argv) > 1 else "pytorch.png")
