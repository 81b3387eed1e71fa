"""A PulseAudio server, or PipeWire's stand-in for one.

PortAudio reaches such a server through an ALSA plug-in that claims 32 channels or more for every device, and names a
stream's channels as loudspeakers. The server then mixes by those names. Only a stream that has the device's own names
gets each channel as it is, and that takes libpulse.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from rtsep.audio.libpulse import ffi, library, text
from rtsep.core import native
from rtsep.errors import InputError

Kind = Literal["input", "output"]
T = TypeVar("T")

PATIENCE = 10  # seconds for an answer
BLOCKS = 4  # in a stream's buffer
PRIORITY = 4  # of a stream's thread: real-time, but below the server's own
UNSET = 2**32 - 1


class ServerError(InputError):
    """There is no server, or it refused."""


@dataclass(frozen=True)
class Port:
    """A source or a sink."""

    name: str
    positions: tuple[int, ...]  # what the server calls each channel
    rate: int

    @property
    def plain(self) -> bool:
        """Mono or stereo, the layouts that every program names as the server does."""
        pa = library()
        stereo = pa.PA_CHANNEL_POSITION_FRONT_LEFT, pa.PA_CHANNEL_POSITION_FRONT_RIGHT
        return self.positions in ((pa.PA_CHANNEL_POSITION_MONO,), stereo)


@dataclass(frozen=True)
class Module:
    index: int
    argument: str


class Server:
    """A connection, for one thread at a time. It never starts a server."""

    def __init__(self, client: str = "rtsep") -> None:
        try:
            self.pa = pa = library()
        except OSError:
            raise ServerError("libpulse is not installed") from None
        self.loop = pa.pa_mainloop_new()
        self.context = pa.pa_context_new(pa.pa_mainloop_get_api(self.loop), client.encode())
        try:
            self.require(pa.pa_context_connect(self.context, ffi.NULL, pa.PA_CONTEXT_NOAUTOSPAWN, ffi.NULL) == 0)
            self.wait(lambda: pa.pa_context_get_state(self.context) >= pa.PA_CONTEXT_READY)
            self.require(self._connected)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.pa.pa_context_disconnect(self.context)
        self.pa.pa_context_unref(self.context)
        self.pa.pa_mainloop_free(self.loop)

    @property
    def _connected(self) -> bool:
        return bool(self.pa.pa_context_get_state(self.context) == self.pa.PA_CONTEXT_READY)

    def require(self, success: object) -> None:
        if not success:
            raise ServerError(f"sound server: {text(self.pa.pa_strerror(self.pa.pa_context_errno(self.context)))}")

    def wait(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if time.monotonic() > deadline:
                raise ServerError("the sound server does not answer")
            self.pa.pa_mainloop_prepare(self.loop, 100_000)
            self.pa.pa_mainloop_poll(self.loop)
            self.pa.pa_mainloop_dispatch(self.loop)

    def _ask(self, request: str, *arguments: object, answer: Any = ffi.NULL) -> None:
        operation = getattr(self.pa, f"pa_context_{request}")(self.context, *arguments, answer, ffi.NULL)
        self.require(operation)
        try:
            self.wait(lambda: self.pa.pa_operation_get_state(operation) != self.pa.PA_OPERATION_RUNNING)
        finally:
            self.pa.pa_operation_cancel(operation)
            self.pa.pa_operation_unref(operation)
        self.require(self._connected)

    def _list(self, what: str, struct: str, read: Callable[[Any], T]) -> dict[int, T]:
        """By index."""
        found = {}

        def take(_context: Any, info: Any, _last: int, _user: Any) -> None:
            if info:
                found[info.index] = read(info)

        self._ask(f"get_{what}_info_list", answer=ffi.callback(f"void(void *, {struct} *, int, void *)", take))
        return found

    def ports(self, kind: Kind) -> dict[int, Port]:
        def read(info: Any) -> Port:
            return Port(text(info.name), tuple(info.map.map[0 : info.map.channels]), info.spec.rate)

        return self._list("source" if kind == "input" else "sink", "device_info", read)

    def client_property(self, key: str) -> dict[int, str]:
        return self._list(
            "client", "client_info", lambda info: text(self.pa.pa_proplist_gets(info.proplist, key.encode()))
        )

    def own_streams(self, kind: Kind) -> dict[int, Port | None]:
        """Where each stream of this process leads. PipeWire leaves that open for a moment."""
        what = "source_output" if kind == "input" else "sink_input"
        streams = self._list(what, "stream_info", lambda info: (info.client, info.device))
        processes, ports = self.client_property("application.process.id"), self.ports(kind)
        own = str(os.getpid())
        return {index: ports.get(port) for index, (client, port) in streams.items() if processes.get(client) == own}

    def modules(self) -> list[Module]:
        return list(self._list("module", "module_info", lambda info: Module(info.index, text(info.argument))).values())

    def load(self, module: str, argument: str) -> None:
        indices: list[int] = []
        answer = ffi.callback("void(void *, uint32_t, void *)", lambda _, index, __: indices.append(index))
        self._ask("load_module", module.encode(), argument.encode(), answer=answer)
        if indices == [UNSET]:
            raise ServerError(f"the sound server cannot load {module}")

    def unload(self, module: Module) -> None:
        """One that has already gone is no error."""
        self._ask("unload_module", module.index)


class PulseStream:
    """All the channels of a port, in their own order, through a C callback with PortAudio's signature.

    The server may not move it: if its port goes, it ends, and so never reaches another microphone or a loudspeaker.
    """

    def __init__(self, name: str, port: Port, kind: Kind, rate: int, buffer: float, callback: int, data: int) -> None:
        """`callback` and `data` are addresses, and `buffer` is seconds."""
        self.name, self.latency = name, buffer / BLOCKS if kind == "input" else buffer
        self._server = server = Server()
        pa, channels = server.pa, len(port.positions)
        spec = ffi.new("pa_sample_spec *", [pa.PA_SAMPLE_FLOAT32LE, rate, channels])
        layout = ffi.new("pa_channel_map *", [channels, port.positions])
        self._stream = pa.pa_stream_new(server.context, b"rtsep live", spec, layout)
        self._thread = threading.Thread(target=self._run, daemon=True)
        try:
            server.require(self._stream)
            self._link(channels, callback, data)
            self._connect(port, kind, block=max(1, round(buffer * rate / BLOCKS)) * channels * ffi.sizeof("float"))
        except ServerError as error:
            self.close()
            raise ServerError(f"cannot open {name} at {rate} Hz ({error})") from None

    def _link(self, channels: int, callback: int, data: int) -> None:
        pa = self._server.pa
        self._linked = link = native.ffi.new("rtsep_pulse_link *", {"channels": channels})
        addresses = {"callback": callback, "user": data} | {
            name: int(ffi.cast("uintptr_t", getattr(pa, f"pa_stream_{name}")))
            for name in ("peek", "drop", "begin_write", "write")
        }
        for name, address in addresses.items():
            setattr(link, name, native.ffi.cast("void *", address))
        for event in ("read", "write", "underflow"):
            handler = native.ffi.addressof(native.lib, f"rtsep_pulse_{event}")
            pointers = (ffi.cast("void *", native.address(pointer)) for pointer in (handler, link))
            getattr(pa, f"pa_stream_set_{event}_callback")(self._stream, *pointers)

    def _connect(self, port: Port, kind: Kind, block: int) -> None:
        """`block` is in bytes."""
        server, pa = self._server, self._server.pa
        sizes = {"maxlength": UNSET, "prebuf": UNSET, "tlength": BLOCKS * block, "minreq": block, "fragsize": block}
        flags = pa.PA_STREAM_START_CORKED | pa.PA_STREAM_DONT_MOVE | pa.PA_STREAM_ADJUST_LATENCY
        request = self._stream, port.name.encode(), ffi.new("pa_buffer_attr *", sizes), flags
        if kind == "input":
            server.require(pa.pa_stream_connect_record(*request) == 0)
        else:
            server.require(pa.pa_stream_connect_playback(*request, ffi.NULL, ffi.NULL) == 0)
        server.wait(lambda: pa.pa_stream_get_state(self._stream) >= pa.PA_STREAM_READY)
        server.require(self.active)

    def _run(self) -> None:
        with suppress(OSError):  # it takes an rtprio limit, which not every user has
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
        self._server.pa.pa_mainloop_run(self._server.loop, ffi.NULL)

    def start(self) -> None:
        uncorking = self._server.pa.pa_stream_cork(self._stream, 0, ffi.NULL, ffi.NULL)
        self._server.require(uncorking)
        self._server.pa.pa_operation_unref(uncorking)
        self._thread.start()

    @property
    def active(self) -> bool:
        return bool(self._server.pa.pa_stream_get_state(self._stream) == self._server.pa.PA_STREAM_READY)

    def close(self) -> bool:
        """True, since this never hangs."""
        if self._thread.is_alive():
            self._server.pa.pa_mainloop_quit(self._server.loop, 0)
            self._thread.join()
        if self._stream:
            self._server.pa.pa_stream_unref(self._stream)
        self._server.close()
        return True
