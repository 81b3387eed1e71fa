"""Sound devices, through PortAudio. Only the live commands import this, so the others work without it."""

import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from rtsep.audio.pulse import Kind, Port, Server, ServerError
from rtsep.errors import InputError

if sys.platform == "win32":
    from rtsep.audio import win32

    win32.protect_handle(2)  # sounddevice redirects standard error as it loads, and click writes to the old handle

try:
    import sounddevice as sd
except OSError:
    raise InputError(
        "live audio needs the PortAudio library. Install it: `apt install libportaudio2` or `dnf install portaudio`"
    ) from None

RATES = 8000, 16000, 22050, 32000, 44100, 48000, 88200, 96000, 192000
CLOSING_TIME = 1  # seconds; with its server gone, PortAudio may never return
APPEARING, LINKING = 1, 5  # seconds that PipeWire may take to list a stream, and to say where it leads
ANY_NUMBER = 32  # of channels: from here on, it is a plug-in's way of saying that it converts
WASAPI = "Windows WASAPI"


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    system: str
    inputs: int
    outputs: int
    rate: int
    port: Port | None = field(default=None, compare=False)  # of the sound server, if that is what it leads to

    def __str__(self) -> str:
        return f'device {self.number} ("{self.name}")'

    def channels(self, kind: Kind) -> int:
        return self.inputs if kind == "input" else self.outputs

    def converts(self, kind: Kind) -> bool:
        """Whether it is a plug-in that takes any number of channels."""
        return self.system == "ALSA" and self.channels(kind) >= ANY_NUMBER

    @property
    def settings(self) -> Any:
        """Unless it is asked to resample, WASAPI takes only the rate that is set in the control panel."""
        return sd.WasapiSettings(auto_convert=True) if self.system == WASAPI else None

    def known(self, kind: Kind) -> bool:
        """Whether its number of channels is real."""
        return bool(self.port) or not self.converts(kind)

    def channels_to_open(self, kind: Kind, used: int) -> int:
        """All that it has, because a system that is asked for fewer may mix the rest into them."""
        return self.channels(kind) if self.known(kind) else max(2, used)

    def works_at(self, rate: int) -> bool:
        check = sd.check_input_settings if self.inputs else sd.check_output_settings
        try:
            check(self.number, min(2, self.inputs or self.outputs), "float32", self.settings, rate)
        except sd.PortAudioError:
            return False
        return True


def _wasapi() -> dict[str, Any] | None:
    """Windows offers each device through four interfaces. The other three emulate this one, or lock the device."""
    return next((system for system in sd.query_hostapis() if system["name"] == WASAPI and system["devices"]), None)


def all_devices() -> list[Device]:
    only = _wasapi()
    devices = [
        Device(
            found["index"],
            found["name"],
            sd.query_hostapis(found["hostapi"])["name"],
            found["max_input_channels"],
            found["max_output_channels"],
            round(found["default_samplerate"]),
        )
        for found in sd.query_devices()
        if not only or found["index"] in only["devices"]
    ]
    if not devices:
        raise InputError("there is no sound device. Plug in the interface, and check that the system lists it")
    return devices


def _port_behind(device: Device, kind: Kind, patience: float) -> Port | None:
    """Opens the device for a moment, and sees whether a stream appears on the sound server."""
    probe = sd.RawInputStream if kind == "input" else sd.RawOutputStream
    with suppress(ServerError, sd.PortAudioError), Server() as server:
        before = server.own_streams(kind)
        with closing(probe(device=device.number, channels=1)):
            opened = time.monotonic()
            while True:
                new = [port for index, port in server.own_streams(kind).items() if index not in before]
                if any(new) or time.monotonic() - opened > (LINKING if new else patience):
                    return next(filter(None, new), None)
                time.sleep(0.01)
    return None


def as_it_is(device: Device, kind: Kind, patience: float = APPEARING) -> Device:
    """With the channels and the rate of what it leads to, in place of those that a plug-in claims."""
    if not device.converts(kind) or not (port := _port_behind(device, kind, patience)):
        return device
    device = replace(device, rate=port.rate, port=port)
    return (
        replace(device, inputs=len(port.positions)) if kind == "input" else replace(device, outputs=len(port.positions))
    )


def default_number(kind: Kind) -> int:
    return int(only[f"default_{kind}_device"] if (only := _wasapi()) else sd.default.device[kind])


def find_device(name: str | None, kind: Kind) -> Device:
    """By number, by name or by part of one. None is the system's default."""
    able = [device for device in all_devices() if device.channels(kind)]
    wanted = str(default_number(kind)) if name is None else name.strip().casefold()
    exact = [device for device in able if wanted in (str(device.number), device.name.casefold())]
    found = exact or [device for device in able if not wanted.isdecimal() and wanted in device.name.casefold()]
    if len(found) > 1:
        raise InputError(f'"{name}" could be {" or ".join(map(str, found))}; give its number')
    if not found:
        what = f"no default {kind} device" if name is None else f'no {kind} device "{name}"'
        raise InputError(f"there is {what}; `rtsep devices` lists those there are")
    return as_it_is(found[0], kind)


class PortAudioStream:
    """A stream whose callback is C. Its block size is left free: a fixed one can repeat old samples."""

    def __init__(
        self, ends: dict[Kind, tuple[Device, int]], rate: int, buffer: float | None, callback: int, data: int
    ) -> None:
        """`ends` has the device and the number of channels of an input, an output, or both in that order.

        `callback` and `data` are addresses, and `buffer` is seconds.
        """
        devices, channels = zip(*ends.values(), strict=True)
        numbers, duplex = [device.number for device in devices], len(ends) > 1
        self.name = " with ".join(map(str, devices))
        try:
            self._stream: Any = sd._StreamBase(
                "duplex" if duplex else next(iter(ends)),
                samplerate=rate,
                blocksize=0,
                device=numbers if duplex else numbers[0],
                channels=channels if duplex else channels[0],
                dtype="float32",
                latency=buffer or "high",
                extra_settings=[device.settings for device in devices] if duplex else devices[0].settings,
                callback=sd._ffi.cast("PaStreamCallback *", callback),
                userdata=sd._ffi.cast("void *", data),
            )
        except sd.PortAudioError as error:
            raise InputError(
                f"cannot open {self.name} at {rate} Hz: {error.args[0]}. "
                "Close other programs that use it, or pick a --rate that `rtsep devices` lists"
            ) from None
        self.latency = float(sum(self._stream.latency) if duplex else self._stream.latency)

    def start(self) -> None:
        try:
            self._stream.start()
        except sd.PortAudioError as error:
            raise InputError(f"cannot start {self.name}: {error.args[0]}") from None

    @property
    def active(self) -> bool:
        try:
            return bool(self._stream.active)
        except sd.PortAudioError:
            return False

    def close(self) -> bool:
        """False if PortAudio hangs. Then it will hang again when the interpreter exits."""

        def stop_and_close() -> None:
            self._stream.stop()
            self._stream.close()

        closing = threading.Thread(target=stop_and_close, daemon=True)
        closing.start()
        closing.join(CLOSING_TIME)
        return not closing.is_alive()
