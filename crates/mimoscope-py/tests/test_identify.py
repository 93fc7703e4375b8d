import multiprocessing
import pickle
import re
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.io

import mimoscope


def list_dicts(answers, **changes):
    return [answer.to_dict() | changes for answer in answers]


def simulate_capture():
    link = {"kind": "direct", "tx_antennas": 2, "rx_antennas": 3, "sps": 4}
    scenario = {"frames": 1, "symbols": 2000, "snr_db": 20, "modulations": "QPSK", "link": link}
    return mimoscope.simulate(scenario)[0][0]


def test_recording_gives_the_commands_answers(sample, run_command):
    answers = mimoscope.identify(sample)
    assert list_dicts(answers) == run_command("identify", sample, "--json")
    assert list(answers[0].to_dict()) == list(mimoscope.Answer.__annotations__)
    assert pickle.loads(pickle.dumps(answers[0])).to_dict() == answers[0].to_dict()


@pytest.mark.parametrize(
    ("convert", "options", "flags"),
    [
        (lambda x: x, {}, []),
        (lambda x: x.T.astype(np.complex128), {"sample_rate": 1e6}, ["--sample-rate=1M"]),
        (lambda x: x[0, ::-1], {"modulations": ["BPSK", "QPSK"]}, ["--modulations=BPSK,QPSK"]),
        (lambda x: x, {"start": 1000, "band": (-0.3, 0.3)}, ["--start=1000", "--band=-.3:.3"]),
        (lambda x: (999 * np.stack([x[0].real, x[0].imag])).astype(np.int16), {}, []),
    ],
)
def test_array_gives_the_answers_of_its_file(convert, options, flags, tmp_path, run_command):
    samples, path = convert(simulate_capture()), tmp_path / "a.npy"
    np.save(path, samples)
    answers = mimoscope.identify(samples, **options)
    assert list_dicts(answers, file=str(path)) == run_command("identify", path, "--json", *flags)


@pytest.mark.parametrize("pool", [False, True])
def test_frames_give_the_answers_of_their_file(pool, dataset, tmp_path, run_command):
    np.save(path := tmp_path / "a.npy", dataset[0][-9:])
    expected = run_command("identify", path, "--json", "--sps=1", *["--pool"] * pool)
    answers = mimoscope.identify(dataset[0][-9:], sps=1, pool=pool)
    assert list_dicts(answers, file=str(path)) == expected


def test_symbols_lie_on_the_constellation():
    (answer,) = mimoscope.identify(simulate_capture())
    assert (answer.modulation, answer.tx_antennas, len(answer.symbols)) == ("QPSK", 2, 2)
    assert np.median((answer.symbols**4).real) == pytest.approx(-1, abs=0.2)


def test_constellation_and_pilots_may_be_arrays():
    rng = np.random.default_rng(1)
    points = np.exp(2j * np.pi * np.arange(3) / 3)
    noise = 0.05 * rng.normal(size=(500, 2)) @ [1, 1j]
    samples = rng.choice(points, 500) + noise
    assert (
        mimoscope.identify(samples, sps=1, constellation={"3PSK": points})[0].modulation == "3PSK"
    )

    book = np.fft.fft(np.eye(16))
    frame = np.array([[1, 1], [1, -1], [1j, 1]]) @ book[[2, 5]] + noise[:48].reshape(3, 16)
    assert mimoscope.identify(frame, pilots=book, sps=1)[0].tx_antennas == 2


@pytest.mark.parametrize("compress", [False, True])
def test_files_of_scipy_and_numpy_are_read(compress, tmp_path):
    samples = simulate_capture()
    variables = {"fs": 1e6, "note": "text", "rx": samples.T, "bits": np.arange(9.0)}
    scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=compress)
    (np.savez_compressed if compress else np.savez)(tmp_path / "a.npz", **variables)
    for path in (tmp_path / "a.mat", tmp_path / "a.npz"):
        answers = mimoscope.identify(path, variable="rx")
        assert list_dicts(answers, file=None) == list_dicts(mimoscope.identify(samples))
        with pytest.raises(ValueError, match='several arrays.*"rx"'):
            mimoscope.identify(path)


def test_keywords_are_the_commands_options(program):
    text = subprocess.check_output([program, "identify", "--help"], text=True)
    flags = {
        name.replace("-", "_")
        for name in re.findall(r"^ +(?:-\w, )?--([\w-]+)", text, re.MULTILINE)
    }
    terminal_only = {"json", "follow", "help", "verbose", "threads"}
    assert flags - terminal_only == set(mimoscope.IdentifyOptions.__annotations__)


@pytest.mark.parametrize(
    ("samples", "options", "error", "message"),
    [
        (np.array(["a", "b"]), {}, TypeError, "dtype <U1"),
        (np.zeros(99, object), {}, TypeError, "dtype object"),
        (None, {}, TypeError, "`samples`"),
        (np.zeros((2, 2, 2, 99), complex), {}, ValueError, r"shape \(2, 2, 2, 99\)"),
        (np.zeros((2, 0), complex), {}, ValueError, r"shape \(2, 0\)"),
        (np.full(999, np.nan, complex), {}, ValueError, "not finite"),
        (np.full(999, 1e300j), {"sps": 1}, ValueError, "not finite"),
        (np.ones((99, 999), complex), {}, ValueError, "antennas"),
        (np.ones(999, complex), {"spss": 1}, TypeError, "no option 'spss'"),
        (np.ones(999, complex), {"sps": 0}, ValueError, "`sps` must"),
        (np.ones(999, complex), {"sample_rate": "fast"}, ValueError, "'fast' for `sample_rate`"),
        (np.ones(999, complex), {"modulations": ["QPSK", "X"]}, ValueError, '"X"'),
        (np.ones(999, complex), {"max_tx": 2}, ValueError, "`pilots`"),
        (np.ones(999, complex), {"threads": -1}, ValueError, "`threads`"),
        (np.ones(999, complex), {"start": 5000}, ValueError, "`start` 5000"),
        ("absent.cf32", {}, FileNotFoundError, "absent.cf32"),
    ],
)
def test_bad_input_is_named(samples, options, error, message):
    with pytest.raises(error, match=message):
        mimoscope.identify(samples, **options)


def test_complex64_is_not_copied():
    samples = np.zeros(1 << 20, np.complex64)
    tracemalloc.start()
    mimoscope.identify(samples)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < samples.nbytes / 10


def test_other_threads_run_meanwhile(dataset):
    # With switching disabled, this thread runs again only if the other releases the GIL.
    interval, events = sys.getswitchinterval(), []
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(
            target=lambda: events.append(mimoscope.identify(dataset[0], sps=1))
        )
        worker.start()
        events.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert events[0] == "main"


def name_first_frame(frames):
    return mimoscope.identify(frames, sps=1)[0].modulation


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forked_child_has_workers(dataset):
    expected = name_first_frame(dataset[0][:4])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(name_first_frame, [dataset[0][:4]]).get(60) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("function", ["identify", "sweep", "fit"])
def test_keyboard_interrupt_ends_long_work(function):
    # Each call would take hours, so the timeout only guards against a hang.
    call = {
        "identify": "mimoscope.identify(frames, sps=1, threads=1)",
        "sweep": "mimoscope.sweep({'frames': 10**7})",
        "fit": "Classifier('mlp', epochs=10**12).fit([[0.0], [1.0]], [0, 1])",
    }[function]
    script = f"""
import signal, numpy, mimoscope
from mimoscope import Classifier
frames = numpy.tile(mimoscope.simulate({{'frames': 1, 'symbols': 64}})[0], (3000, 1, 1))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
while True:
    {call}
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=120, check=False
    )
    assert result.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in result.stderr
