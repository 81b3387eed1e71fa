"""Times every command and Python entry point as a whole process, with its peak memory, for each instruction set.

The whole table, with an hour of audio at both rates, takes hours; the options choose a part.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.signal import resample_poly

import rtsep
from benchmarks.common import RATE, Setting, monologues, parser, table
from benchmarks.talks import Kind
from rtsep.core.native import instruction_sets

LOAD = "import rtsep, soundfile; x, rate = soundfile.read('mix.wav', dtype='float32'); "
BLOCK_SIZES = 16, 256, 4096
MORE_MICROPHONES = 4, 8

# A command line, or Python.
ENTRIES = {
    "--help": "--help",
    "demo": "demo --force",
    "separate": "separate mix.wav --force",
    "separate --jobs 1": "separate mix.wav --force --jobs 1",
    "separate --stream": "separate mix.wav --force --stream",
    **{
        f"separate{how}, {count} microphones": f"separate mix{count}.wav --force{how}"
        for how in ("", " --stream")
        for count in MORE_MICROPHONES
    },
    "separate, a pipe": "separate - --stream -o -",
    "separate --method vss-adf": "separate mix.wav --force --method vss-adf",
    "separate, two recorders": "separate first.wav second.wav --force",
    "separate --report": "separate mix.wav --force --report page.html",
    "separate --labels": "separate mix.wav --force --labels turns.json",
    "separate --mix": "separate mix.wav --force --mix episode.wav",
    "separate --clips": "separate mix.wav --force --clips clips",
    "separate --align": "separate first.wav second.wav --force --align",
    "inspect": "inspect mix.wav",
    "inspect, 8 microphones": "inspect mix8.wav",
    "separate, 4 files, 1 job": "separate folder --force --jobs 1",
    "separate, 4 files, 2 jobs": "separate folder --force --jobs 2",
    "cancel": "cancel mix.wav --reference played.wav --force",
    "cancel, diffusion": "cancel mix.wav --reference played.wav --force --echo-method diffusion",
    "identify, diffusion": "identify played.wav talker1.wav --taps 4000 --force --method diffusion",
    "identify": "identify played.wav talker1.wav --taps 4000 --force",
    "simulate": "simulate played.wav first.wav -o made --force",
    "evaluate": "evaluate .",
    "rtsep.separate": LOAD + "rtsep.separate(x, rate)",
    "rtsep.turns": LOAD + "rtsep.turns(x, rate)",
    **{
        f"Separator, {n} frames": LOAD
        + f"s = rtsep.Separator(rate)\nfor t in range(0, len(x), {n}): s.process(x[t:t+{n}])"
        for n in BLOCK_SIZES
    },
    "EchoCanceller": LOAD + "rtsep.EchoCanceller(rate).process(x, soundfile.read('played.wav', dtype='float32')[0])",
}


@cache
def conversation(speech: Path, talkers: int) -> np.ndarray:
    return Kind(talkers=talkers).talk(monologues(speech, talkers, 37, 12), 37, 12).mix


def prepare(folder: Path, speech: Path, rate: int, seconds: int) -> None:
    setting = Setting("podcast", turns=True, movement=0.04, seconds=37)
    scene, far = setting.scene(speech, 12), setting.voices(speech, 12)[0]
    parts = {"mix": scene.mix, "played": far, "first": scene.mix[:, 0], "second": scene.mix[:, 1]}
    parts |= {"talker1": scene.talker1, "talker2": scene.talker2}
    parts |= {f"mix{count}": conversation(speech, count) for count in MORE_MICROPHONES}
    for name, audio in parts.items():
        own_rate = 44100 if name == "second" else rate
        audio = np.roll(resample_poly(audio, own_rate, RATE), -round(own_rate * 2.6), 0)
        channels = audio.size // len(audio)
        with sf.SoundFile(
            folder / f"{name}.wav", "w", own_rate, channels, "PCM_24", format="RF64" if channels > 4 else "WAV"
        ) as file:
            while left := seconds * own_rate - file.frames:
                file.write(audio[:left])
    (folder / "folder").mkdir()
    for number in range(4):
        (folder / "folder" / f"{number}.wav").hardlink_to(folder / "mix.wav")


def measure(folder: Path, entry: str, isa: str, processor: bool) -> str:
    """The peak is that of the largest process. A small parent starts it, because a child inherits its parent's peak."""
    selection = f"import rtsep.core.native as n; n.select_instruction_set('{isa}'); "
    code, arguments = (entry, []) if entry.startswith(LOAD) else ("import rtsep.cli; rtsep.cli.main()", entry.split())
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "status = subprocess.call(sys.argv[1:], stdout=-3, stderr=-3); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(status, time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", parent, sys.executable, "-c", selection + code, *arguments]
    before = set(folder.rglob("*.wav"))
    os.sync()
    time.sleep(0.05)
    with (folder / "mix.wav").open("rb") as source:
        status, waited, worked, peak = subprocess.check_output(command, cwd=folder, stdin=source).split()
    for made in set(folder.rglob("*.wav")) - before:  # an hour's outputs would fill the disk
        made.unlink()
    spent = float(worked if processor else waited)
    return f"{spent:.{2 * (spent < 30)}f} s, {int(peak) // 1024} MB" if status == b"0" else "refused"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=int, nargs="+", default=[1, 60, 3600])
    arguments.add_argument("--rates", type=int, nargs="+", default=[16000, 48000])
    arguments.add_argument("--isa", nargs="+", default=instruction_sets(), choices=instruction_sets())
    arguments.add_argument("--only", nargs="+", default=list(ENTRIES), choices=ENTRIES, metavar="ENTRY")
    arguments.add_argument(
        "--processor", action="store_true", help="the processor's time on all threads, not the clock's"
    )
    options = arguments.parse_args()
    compileall.compile_dir(Path(rtsep.__file__).parent, quiet=1)  # as pip does
    sizes, cells = [(rate, seconds) for rate in options.rates for seconds in options.seconds], {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), options.speech, *size)
            for isa in options.isa:
                for name in options.only:
                    cells[isa, name, size] = measure(Path(folder), ENTRIES[name], isa, options.processor)
                    print(isa, name, size, cells[isa, name, size], sep=" | ", file=sys.stderr)
    for isa in options.isa:
        header = [isa, *(f"{seconds} s at {rate // 1000} kHz" for rate, seconds in sizes)]
        table(header, ([name, *(cells[isa, name, size] for size in sizes)] for name in options.only))


if __name__ == "__main__":
    main()
