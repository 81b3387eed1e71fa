"""What the shared seconds say before any fine measurement: where the pauses are, and whether this is a room or a call.

In a room, both microphones hear every sound within milliseconds. On a call, a track holds the other talker only as a
leak from headphones, which comes late by the network's delay, and often in one direction only.
"""

from collections.abc import Sequence
from itertools import chain, compress, pairwise

import numpy as np

from rtsep.clock.anchors import Anchor, is_pause
from rtsep.clock.narrowband import STEPS, Narrowband
from rtsep.clock.tracker import FAR_OFF, SAME_LEVEL
from rtsep.core.arrays import Doubles

NEIGHBOURS = 20  # anchors on each side of a pause that say how long it is
CLOSE = 2  # anchors apart, between which a dropout seldom lies
FEWEST_PAIRS = 5  # from which a slope is believed
LONGEST_LEAK = 0.52  # seconds by which a call's leak may be late
UNHEARD = 15  # dB beyond all shared sound, at which a track's sound is its own alone
OWN_SOUND = 0.1  # share of a track's loud moments that must be its own alone, for that to be a talker

Stretch = list[Anchor]
"""Anchors with no pause between them."""


def _grouped(anchors: Sequence[Anchor]) -> list[Stretch]:
    groups: list[Stretch] = []
    for anchor in anchors:
        last = groups[-1][-1] if groups else None
        if last is None or is_pause(anchor.delay - last.delay, anchor.time - last.time):
            groups.append([])
        groups[-1].append(anchor)
    return groups


def stretches_of(anchors: Sequence[Anchor]) -> list[Stretch]:
    """An anchor that stands alone is left out."""
    return _grouped([anchor for group in _grouped(anchors) if len(group) > 1 for anchor in group])


def slope_of(stretches: Sequence[Stretch]) -> float:
    """The drift, roughly and however large: the median slope between anchors of one talker (Theil and Sen)."""
    tables = [np.array(stretch) for stretch in stretches]
    differences = [table[k:] - table[:-k] for table in tables for k in range(1, CLOSE + 1)]
    times, delays, levels = np.concatenate(differences).T
    slopes = (delays / times)[np.abs(levels) < SAME_LEVEL]
    return float(np.median(slopes)) if len(slopes) >= FEWEST_PAIRS else 0


def jump_between(earlier: Stretch, later: Stretch, drift: float) -> float:
    """The change of delay across a pause, read from one talker on both sides if there is one."""
    times, delays, levels = (np.array(later[:NEIGHBOURS])[:, None] - earlier[-NEIGHBOURS:]).reshape(-1, 3).T
    alike = np.abs(levels) <= max(SAME_LEVEL, np.abs(levels).min())
    return float(np.median((delays - drift * times)[alike]))


def one_direction(stretches: list[Stretch]) -> tuple[list[Stretch], float]:
    """If a call leaks both ways, the stretches of the first track's talker and the round trip. Otherwise all, and 0.

    The delay then leaps back and forth by one amount as the talkers take turns, which no pauses would do.
    """
    leaps = np.array([later[0].delay - earlier[-1].delay for earlier, later in pairwise(stretches)])
    returns = (np.abs(leaps[1:] + leaps[:-1]) < FAR_OFF) & (np.abs(leaps[1:]) < 2 * LONGEST_LEAK)
    if not returns.any():
        return stretches, 0
    trip = float(np.median(np.abs(leaps[1:][returns])))
    turns = np.sign(leaps) * (np.abs(np.abs(leaps) - trip) < FAR_OFF)  # 1 where the first track's talker takes over
    levels = [np.median([anchor.level for anchor in stretch]) for stretch in stretches]
    if turns @ np.diff(levels) <= 2 * SAME_LEVEL * np.abs(turns).sum():
        return stretches, 0
    firsts = (np.r_[0, turns] >= 0) & (np.r_[turns, 0] <= 0)
    return stretches_of(list(chain.from_iterable(compress(stretches, firsts)))), trip


def _moments(track: Narrowband, start: float, seconds: float) -> Doubles:
    """dB in each quarter of a second."""
    count, size = int(4 * seconds), STEPS // 4
    powers = track.powers[max(0, round(start * STEPS)) :][: count * size]
    return np.asarray(10 * np.log10(np.resize(powers, (count, size)).sum(1) + 1e-30), np.float64)


def leak_direction(first: Narrowband, second: Narrowband, stretches: Sequence[Stretch]) -> int:
    """1 if the second track has a talker whom the first never hears, -1 for the reverse, 0 if both or neither do."""
    moments, shared = [], []
    for stretch in stretches:
        for anchor, following in pairwise(stretch):
            start, seconds = anchor.time - 0.5, following.time - anchor.time
            moments.append(np.array([_moments(first, start, seconds), _moments(second, start + anchor.delay, seconds)]))
            whole_second = 10 * np.log10((10 ** (moments[-1][:, :4] / 10)).sum(1))
            shared.append(whole_second[0] - whole_second[1])
    levels, (low, high) = np.concatenate(moments, 1), np.quantile(shared, [0.1, 0.9])
    loud, ratios = levels > np.quantile(levels, 0.95, axis=1, keepdims=True) - 15, levels[0] - levels[1]
    own = np.mean(ratios[loud[0]] > high + UNHEARD), np.mean(ratios[loud[1]] < low - UNHEARD)
    return int(own[1] > OWN_SOUND) - int(own[0] > OWN_SOUND)
