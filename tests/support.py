"""Audio for the tests, made from the synthetic voices in recordings/, and ways to judge it."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.signal import resample_poly

from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.rooms import Room
from rtsep.evaluation.simulation import simulate

ROOT = Path(__file__).parent.parent
VOICES = sorted((ROOT / "recordings" / "voices").glob("*.flac"))
RATE = 16000
COMMAND = [sys.executable, "-m", "rtsep"]
WINDOWS = sys.platform == "win32"
ENDINGS = [signal.SIGINT] if WINDOWS else [signal.SIGINT, signal.SIGTERM]


def at(seconds, rate=RATE):
    return round(seconds * rate)


@cache
def voice(k, seconds=15):
    """Talks without a break. Each pass through the recording is a little slower, so that it never repeats."""
    audio = sf.read(VOICES[k % 2])[0][:: 1 if k < 2 else -1]
    audio = np.roll(resample_poly(audio, 17 + k, 20), k * RATE) if k > 3 else audio
    passes = [resample_poly(audio, 20 + n, 20) for n in range(int(seconds // 15) + 1)]
    return np.concatenate(passes)[: at(seconds)]


def music(seconds):
    """Chords of plucked notes, at unit power."""
    time = np.arange(at(0.4)) / RATE
    notes = 196 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9, 12, 16], (int(seconds / 0.4) + 1, 3, 1)) / 12)
    tune = sum(np.sin(2 * np.pi * n * notes * time) * np.exp(-2 * n * time) / n for n in range(1, 7))
    tune = (tune.sum(1) * np.minimum(1, 200 * np.minimum(time, time[::-1]))).ravel()[: at(seconds)]
    return tune / tune.std()


def turns(seconds, turn=4):
    """Who may speak: (2, frames), with 0.4 s of overlap at each change."""
    phase = np.arange(at(seconds)) / RATE % (2 * turn)
    return np.clip(
        50 * (turn / 2 + 0.2 - np.abs(np.array([phase, (phase + turn) % (2 * turn)]) - turn / 2 - 0.2)), 0, 1
    )


@cache
def scene(layout="table", seconds=15, taking_turns=False, seed=0, movement=0, snr=45, **changes):
    voices = np.array([voice(0, seconds), voice(1, seconds)]) * (turns(seconds) if taking_turns else 1)
    where = replace(LAYOUTS[layout], **{"rt60": 0.22, **changes})
    return simulate(voices, RATE, where, seed=seed, movement=movement, snr=snr)


def placed(*seats, voices=None, spacing=0.1):
    """The signals of two talkers at these places around a pair of microphones."""
    room = Room.draw(replace(LAYOUTS["table"], spacing=spacing, rt60=0.22), RATE, np.random.default_rng(1))
    return simulate(voices or [voice(0, 10), voice(1, 10)], RATE, room.responses(seats), snr=45).signals


def power_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=float), axis=0) + 1e-30)


def snr(truth, heard):
    """dB for each channel."""
    return power_db(truth) - power_db(heard - truth)


def upsampled(audio, rate):
    return resample_poly(audio, rate, RATE, axis=0).astype(np.float32)


def in_pieces(process, size, *signals):
    return np.concatenate(
        [process(*(s[start : start + size] for s in signals)) for start in range(0, len(signals[0]), size)]
    )


def run(*arguments, **options):
    """The real command, in its own process."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options)


def start(*arguments, **options):
    """The real command, running as in a terminal of its own."""
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, **apart, **options)


def interrupt(process, ending):
    """Signals what `start` started and all its children, as a terminal does."""
    if not WINDOWS:
        os.killpg(process.pid, ending)
        return
    code = (
        "import ctypes; kernel = ctypes.windll.kernel32; kernel.FreeConsole(); "
        f"assert kernel.AttachConsole({process.pid}); kernel.GenerateConsoleCtrlEvent({signal.CTRL_C_EVENT:d}, 0)"
    )
    assert b"AssertionError" not in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr


def file_size_limit(size):
    """For `preexec_fn`, so only on POSIX: past this size, the disk seems full."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def results(outcome):
    assert outcome.exit_code == 0, outcome.output
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def refused(outcome, *words):
    """One plain message that has these words, and exit status 1."""
    assert isinstance(outcome.exception, SystemExit), outcome.exception
    assert outcome.exit_code == 1
    assert len(outcome.stderr.strip().splitlines()) == 1
    assert all(word in outcome.stderr for word in words), outcome.stderr
