"""Opens a routing's devices, joins them to the C callbacks, and notices when one stops."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsep.audio.devices import WASAPI, Device, PortAudioStream
from rtsep.audio.pulse import Kind, Port, PulseStream
from rtsep.core.native import address, ffi, floats, lib, owned
from rtsep.errors import InputError
from rtsep.live.routing import Routing

# All in seconds.
BACKLOG = 20  # of the record
BUFFER = 0.035  # by default, where PortAudio does not choose: what it takes for safe on a sound server
MARGIN = 0.06  # that another input is given to deliver
STALLED = 1.5  # without a callback, after which a device counts as gone
WAKING = 6  # from the start, in which none counts as gone: a server's idle devices sleep for 2 s at a time


@dataclass
class _Running:
    stream: PortAudioStream | PulseStream
    frames: Callable[[Any], int]  # its own, out of the counts
    seen: int = 0
    deadline: float = np.inf


class Wiring:
    def __init__(self, routing: Routing, engine: Any, echo: Any, buffer: float | None, virtual: Port | None) -> None:
        """`buffer` is the seconds of device buffering to ask for, and `virtual` the virtual microphones' sink."""
        self._routing, self._buffer, self._running = routing, buffer, list[_Running]()
        self.margin = round((MARGIN + 2 * (buffer or 0)) * routing.rate) if len(routing.inputs) > 1 else 0
        self.hung = False  # PortAudio did not close
        first, output = routing.inputs[0], routing.output
        # In WASAPI an input and an output are always two devices, which may have two clocks.
        self._duplex = bool(
            output and first.system != WASAPI and not any(map(self._direct_port, (first, output.device)))
        )
        self._reserve = buffer or BUFFER  # seconds, of an output that has a callback of its own
        self.live = self._create(engine, echo, virtual)
        try:
            self._open(virtual)
        except BaseException:
            self.close()
            raise

    def _direct_port(self, device: Device) -> Port | None:
        """The server's port, if the server would mix a PortAudio stream's channels, or might move the stream.

        It moves a stream on the default device when the default changes, and a virtual microphone may become that.
        """
        return device.port if device.port and (self._routing.virtual or not device.port.plain) else None

    def _create(self, engine: Any, echo: Any, virtual: Port | None) -> Any:
        routing, talkers = self._routing, len(self._routing.microphones)
        reserve, outputs = max(1, round(self._reserve * routing.rate)), []
        if routing.output:
            outputs.append((len(routing.output.gains), floats(routing.output.gains), 0 if self._duplex else reserve))
        if virtual:
            outputs.append((talkers, floats(np.eye(talkers, dtype=np.float32)), reserve))
        config = {
            "engine": engine,
            "echo": echo,
            "microphones": talkers,
            "references": len(routing.references),
            "inputs": len(routing.inputs),
            "outputs": len(outputs),
            "source": routing.sources,
            "input_channels": [routing.channels(place) for place in range(len(routing.inputs))],
            "output": outputs,
            "margin": self.margin,
            "backlog": BACKLOG * routing.rate,
            "rate": routing.rate,
        }
        return owned(lib.rtsep_live_create(ffi.new("rtsep_live_config *", config)), lib.rtsep_live_destroy)

    def _open(self, virtual: Port | None) -> None:
        """The first input last, so that the others are running when it starts."""
        routing, output = self._routing, self._routing.output
        played: dict[Kind, tuple[Device, int]] = {"output": (output.device, len(output.gains))} if output else {}
        self._output_latency = 0.0
        if virtual:
            self._add("output", len(played), virtual, "the sink of the virtual microphones", {})
        if output and not self._duplex:
            self._add("output", 0, self._direct_port(output.device), str(output.device), played)
        for place, device in reversed(list(enumerate(routing.inputs))):
            ends: dict[Kind, tuple[Device, int]] = {"input": (device, routing.channels(place))}
            ends |= played if self._duplex and place == 0 else {}
            self._add("input", place, self._direct_port(device), str(device), ends)

    def _add(self, kind: Kind, place: int, port: Port | None, name: str, ends: dict[Kind, tuple[Device, int]]) -> None:
        """Opens the port or, without one, the ends."""
        callback, data, counted = {
            "input": ("rtsep_live_capture", lib.rtsep_live_input, "delivered"),
            "output": ("rtsep_live_play", lib.rtsep_live_player, "played"),
        }[kind]
        rate, hooks = self._routing.rate, (address(ffi.addressof(lib, callback)), address(data(self.live, place)))
        stream = (
            PulseStream(name, port, kind, rate, self._buffer or BUFFER, *hooks)
            if port
            else PortAudioStream(ends, rate, self._buffer, *hooks)
        )
        self._running.append(_Running(stream, lambda counts: getattr(counts, counted)[place]))
        if kind == "output":
            self._output_latency = max(self._output_latency, self._reserve + stream.latency)

    @property
    def latency(self) -> float:
        """Seconds of buffering in the first input and the slowest output."""
        return self._running[-1].stream.latency + self._output_latency

    def start(self) -> None:
        for running in self._running:
            running.stream.start()
        for running in self._running:
            running.deadline = time.monotonic() + WAKING

    def steer(self, place: int, jump: int, drift: float) -> bool:
        """Changes an input's delay. False while the last change is still waiting."""
        return bool(lib.rtsep_live_steer(self.live, place, ffi.new("rtsep_steering *", {"jump": jump, "drift": drift})))

    def counts(self) -> Any:
        counts = ffi.new("rtsep_live_counts *")
        lib.rtsep_live_count(self.live, counts)
        return counts

    def check(self) -> None:
        """Raises if a device has stopped."""
        now, counts = time.monotonic(), self.counts()
        for running in reversed(self._running):
            if (frames := running.frames(counts)) > running.seen:
                running.seen, running.deadline = frames, max(running.deadline, now + STALLED)
            if not running.stream.active or now > running.deadline:
                raise InputError(
                    f"{running.stream.name} stopped delivering audio; check its cable and the sound server"
                )

    def close(self) -> None:
        closed = [running.stream.close() for running in reversed(self._running)]
        self.hung = not all(closed)
        if self.hung:  # its thread may still call back
            ffi.gc(self.live, None)
