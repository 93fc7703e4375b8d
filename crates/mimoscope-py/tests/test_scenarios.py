import numpy as np
import pytest

import mimoscope

SCENARIO = {"frames": 10, "snr_db": [0, 20], "modulations": ["BPSK", "QPSK"], "symbols": 128}
TOML = "frames = 10\nsnr_db = [0, 20]\nmodulations = ['BPSK', 'QPSK']\nsymbols = 128"


def test_simulation_equals_the_commands_dataset(tmp_path, run_command):
    (scenario := tmp_path / "a.toml").write_text(TOML)
    run_command("simulate", scenario, "--out", tmp_path / "out")
    for source in (scenario, SCENARIO | {"snr_db": np.array([0, 20])}):
        iq, labels = mimoscope.simulate(source)
        assert np.array_equal(iq, np.load(tmp_path / "out" / "iq.npy"))
        assert labels["modulation"].tolist() == ["BPSK", "QPSK"] * 20
        assert labels["snr_db"].tolist() == [0.0] * 20 + [20.0] * 20


def test_function_that_wraps_identify_scores_as_the_built_in_receiver():
    def receive(frames):
        answers = mimoscope.identify(frames, sps=1, modulations=SCENARIO["modulations"])
        return [max(a.probabilities, key=a.probabilities.get) for a in answers]

    custom, built_in = mimoscope.sweep(SCENARIO, receive), mimoscope.sweep(SCENARIO)
    for column in ("snr_db", "actual", "predicted", "count"):
        assert np.array_equal(custom.confusion[column], built_in.confusion[column])
    assert "receive" in custom.report
    assert custom.tx_accuracy is None
    assert len(built_in.tx_accuracy["accuracy"]) == 2


@pytest.mark.parametrize(
    ("answer", "target", "predicted", "accuracy"),
    [
        ("bpsk", "modulation", "BPSK", 0.5),
        ("X", "modulation", "other", 0),
        (None, "modulation", "none", 0),
        (np.int64(2), "tx-antennas", 2, 1),
    ],
)
def test_constant_receiver_scores_its_class(answer, target, predicted, accuracy):
    scenario = SCENARIO | {"link": {"kind": "direct", "tx_antennas": 2}}
    result = mimoscope.sweep(scenario, lambda frames: [answer] * len(frames), target=target)
    assert set(result.confusion["predicted"]) == {predicted}
    assert result.accuracy["accuracy"].tolist() == [accuracy] * 2


@pytest.mark.parametrize(
    ("receiver", "error", "message"),
    [
        (lambda frames: 1 / 0, ZeroDivisionError, "division"),
        (lambda frames: ["BPSK"], ValueError, "1 answers for"),
        (lambda frames: "BPSK", TypeError, "for each frame"),
        (lambda frames: [0] * len(frames), TypeError, "names of modulations"),
        ("likelihood", TypeError, "must be a function"),
    ],
)
def test_receivers_failure_is_raised(receiver, error, message):
    with pytest.raises(error, match=message):
        mimoscope.sweep(SCENARIO | {"frames": 1000}, receiver)


@pytest.mark.parametrize(
    ("scenario", "error", "message"),
    [
        ({"frame": 1}, ValueError, "`frame`: unknown key"),
        ({"snr_db": float("nan")}, ValueError, "`snr_db`"),
        ({"frames": 10**9, "symbols": 4096}, MemoryError, "allocate"),
        ({"symbols": [64, 128]}, ValueError, "one shape"),
        (3, TypeError, "`scenario`"),
        ("absent.toml", FileNotFoundError, "absent.toml"),
    ],
)
def test_bad_scenario_is_named(scenario, error, message):
    with pytest.raises(error, match=message):
        mimoscope.simulate(scenario)


def test_glrt_keeps_its_false_alarm_probability():
    link = {"kind": "direct", "tx_antennas": 1, "pilots": "hadamard:8", "assignment": "first"}
    scenario = {"frames": 4000, "symbols": 0, "snr_db": 10, "modulations": "BPSK", "link": link}
    iq, _ = mimoscope.simulate(scenario)
    options = {"assignment": "first", "max_tx": 2}
    detector = mimoscope.PilotDetector(
        "hadamard:8", method="glrt", pfa=0.1, noise_var=0.1, **options
    )
    is_mimo = detector.count(iq) > 1
    assert is_mimo.mean() == pytest.approx(0.1, abs=4 * np.sqrt(0.09 / 4000))
    statistic = detector.compute_mimo_statistic(iq)
    assert statistic[is_mimo].min() > statistic[~is_mimo].max()

    posterior = mimoscope.PilotDetector("hadamard:8", **options).compute_probabilities(iq)
    assert posterior.shape == (4000, 3)
    assert np.median(posterior[:, 1]) > 0.9
