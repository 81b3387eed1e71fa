"""A private PulseAudio server with null sinks, so that real PortAudio can run without a sound card."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile as sf

from tests.support import COMMAND, RATE

# The channels of the four-channel sinks keep the server's own names, which no ALSA stream has.
INPUT_SINKS = {"desk": 2, "rack": 4}
OUTPUT_SINKS = {"phones": 2, "surround": 4}
USB = "usb_a", "usb_b", "usb_c"  # mono devices, one for each channel of the sink "usb"
SINKS = {**INPUT_SINKS, **OUTPUT_SINKS, "usb": len(USB)}
AS_IT_IS = "--raw", "--format=float32le", "--no-remap", "--no-remix"
BUFFER = 300  # ms: enough for a machine that has much else to do
PATIENCE = 60  # seconds


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class SoundServer:
    """What is played into an input's sink comes out of the input device of the same name."""

    def __init__(self, folder, rate):
        self.folder, self.rate, self.command, self._children = folder, rate, COMMAND, []
        (folder / "asound.conf").write_text("pcm.default { type null }\n")
        for name in INPUT_SINKS:
            self.add_device(name, f"{name}.monitor")
        for name in (*OUTPUT_SINKS, *USB):
            self.add_device(name, name)
        (folder / "client.conf").write_text("autospawn = no\n")
        self.environment = {
            **os.environ,
            **dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(folder)),
            **dict.fromkeys(("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), f"unix:path={folder}/no-bus"),
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_CLIENTCONFIG": f"{folder}/client.conf",
            "ALSA_CONFIG_PATH": f"{folder}/asound.conf",
            "JACK_NO_START_SERVER": "1",
        }

    def add_device(self, name, port):
        with (self.folder / "asound.conf").open("a") as settings:
            settings.write(f'pcm.{name} {{ type pulse device "{port}" }}\n')

    def modules(self):
        for name, channels in SINKS.items():
            layout = "channel_map=aux0,aux1,aux2" if name == "usb" else ""
            yield (
                f"module-null-sink sink_name={name} channels={channels} {layout} "
                f"rate={self.rate} format=float32le norewinds=1"
            )
        for k, name in enumerate(USB):
            yield (
                f"module-remap-source source_name={name} master=usb.monitor "
                f"master_channel_map=aux{k} channels=1 channel_map=mono remix=no"
            )

    def boot(self):
        modules = *self.modules(), f"module-native-protocol-unix socket={self.folder}/socket auth-anonymous=1"
        flags = "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"
        self.process = self.start(
            "pulseaudio", *flags, *(f"--load={module}" for module in modules), stderr=subprocess.DEVNULL
        )
        wait_for(lambda: self.pactl("info"))

    def start(self, *arguments, **options):
        self._children.append(subprocess.Popen(list(map(str, arguments)), env=self.environment, **options))
        return self._children[-1]

    def pactl(self, *arguments):
        return self.start("pactl", *arguments, stdout=-1, stderr=subprocess.DEVNULL, text=True).communicate()[0]

    def rtsep(self, *arguments, **options):
        return self.start(
            *self.command, *arguments, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        )

    def live(self, folder, *arguments, **options):
        """Returns once audio is being recorded."""
        live = self.rtsep("live", "--buffer", BUFFER, "--record", folder, "--json", *arguments, **options)

        def recording():
            assert live.poll() is None, live.communicate()
            return any(path.stat().st_size > 8000 for path in folder.glob("*.separated.wav"))

        wait_for(recording)
        return live

    def play(self, sink, audio):
        path = self.folder / f"{sink}.raw"
        np.pad(audio, ((0, 0), (0, SINKS[sink] - audio.shape[1]))).astype("<f4").tofile(path)
        layout = f"--rate={self.rate}", f"--channels={SINKS[sink]}"
        return self.start(
            "pacat", "-d", sink, *AS_IT_IS, *layout, "--latency-msec=1000", path, stderr=subprocess.DEVNULL
        )

    def capture(self, source, channels):
        """Returns a function that ends the capture, and returns its audio."""
        path, layout = self.folder / f"{source}.heard", (f"--rate={self.rate}", f"--channels={channels}")
        path.unlink(missing_ok=True)
        process = self.start("parec", "-d", source, *AS_IT_IS, *layout, "--latency-msec=50", path)
        wait_for(lambda: path.exists() and path.stat().st_size)

        def heard():
            process.terminate()
            process.wait()
            samples = np.fromfile(path, "<f4")
            return samples[: len(samples) // channels * channels].reshape(-1, channels)

        return heard

    def close(self):
        for child in reversed(self._children):
            child.kill()
            child.wait()


@contextmanager
def sound_server(rate=RATE):
    with TemporaryDirectory(prefix="pulse") as folder:  # a short path, for the socket
        server = SoundServer(Path(folder), rate)
        try:
            server.boot()
            yield server
        finally:
            server.close()


def finish(live, status=0):
    """The summary and the messages."""
    out, messages = live.communicate(timeout=PATIENCE)
    assert live.returncode == status, messages
    assert "Traceback" not in messages
    return json.loads(out), messages


def take(folder):
    return [sf.read(path, dtype="float32")[0] for path in sorted(folder.glob("*.wav"))]
