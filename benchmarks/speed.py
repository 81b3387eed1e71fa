"""The inner loops beside their fastest peers, on one core and in one run."""

import ctypes
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

import rtsep
from benchmarks import peers
from benchmarks.common import HERE, RATE, Setting, fastest, monologues, parser, table
from benchmarks.talks import Kind

SECONDS, TALK_SECONDS = 40, 60
TWO = "two microphones"
ADF_PRODUCTS = 4 * 400  # a sample, for equations (6) and (9) alone
processor_time = partial(fastest, clock=time.process_time)


def plain_library() -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(suffix=".so") as built:
        flags = "-O3", "-march=native", "-ffast-math", "-fPIC"
        subprocess.run(["cc", *flags, "-c", HERE / "plain_adf.c", "-o", f"{built.name}.o"], check=True)
        subprocess.run(
            ["cc", "-shared", f"{built.name}.o", "-o", built.name], check=True
        )  # without fast-math's start-up code
        return ctypes.CDLL(built.name)


def adf(mix: np.ndarray) -> None:
    library, newest_first = plain_library(), np.ascontiguousarray(mix[::-1].T)
    library.multiply_adds.restype, outputs = ctypes.c_double, np.zeros_like(newest_first)
    count = partial(library.multiply_adds, ctypes.c_long(10**7), ctypes.c_float(0.5), ctypes.byref(ctypes.c_float(1)))
    times = fastest(
        {
            "Plain C loop": lambda: library.plain_adf(
                *(ctypes.c_void_p(x.ctypes.data) for x in (newest_first, outputs)), len(mix), 400
            ),
            "rtsep": lambda: rtsep.Separator(RATE, "vss-adf", 400).process(mix),
            "peak": count,
        },
        7,
    )
    peak = count() / times.pop("peak")
    rows = (
        [name, round(SECONDS / spent), 100 * ADF_PRODUCTS * len(mix) / spent / peak] for name, spent in times.items()
    )
    table(
        ["VSS-ADF, 400 taps, 16 kHz", "Times real time", f"% of the peak, {peak / 1e9:.0f} G multiply-adds a second"],
        rows,
    )


def by_rate(title: str, jobs: dict[int, dict], timer=processor_time, seconds: float = SECONDS) -> None:
    times = {rate: timer(named) for rate, named in jobs.items()}
    rows = ([name, *(1000 * spent[name] / seconds for spent in times.values())] for name in times[RATE])
    table([f"{title}, ms for a second of audio", *(f"{rate // 1000} kHz" for rate in jobs)], rows, 2)


def offline(talks: dict[str, np.ndarray], rate: int) -> dict:
    jobs = {}
    for name, mix in talks.items():
        jobs[f"{name}: AuxIVA, 8192, 30 iterations"] = partial(peers.separate, "AuxIVA", mix, 8192, as_heard=False)
        jobs[f"{name}: rtsep, one core"] = partial(rtsep.separate, mix, rate, threads=1)
        jobs[f"{name}: rtsep, two cores"] = partial(rtsep.separate, mix, rate)
    return jobs


def streams(talks: dict[str, np.ndarray], rate: int) -> dict:
    jobs = {name: partial(rtsep.separate, mix, rate, stream=True) for name, mix in talks.items()}
    return jobs | {"vss-adf, two": partial(rtsep.separate, talks[TWO], rate, "vss-adf")}


def conversations(speech: Path, rate: int) -> dict[str, np.ndarray]:
    kinds = {TWO: Kind(), "four microphones": Kind(talkers=4), "a pair on a table": Kind("table")}
    voices = monologues(speech, 4, TALK_SECONDS, 11)
    mixes = {name: kind.talk(voices, TALK_SECONDS, 11).mix for name, kind in kinds.items()}
    return {name: resample_poly(mix, rate, RATE).astype(np.float32) for name, mix in mixes.items()}


def echo(microphones: np.ndarray, far: np.ndarray, rate: int) -> dict:
    taps, one = rate * 128 // 1000, microphones[:, 0].copy()
    return {
        "SpeexDSP, 128 ms": lambda: peers.speex(one, far, rate, taps),
        "rtsep --linear, 128 ms": lambda: rtsep.EchoCanceller(rate, 1, linear=True, taps=taps).process(one, far),
        "AEC3": lambda: peers.aec3(one, far, rate),
        "rtsep": lambda: rtsep.EchoCanceller(rate, 1).process(one, far),
        "rtsep, two microphones": lambda: rtsep.EchoCanceller(rate, 2).process(microphones, far),
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=(parts := ["adf", "offline", "stream", "echo"]), choices=parts)
    options, setting = arguments.parse_args(), Setting("table", turns=False, movement=0.04, seconds=SECONDS)
    scene, far = setting.scene(options.speech, 11), setting.voices(options.speech, 11)[0]
    audio = {
        rate: [resample_poly(x, rate, RATE).astype(np.float32) for x in (scene.mix, far)] for rate in (RATE, 48000)
    }
    if "adf" in options.only:
        adf(scene.mix)
    talks = {rate: conversations(options.speech, rate) for rate in audio}
    if "offline" in options.only:
        jobs = {rate: offline(mixes, rate) for rate, mixes in talks.items()}
        by_rate("Files", jobs, partial(fastest, repeats=2), TALK_SECONDS)
    if "stream" in options.only:
        by_rate("Streams", {rate: streams(mixes, rate) for rate, mixes in talks.items()}, seconds=TALK_SECONDS)
    if "echo" in options.only:
        by_rate("Echo", {rate: echo(*pair, rate) for rate, pair in audio.items()})


if __name__ == "__main__":
    main()
