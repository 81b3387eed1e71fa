"""The echo stage beside SpeexDSP and WebRTC's AEC3, as streams: echo removed, with damage to the near end counted.

Then what each part of the diffusion method adds, and with --clips the same cancellers on recordings of real devices.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.signal import correlate, resample

import rtsep
from benchmarks import peers
from benchmarks.common import RATE, fastest, monologues, parser, table
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.simulation import LOUDSPEAKER, Room, heard
from rtsep.separation.settings import ECHO_METHODS

SECONDS, LEVEL = 30, 0.05


def ours(microphone: np.ndarray, far: np.ndarray, **options: object) -> np.ndarray:
    return rtsep.EchoCanceller(RATE, 1, **options).process(microphone, far)


Canceller = Callable[[np.ndarray, np.ndarray], np.ndarray]
CANCELLERS: dict[str, Canceller] = {
    "SpeexDSP, 4096 taps": lambda microphone, far: peers.speex(microphone, far, RATE, 4096),
    "AEC3": lambda microphone, far: peers.aec3(microphone, far, RATE),
    "kalman --linear": partial(ours, linear=True),
    "kalman": partial(ours),
    "diffusion --linear": (DIFFUSION := partial(ours, method="diffusion", linear=True)),
    "diffusion": partial(ours, method="diffusion"),
}
ABLATIONS: dict[str, Canceller] = {
    "--no-decorrelate": partial(DIFFUSION, decorrelate=False),
    "--leak 0": partial(DIFFUSION, leak=0),
    "--leak 0.5, the paper's cap": partial(DIFFUSION, leak=0.5),
    "--nodes 1": partial(DIFFUSION, nodes=1),
    "--nodes 4": partial(DIFFUSION, nodes=4),
}


def cases(speech: Path, seed: int) -> tuple[np.ndarray, dict[str, tuple[np.ndarray, np.ndarray, int, int]]]:
    """The reference, and for each case the echo, the near end and the seconds that are scored."""
    rng = np.random.default_rng(seed)
    room, (far, talker) = Room.draw(LAYOUTS["table"], RATE, rng), monologues(speech, 2, SECONDS, seed)
    speaker, moved, seat = room.responses([LOUDSPEAKER, np.add(LOUDSPEAKER, (-0.3, 0.1, 0)), room.seats[0]])
    clock, scale = np.arange(len(far)) / RATE, LEVEL / heard(far, speaker)[:, 0].std()
    hiss = LEVEL / 100 * rng.standard_normal(len(far))

    def echo(signal: np.ndarray, path: np.ndarray = speaker) -> np.ndarray:
        return scale * heard(signal, path)[:, 0]

    def near(gate: np.ndarray, decibels: float) -> np.ndarray:
        return hiss + heard(talker * gate, seat)[:, 0] * LEVEL / heard(talker, seat)[:, 0].std() * 10 ** (decibels / 20)

    late = np.pad(resample(far, round(len(far) * 1.00015)), (RATE // 10, 0))[: len(far)]
    return far, {
        "First 1-3 s": (echo(far), hiss, 1, 3),
        "Steady": (echo(far), hiss, 15, 29),
        "Double talk": (echo(far), near(clock >= 0, 0), 15, 29),
        "2-5 s after a change": (echo(far * (clock < 15)) + echo(far * (clock >= 15), moved), hiss, 17, 20),
        "100 ms late, 150 ppm": (echo(late), near(clock > 8, 0), 15, 29),
        "Soft talker": (echo(far), near(clock % 5 > 4, -15), 15, 29),
    }


def simulated(cancellers: dict[str, Canceller], speech: Path, seeds: int) -> None:
    found = defaultdict(list)
    for seed in range(seeds):
        far, scenes = cases(speech, seed)
        for name, cancel in cancellers.items():
            for case, (echo, near, start, end) in scenes.items():
                span, heard_by_then = slice(start * RATE, end * RATE), slice((end + 1) * RATE)
                out = cancel((echo + near)[heard_by_then], far[heard_by_then])
                # The target is what each makes of the near end alone, so its own delay and filtering are forgiven.
                # Without a reference, no setting of rtsep's does more than delay it, so a short filter stands in.
                alone = partial(cancel, taps=16) if isinstance(cancel, partial) else cancel
                target = alone(near[heard_by_then], 0 * far[heard_by_then])
                lag = correlate(target[: 2 * RATE + 999], near[: 2 * RATE], "valid").argmax()
                error = (out - target)[lag:][span]
                found[name, case].append(10 * np.log10(np.sum(echo[span] ** 2) / np.sum(error**2)))
    table(["dB", *scenes], ([name, *(np.mean(found[name, case]) for case in scenes)] for name in cancellers))


def recorded(folder: Path, speech: Path) -> None:
    """The microphone's energy over the output's in the second half. Then with a talker added, as in the other table."""
    names = sorted(path.name.removesuffix(".mic.wav") for path in folder.glob("far-only*.mic.wav"))
    found = defaultdict(list)
    for seed, name in enumerate(names):
        pair = [sf.read(folder / f"{name}.{side}.wav")[0] for side in ("mic", "far")]
        microphone, far = (signal[: min(map(len, pair))] for signal in pair)
        talker, half = monologues(speech, 1, len(far) / RATE, seed)[0], slice(len(far) // 2, len(far) - RATE // 20)
        talker *= microphone.std() / talker.std()
        clock = np.arange(len(far)) / RATE
        nears = 0 * talker, talker * (clock > 4), talker * (clock % 3 < 1) * 10 ** (-15 / 20)
        for label, cancel in CANCELLERS.items():
            lag = correlate(cancel(talker, 0 * far)[: 2 * RATE + 999], talker[: 2 * RATE], "valid").argmax()
            errors = [(cancel(microphone + near, far) - cancel(near, 0 * far))[lag:][half] for near in nears]
            found[label].append([10 * np.log10(np.mean(microphone[half] ** 2) / np.mean(x**2)) for x in errors])
    rows = ([label, *np.array(figures)[:, 0], *np.mean(figures, 0)] for label, figures in found.items())
    table(["dB", *names, "Mean", "Double talk", "Soft talker"], rows)


def speed() -> None:
    rows = defaultdict(list)
    for rate in (16000, 48000):
        far = np.random.default_rng(0).standard_normal(5 * rate) / 20

        def run(method: str, rate: int = rate, far: np.ndarray = far) -> None:
            rtsep.EchoCanceller(rate, 1, method=method).process(np.roll(far, 100), far)

        jobs = {method: partial(run, method) for method in ECHO_METHODS}
        for method, seconds in fastest(jobs, clock=time.process_time).items():
            rows[method].append(1000 * seconds / 5)
    table(["ms for a second of audio", "16 kHz", "48 kHz"], ([method, *times] for method, times in rows.items()))


def main() -> None:
    arguments = parser(__doc__, seeds=4)
    arguments.add_argument("--clips", type=Path, help="a folder of far-only*.mic.wav and far-only*.far.wav, at 16 kHz")
    arguments.add_argument(
        "--only", nargs="+", default=(parts := ["peers", "ablation", "clips", "speed"]), choices=parts
    )
    options = arguments.parse_args()
    for part, cancellers in ("peers", CANCELLERS), ("ablation", ABLATIONS):
        if part in options.only:
            simulated(cancellers, options.speech, options.seeds)
    if "clips" in options.only and options.clips:
        recorded(options.clips, options.speech)
    if "speed" in options.only:
        speed()


if __name__ == "__main__":
    main()
