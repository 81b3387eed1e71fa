"""All the channels of a recording's files, side by side, and which of them are its microphones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rtsep.audio.profile import profile
from rtsep.audio.reading import Source
from rtsep.audio.roles import Kind, Role, kind_by_name, roles_of
from rtsep.core.arrays import Floats
from rtsep.core.blocks import side_by_side
from rtsep.core.names import printable
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES

Picks = Sequence[int | str]
"""Channels by number, from 1, or by name."""

IN_STEP = 0.1  # seconds by which the files of one recorder may differ in length
_DESCRIPTIONS = {
    Kind.MICROPHONE: "a microphone",
    Kind.MIX: "a mix",
    Kind.PAD: "music or effects",
    Kind.DEAD: "dead",
    Kind.UNCLEAR: "unclear",
}


def in_step(first: Source, second: Source) -> bool:
    return first.rate == second.rate and abs(first.seconds - second.seconds) <= IN_STEP


@dataclass(frozen=True)
class Lineup:
    """Channels count from 0, on through the files."""

    files: Sequence[Source]
    title: str  # for messages
    numbers: Sequence[int] | None = None  # that the user knows the channels by, if not 1, 2 and so on

    def number(self, k: int) -> int:
        return self.numbers[k] if self.numbers else k + 1

    @cached_property
    def channels(self) -> list[Source]:
        return [file.pick([k + 1]) for file in self.files for k in range(len(file.channels))]

    @cached_property
    def _own_parts(self) -> list[str]:
        """For each channel, what sets its file's name apart from the others'."""
        words = [file.path.stem.replace("_", " ").replace("-", " ").replace(".", " ").split() for file in self.files]
        own = [" ".join(word for word in stem if not all(word in other for other in words)) for stem in words]
        return [part for part, file in zip(own, self.files, strict=True) for _ in file.channels]

    @cached_property
    def names(self) -> list[str]:
        pairs = zip(self.channels, self._own_parts, strict=True)
        return [printable(channel.track_names[0] or part) for channel, part in pairs]

    def label(self, k: int) -> str:
        return f"{self.number(k)} ({self.names[k]})" if self.names[k] else str(self.number(k))

    def blocks(self) -> Iterator[Floats]:
        return side_by_side(file.blocks() for file in self.files)

    def picked(self, picks: Picks) -> list[int]:
        return [self._pick(pick) for pick in picks]

    def _pick(self, pick: int | str) -> int:
        everything = range(len(self.channels))
        if isinstance(pick, int):
            if pick - 1 not in everything:
                raise InputError(f"{self.title} has {len(everything)} channel(s), so --channels cannot pick {pick}")
            return pick - 1
        wanted = printable(pick).casefold()
        known = [(self.names[k], self._own_parts[k], self.channels[k].path.stem) for k in everything]
        if len(found := [k for k in everything if wanted in map(str.casefold, known[k])]) != 1:
            raise InputError(
                f'{self.title} has {len(found) or "no"} channels named "{printable(pick)}"; '
                f"pick from {', '.join(map(self.label, everything))}"
            )
        return found[0]

    @cached_property
    def roles(self) -> list[Role]:
        """From the sound of the files that are in step, as one recorder's are, and else from their names alone."""
        hints = [part if kind_by_name(part) else name for name, part in zip(self.names, self._own_parts, strict=True)]
        for k, channel in enumerate(self.channels):  # a mixdown that lies beside its tracks' folder
            if len(self.files) > 2 and channel.path.with_suffix("") == self.files[0].path.parent:
                hints[k] = Kind.MIX
        roles = [Role(kind_by_name(hint) or Kind.MICROPHONE) for hint in hints]
        wanted = [self.channels[k] for k, role in enumerate(roles) if role.kind == Kind.MICROPHONE]
        if len(wanted) < 2:
            roles, wanted = [Role(Kind.MICROPHONE)] * len(roles), self.channels
        if all(in_step(channel, wanted[0]) for channel in wanted):
            places = [k for k, channel in enumerate(self.channels) if in_step(channel, wanted[0])]
            blocks = side_by_side(file.blocks() for file in self.files if in_step(file, wanted[0]))
            found = roles_of(profile(blocks, wanted[0].rate, len(places)), [hints[k] for k in places])
            for k, role in zip(places, found, strict=True):
                roles[k] = replace(role, twin=None if role.twin is None else places[role.twin])
        return roles

    def describe(self, role: Role) -> str:
        if role.twin is None:
            return _DESCRIPTIONS[role.kind] + ", only hiss" * role.hisses
        return {
            Kind.COPY: "a copy of {}",
            Kind.CLIPPED: "clipped, so its safety copy {} is used",
            Kind.MICROPHONE: "a microphone, the safety copy of {}",
        }[role.kind].format(self.number(role.twin))

    def _listed(self, roles: Sequence[Role], channels: Sequence[int]) -> str:
        alike: dict[str, list[str]] = {}
        for k in channels:
            alike.setdefault(self.describe(roles[k]), []).append(self.label(k))
        return "; ".join(f"{', '.join(labels)}: {what}" for what, labels in alike.items())

    def fault(self, roles: Sequence[Role]) -> str | None:
        """Why these roles do not say what to separate."""
        microphones, unclear = (
            microphones_among(roles),
            [k for k, role in enumerate(roles) if role.kind == Kind.UNCLEAR],
        )
        listing = f"(channels {self._listed(roles, range(len(roles)))})"
        example = ",".join(str(self.number(k)) for k in sorted(microphones + unclear)[:MOST_MICROPHONES])
        if unclear:
            return (
                f"it is unclear which channels of {self.title} are the microphones {listing}; "
                f"pick them, as in --channels {example}"
            )
        if len(microphones) < 2:
            return (
                f"{self.title} seems to have {len(microphones)} working microphone(s), and separation needs two "
                f"{listing}; if it has more, pick them with --channels"
            )
        if len(microphones) > MOST_MICROPHONES:
            return (
                f"{self.title} has {len(microphones)} microphones {listing}; "
                f"pick up to {MOST_MICROPHONES}, as in --channels {example}"
            )
        return None

    def choice(self, roles: Sequence[Role]) -> str:
        microphones = microphones_among(roles)
        others = self._listed(roles, [k for k in range(len(roles)) if k not in microphones])
        labels = ", ".join(map(self.label, microphones))
        return f"The microphones of {self.title} are channels {labels}" + f". Left out are {others}" * bool(others)

    def sources(self, channels: Sequence[int], roles: Sequence[Role] = ()) -> list[Source]:
        """One for all that are in one file, and else one each. A safety copy has the name of its track."""
        sources = []
        for k in channels:
            source, twin = self.channels[k], roles[k].twin if roles else None
            sources.append(source if twin is None else source.named(self.channels[twin].track_names))
        if any(source.decoder is not sources[0].decoder for source in sources):
            return sources
        whole = replace(sources[0], channels=tuple(source.channels[0] for source in sources))
        return [whole.named([source.track_names[0] for source in sources])]


def microphones_among(roles: Sequence[Role]) -> list[int]:
    """In order. A safety copy takes the place of its track."""
    found = [k for k, role in enumerate(roles) if role.kind == Kind.MICROPHONE]
    return sorted(found, key=lambda k: k if (twin := roles[k].twin) is None else twin)
