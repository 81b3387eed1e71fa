"""What each channel of a desk's or a field recorder's file is: a microphone, a mix, a copy, a pad, or nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from rtsep.audio.desk import Desk
from rtsep.audio.profile import SHORTEST, Profile
from rtsep.core.channels import DEAD
from rtsep.core.names import names_somebody

# Shares of a channel's power that a sum of the others leaves unexplained.
EXACT = 0.04  # a mix or a copy, even behind a compressor or a codec
PROCESSED = 0.3  # a mix of channels that were each equalised and compressed; or one of a tight array
APART = 0.5  # microphones that are no such array

MUSICAL = 0.52  # how far partials are held into the next frame, in a quarter of the frames. Speech stays under 0.4
SYLLABIC = 3.5  # dB by which speech changes in level from one frame to the next, at least
ACTIVE, RESTING = 1e-2, 1e-7  # of a channel's loud frames: sound, and less than any room has
JINGLE = 10  # seconds of a voice, in all, that are surely no caller
LOUDER = 1.25  # power ratio

_MIX = re.compile(r"(?<![a-z])(tr)?(mix(down)?[lr]?|master[lr]?|program|pgm|l[ _+-]?r)(?![a-z])", re.IGNORECASE)
_PAD = re.compile(
    r"(?<![a-z])((sound|smart)?pads?|jingles?|s?fx|music|sounds|soundboard|playback|ltc|timecode)[lr]?(?![a-z])",
    re.IGNORECASE,
)


class Kind(StrEnum):
    MICROPHONE = "microphone"
    MIX = "mix"
    COPY = "copy"
    CLIPPED = "clipped"  # and its safety copy is not
    PAD = "pad"
    DEAD = "dead"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Role:
    kind: Kind
    twin: int | None = None  # what a copy repeats; and a clipped channel and its safety copy name each other
    hisses: bool = False


def kind_by_name(name: str) -> Kind | None:
    return Kind.MIX if _MIX.search(name) else Kind.PAD if _PAD.search(name) else None


def _sum_or_copy(desk: Desk, k: int, left: list[int], spare: list[int]) -> Role:
    """A copy is explained as well by one channel as by all."""
    (alone, twin), together = min((desk.unexplained(k, [j])[1], j) for j in left), desk.unexplained(k, left + spare)[1]
    return Role(Kind.COPY, twin) if alone <= together + min(together + EXACT / 10, EXACT / 2) else Role(Kind.MIX)


def _take_out_sums(desk: Desk, channels: list[int], spare: list[int]) -> dict[int, Role]:
    """The channel that the others explain best goes first: beside a mix, its microphones look like sums too."""
    left, known = list(channels), dict.fromkeys(channels, (0.0, 0.0))
    while len(left) > 1:
        for k in (k for k in left if known[k][0] <= APART):  # with fewer sources it can only grow
            known[k] = desk.unexplained(k, [j for j in (*left, *spare) if j != k])
        if not (sums := [k for k in left if known[k][0] <= PROCESSED]):
            break
        left.remove(min(sums, key=lambda k: known[k][1]))
    tight = len(left) < 2 or min(known[k][0] for k in left) < APART
    return {
        k: Role(Kind.UNCLEAR) if tight and known[k][0] > EXACT else _sum_or_copy(desk, k, left, spare)
        for k in channels
        if k not in left
    }


def _by_sound(profile: Profile, desk: Desk, channels: list[int], names: Sequence[str]) -> dict[int, Role]:
    """Microphones hear a room, and each other's talkers. A pad hears neither."""
    if len(profile.powers) * profile.period < SHORTEST:
        return dict.fromkeys(channels, Role(Kind.MICROPHONE))
    speech, tone, in_room, seconds = {}, {}, [], {}
    for k in channels:
        powers = profile.powers[:, k]
        loud = np.quantile(powers[powers > powers.max() * ACTIVE**2], 0.9)
        active, changes = powers > ACTIVE * loud, np.abs(np.diff(10 * np.log10(powers + 1e-20), prepend=0))
        musical = np.quantile(profile.held[active, k], 0.75) > MUSICAL
        speech[k] = not musical and np.median(changes[active]) > SYLLABIC
        tone[k], seconds[k] = np.mean(powers > RESTING * loud) > 0.9, active.sum() * profile.period
        in_room += [k] * bool(speech[k] or (tone[k] and not musical))

    def kind(k: int) -> Kind:
        if (speech[k] or tone[k]) and any(desk.share_sound(k, j) for j in in_room if j != k):
            return Kind.MICROPHONE
        if not speech[k]:
            return Kind.PAD
        return Kind.MICROPHONE if tone[k] or names_somebody(names[k]) else Kind.UNCLEAR

    kinds = {k: kind(k) for k in channels}
    enough = list(kinds.values()).count(Kind.MICROPHONE) >= 2
    for k in (k for k in channels if kinds[k] == Kind.UNCLEAR):
        kinds[k] = Kind.MICROPHONE if not enough else Kind.PAD if seconds[k] < JINGLE else Kind.UNCLEAR
    if Kind.MICROPHONE not in kinds.values():  # no desk has only pads, so this is something other than talk
        return dict.fromkeys(channels, Role(Kind.MICROPHONE))
    return {k: Role(kind) for k, kind in kinds.items()}


def _among_copies(profile: Profile, copies: list[int]) -> dict[int, Role]:
    """The loudest of one microphone's copies is its own track. A quieter one is used if that clips and it does not."""
    powers, clips = profile.powers.mean(0), profile.clipped.sum(0)
    main = next(k for k in copies if LOUDER * powers[k] >= powers[copies].max())
    used = min(copies, key=lambda k: (clips[k], k != main, -powers[k]))
    roles = dict.fromkeys(copies, Role(Kind.COPY, main)) | {main: Role(Kind.MICROPHONE)}
    return roles if used == main else roles | {main: Role(Kind.CLIPPED, used), used: Role(Kind.MICROPHONE, main)}


def roles_of(profile: Profile, names: Sequence[str]) -> list[Role]:
    """A channel's name counts where it says what the channel is, and two others are left to be the microphones."""
    powers, everything = profile.powers.mean(0), range(len(names))
    silent = ~profile.sounding.any(0) | (powers < DEAD * powers.max())
    hissing = profile.hissing & ~silent
    roles = {k: Role(Kind.DEAD, hisses=bool(hissing[k])) for k in everything if silent[k] or hissing[k]}
    named = {k: Role(kind) for k in everything if k not in roles and (kind := kind_by_name(names[k]))}
    roles |= named if len(names) - len(roles) - len(named) >= 2 else {}
    if left := [k for k in everything if k not in roles]:
        pads = [k for k, role in roles.items() if role.kind == Kind.PAD]
        desk = Desk(profile, left + pads)
        sums = _take_out_sums(desk, left, pads)
        roles |= sums | _by_sound(profile, desk, [k for k in left if k not in sums], names)
        for k in (k for k in left if k not in sums):
            family = sorted([k, *(j for j, role in sums.items() if role.twin == k)])
            is_microphone = roles[k].kind == Kind.MICROPHONE
            roles |= _among_copies(profile, family) if is_microphone else dict.fromkeys(family, roles[k])
    return [roles[k] for k in everything]
