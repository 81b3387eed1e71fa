"""A virtual microphone for each talker: a sink to play the tracks into, and a source for each of its channels.

The server keeps them after their maker has died. So each module's argument names its run, and a run's connection has
that name too: whatever belongs to a run with no connection is a leftover.
"""

import random
import re
import secrets
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

from rtsep.audio.pulse import Module, Port, Server, ServerError
from rtsep.core.names import LONGEST, numbered
from rtsep.errors import InputError

_RUN = re.compile(r"rtsep\.run=(\w+)")
_SINK = re.compile(r"sink_name=(rtsep\d*)_tracks ")
_UNQUOTED = str.maketrans("'\"\\=", "\u2019\u201d\uff3c\uff1d")  # look-alikes, which the server's parsers take for text
RETRY = 0.2  # seconds, at most, before a run that met another tries again


@dataclass(frozen=True)
class VirtualMicrophones:
    sink: Port
    names: list[str]


def _run_of(module: Module) -> str | None:
    return found[1] if (found := _RUN.search(module.argument)) else None


def _remove(server: Server, doomed: Callable[[str], bool]) -> None:
    """Sources before their sink. The list is read again each time, because PipeWire reuses an index at once."""
    tried = set[Module]()
    while left := [module for module in set(server.modules()) - tried if (run := _run_of(module)) and doomed(run)]:
        module = min(left, key=lambda module: bool(_SINK.search(module.argument)))
        tried.add(module)
        server.unload(module)


def _prefixes_of_others(server: Server, run: str) -> set[str]:
    others = (module for module in server.modules() if _run_of(module) not in (run, None))
    return {found[1] for module in others if (found := _SINK.search(module.argument))}


def _source_names(prefix: str, talkers: Sequence[str]) -> list[str]:
    """The server takes only ASCII in these. Where that leaves nothing, or nothing of its own, a talker has a number."""
    plain = (unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode() for name in talkers)
    words = [re.sub(r"\W+", "_", name).strip("_")[:LONGEST] for name in plain]
    numbers = numbered(len(talkers))
    usable = [word and [*words, *numbers, "tracks"].count(word) == 1 for word in words]
    return [f"{prefix}_{word if good else number}" for word, good, number in zip(words, usable, numbers, strict=True)]


def _properties(description: str, run: str) -> str:
    description = description.translate(_UNQUOTED)
    return f"\"device.description='{description}' rtsep.run={run}\""


def _make_sink(server: Server, run: str, talkers: int, rate: int) -> str:
    """Returns the prefix of this run's names: rtsep, or while another run has that, rtsep2 and so on."""
    layout = (
        f"rate={rate} format=float32le channels={talkers} channel_map={','.join(f'aux{k}' for k in range(talkers))}"
    )
    while True:
        taken = _prefixes_of_others(server, run)
        prefix = next(name for n in count(1) if (name := f"rtsep{n if n > 1 else ''}") not in taken)
        properties = _properties(f"{prefix} tracks", run)
        # Without norewinds, a new sink sleeps for two seconds before it takes any audio.
        server.load("module-null-sink", f"sink_name={prefix}_tracks {layout} norewinds=1 sink_properties={properties}")
        if prefix not in _prefixes_of_others(server, run):
            return prefix
        _remove(server, run.__eq__)
        time.sleep(random.uniform(0, RETRY))


def _make(server: Server, run: str, talkers: Sequence[str], rate: int) -> VirtualMicrophones:
    prefix = _make_sink(server, run, len(talkers), rate)
    names = _source_names(prefix, talkers)
    for k, name in enumerate(names):
        server.load(
            "module-remap-source",
            f"source_name={name} master={prefix}_tracks.monitor master_channel_map=aux{k} channels=1 channel_map=mono "
            f"remix=no source_properties={_properties(f'{prefix} {talkers[k]}', run)}",
        )
    sinks = {port.name: port for port in server.ports("output").values()}
    return VirtualMicrophones(sinks[f"{prefix}_tracks"], names)


def remove_leftovers(server_needed: bool) -> None:
    """Call it before choosing devices: a leftover may be the system's default microphone."""
    try:
        with Server() as server:
            _remove(server, lambda run: f"rtsep {run}" not in server.client_property("application.name").values())
    except ServerError as error:
        if server_needed:
            raise InputError(
                f"--virtual needs PulseAudio or PipeWire ({error}). On Linux, install and start pipewire-pulse or "
                "pulseaudio. Elsewhere, install a loop-back device (BlackHole on macOS, VB-CABLE on Windows) and give "
                "it as --output"
            ) from None


@contextmanager
def virtual_microphones(talkers: Sequence[str], rate: int) -> Iterator[VirtualMicrophones]:
    run = secrets.token_hex(6)
    with Server(f"rtsep {run}") as server:
        try:
            yield _make(server, run, talkers, rate)
        finally:
            with suppress(ServerError):  # a server that has gone took them with it
                _remove(server, run.__eq__)
