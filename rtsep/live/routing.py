"""Which channels of which devices a live session uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtsep.audio.devices import Device, find_device
from rtsep.core.arrays import Floats
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES, check_rate


class Source(NamedTuple):
    input: int  # its place in Routing.inputs
    channel: int  # from 0


@dataclass(frozen=True)
class Output:
    device: Device
    gains: Floats  # (channels, talkers)


@dataclass(frozen=True)
class Routing:
    inputs: list[Device]  # the first sets the pace
    microphones: list[Source]
    references: list[Source]
    output: Output | None
    virtual: bool
    rate: int

    @property
    def sources(self) -> list[Source]:
        return self.microphones + self.references

    def channels(self, place: int) -> int:
        """How many channels an input is opened with."""
        used = max(source.channel + 1 for source in self.sources if source.input == place)
        return self.inputs[place].channels_to_open("input", used)


def spread(talkers: int, channels: int) -> Floats:
    """Gains as (channels, talkers): a channel each or, with too few, the talkers in a row from left to right."""
    if channels >= talkers:
        return np.eye(channels, talkers, dtype=np.float32)
    gains = np.zeros((channels, talkers), np.float32)
    rightward = np.linspace(0, 1, talkers)
    gains[:2] = np.sqrt([1 - rightward, rightward]) if channels > 1 else 1  # at equal power, wherever they sit
    return gains


def _check_channels(device: Device, kind: str, available: int, channels: Sequence[int], options: str) -> None:
    for channel in channels:
        if channel >= available:
            raise InputError(f"{device} has {available} {kind}(s), so no channel {channel + 1}")
        if channels.count(channel) > 1:
            raise InputError(f"channel {channel + 1} of {device} is used twice; see {options}")


def _microphones(names: Sequence[str], channels: Sequence[int] | None) -> list[tuple[Device, int]]:
    """Each one's device, and its channel from 0."""
    count = len(channels) if channels else max(2, len(names))
    if not 2 <= count <= MOST_MICROPHONES:
        raise InputError(f"live takes 2 to {MOST_MICROPHONES} microphones, not {count}; see --input and --channels")
    if len(names) > 1 and len(names) != count:
        raise InputError(f"with {len(names)} inputs, --channels takes one channel of each, not {count}")
    devices = [find_device(name, "input") for name in names] or [find_device(None, "input")]
    if len(devices) == 1:
        if devices[0].inputs < 2:
            raise InputError(f"{devices[0]} is mono; use a two-input interface, or add a second --input")
        return [(devices[0], channel - 1) for channel in channels or (1, 2)]
    if not channels and (twice := [device for device in devices if devices.count(device) > 1]):
        raise InputError(f"two inputs are {twice[0]}; give it once, and pick its microphones with --channels")
    return [(device, channel - 1) for device, channel in zip(devices, channels or [1] * count, strict=True)]


def _references(name: str | None, channels: Sequence[int] | None, first: Device) -> list[tuple[Device, int]]:
    if name is None and not channels:
        return []
    if len(channels or ()) > 2:
        raise InputError("a reference is mono or stereo; give one or two --reference-channels")
    device = first if name is None else find_device(name, "input")
    return [(device, channel - 1) for channel in channels or (1, 2)[: device.inputs]]


def _output(name: str | None, channels: Sequence[int] | None, talkers: int) -> Output | None:
    if name is None:
        if channels:
            raise InputError("--output-channels needs --output")
        return None
    device = find_device(name, "output")
    used = [channel - 1 for channel in channels] if channels else [*range(min(device.outputs, talkers))]
    _check_channels(device, "output", device.outputs, used, "--output-channels")
    gains = np.zeros((device.channels_to_open("output", max(used) + 1), talkers), np.float32)
    gains[used] = spread(talkers, len(used))
    return Output(device, gains)


def route(
    inputs: Sequence[str],
    channels: Sequence[int] | None = None,
    output: str | None = None,
    output_channels: Sequence[int] | None = None,
    reference: str | None = None,
    reference_channels: Sequence[int] | None = None,
    virtual: bool = False,
    rate: int | None = None,
) -> Routing:
    """Channels count from 1. A reference without a device of its own is on the first input."""
    microphones = _microphones(inputs, channels)
    wanted = microphones + _references(reference, reference_channels, microphones[0][0])
    devices = list(dict.fromkeys(device for device, _ in wanted))
    for device in devices:
        used = [channel for where, channel in wanted if where == device]
        _check_channels(device, "input", device.inputs, used, "--channels and --reference-channels")
    sources, talkers = [Source(devices.index(device), channel) for device, channel in wanted], len(microphones)
    rate = check_rate(rate or devices[0].rate, str(devices[0]))
    return Routing(
        devices, sources[:talkers], sources[talkers:], _output(output, output_channels, talkers), virtual, rate
    )
