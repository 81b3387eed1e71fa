"""rtsep live at 48 kHz on a private PulseAudio server.

Four microphones with synthetic voices are separated, recorded and played while every core is busy, and one of the busy
threads holds the command's GIL. The take is compared with what was played, and with `rtsep separate --stream`.
Then the delay from microphone to output is measured beside a bare pass-through's.
"""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.signal import correlate

from benchmarks.common import table
from tests.live.audio import lag, row_of_talkers
from tests.live.sound_server import SoundServer, finish, sound_server, wait_for
from tests.support import upsampled

RATE = 48000
BUFFER = 50  # ms
LOOP = 24  # seconds after which the conversation repeats

WITH_THE_GIL_HELD = """
import pathlib, sys, threading, time, rtsep.cli
def spin():
    while not any(pathlib.Path(sys.argv[-1]).glob("*.wav")):
        time.sleep(0.1)
    while True:
        sum(range(300_000))  # one call, so the GIL is held throughout
threading.Thread(target=spin, daemon=True).start()
rtsep.cli.main()
"""
PASS_THROUGH = f"""
import sounddevice, time
def copy(source, sink, *_):
    sink[:] = source
with sounddevice.Stream({RATE}, 0, ("desk", "stereo_loop"), 2, "float32", {BUFFER / 1000}, callback=copy):
    print("Listening", flush=True)
    time.sleep(60)
"""


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def differing(first: np.ndarray, second: np.ndarray) -> int:
    """Frames."""
    shared = min(len(first), len(second))
    return int((first[:shared] != second[:shared]).any(1).sum()) + abs(len(first) - len(second))


def endurance(seconds: float, rate: int, buffer: float) -> dict[str, float]:
    mix = upsampled(row_of_talkers(4, LOOP, 3)[0], rate)
    played = np.resize(mix, (round(seconds * rate), 4))
    with sound_server(rate) as server:
        folder, arguments = server.folder / "take", "live --input rack --channels 1,2,3,4 --output phones --json"
        command = *arguments.split(), "--buffer", buffer, "--record", folder
        live = server.start(sys.executable, "-c", WITH_THE_GIL_HELD, *command, stdout=-1, stderr=-1, text=True)
        wait_for(lambda: any(path.stat().st_size > 8000 for path in folder.glob("*.wav")))
        spinners = [server.start(sys.executable, "-c", "while True: pass") for _ in range(os.cpu_count() - 1)]
        playing, memory, loads = server.play("rack", np.pad(played, ((0, rate), (0, 0)))), [], []
        while playing.poll() is None:
            memory.append(megabytes(live.pid))
            loads.append(os.getloadavg()[0])
            time.sleep(0.2)
        live.send_signal(signal.SIGINT)
        summary = finish(live)[0]
        for spinner in spinners:
            spinner.kill()

        microphones, separated = summary["outputs"]
        heard = sf.read(microphones, dtype="float32")[0]
        start = lag(heard[: LOOP * rate, 0], played[:rate, 0])
        misheard = differing(heard[start:][: len(played)], played)
        del heard, played
        offline = server.rtsep("separate", microphones, "--stream", "-o", folder / "again.wav")
        messages = offline.communicate()[1]
        assert offline.returncode == 0, messages
        unlike = differing(*(sf.read(path, dtype="float32")[0] for path in (separated, folder / "again.wav")))
    return {
        "Seconds": summary["seconds"],
        "Load average": float(np.mean(loads)),
        "Dropouts": summary["dropouts"],
        "Frames unlike those played": misheard,
        "Frames unlike separate --stream": unlike,
        "Callback's mean load, %": summary["load_percent"],
        "Its 99.9th percentile, %": summary["peak_load_percent"],
        "MB after a third": memory[len(memory) // 3],
        "MB at the end": memory[-1],
    }


def round_trip(server: SoundServer, *arguments: object) -> float:
    """ms. To have one clock, the output is fed to the second input and timed against the first."""
    pulse = np.random.default_rng(0).uniform(-0.2, 0.2, RATE // 20)
    running = server.start(sys.executable, *arguments, stdout=-1, stderr=-2, text=True)
    assert "Listening" in running.stdout.readline()
    time.sleep(1)
    heard = server.capture("desk.monitor", 2)
    server.play("desk", np.pad(pulse, RATE)[:, None]).wait()
    first, second = heard().T
    running.kill()
    running.wait()
    return 1000 * (correlate(second, pulse).argmax() - correlate(first, pulse).argmax()) / RATE


def delays(repeats: int) -> dict[str, list[float]]:
    with sound_server(RATE) as server:
        for name, layout in ("stereo_loop", "front-left,front-right"), ("other_loop", "aux0,aux1"):
            into_the_second_input = "master=desk channels=2 master_channel_map=front-right,rear-left remix=no"
            server.pactl(
                "load-module", "module-remap-sink", f"sink_name={name} channel_map={layout} {into_the_second_input}"
            )
            server.add_device(name, name)
        live = "-m", "rtsep", "live", "--input", "desk", "--buffer", BUFFER, "--output"
        commands = {
            "Bare pass-through": ("-c", PASS_THROUGH),
            "rtsep live": (*live, "stereo_loop"),
            "rtsep live, to an output with a callback of its own": (*live, "other_loop"),
        }
        return {name: [round_trip(server, *command) for _ in range(repeats)] for name, command in commands.items()}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("--seconds", type=float, default=600)
    arguments.add_argument("--buffer", type=float, default=BUFFER, metavar="MS", help="for the four microphones")
    arguments.add_argument("--delays", type=int, default=5, help="how many times to measure the delay")
    options = arguments.parse_args()
    if options.seconds:
        results = endurance(options.seconds, RATE, options.buffer)
        table(list(results), [list(results.values())])
    if options.delays:
        rows = ([name, *np.quantile(measured, [0, 0.5, 1])] for name, measured in delays(options.delays).items())
        table(["Microphone to output, ms", "Least", "Median", "Most"], rows)


if __name__ == "__main__":
    main()
