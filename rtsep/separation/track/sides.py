"""Which of two microphones each moment's talker belongs to, and how late the second microphone is.

A talker reaches their own microphone sooner and louder than the other talker does, whatever lag or gain a recorder
adds. So only the *contrast* between two talkers is trusted, measured where one follows the other. Midway between them
lies the recorder's lag. A jump of that lag moves the arrival time and leaves the level, where a change of talker moves
both; Viterbi's algorithm finds the fewest jumps that explain every moment.
"""

from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Doubles
from rtsep.core.native import ffi, floats, lib

# All in seconds.
ELECTRICAL = 8e-6  # a sound that is simultaneous to within this came through a mixer or a codec
FINEST = 60e-6  # contrast that two talkers need
PLAIN = 0.3e-3  # contrast that no head moves between two moments
COMPACT = 1.2e-3  # up to this contrast the microphones are so close that level need not show it
SMALLEST_JUMP = 0.8e-3
LONGEST_PATH = 6e-3  # across a table. A lone talker's lead beyond this is a lag
USUAL_PATH = 2e-3

NEIGHBOURS = 3  # later moments that each is compared with
SPREAD = 0.12  # of a contrast, by which its readings differ
ALTERNATIONS = 3  # that one talker's change of seat does not explain
FEWEST = 3  # moments that make a talker
STRAY = 0.05  # share of the moments that may be misread
JUMP_COST = 4  # in moments that fit nothing
MOST_LAGS = 12
LEVEL_ERROR = 2.5  # dB, of one moment
DRIER = 0.5  # dB by which onsets are sharper there
OWN_MICROPHONE = 4  # dB by which a talker is louder at a microphone of their own, at least


@dataclass(frozen=True)
class Moments:
    """Some of one pair's Arrivals."""

    numbers: np.ndarray
    lead: Doubles
    level: Doubles
    dryness: Doubles
    clarity: Doubles
    uniqueness: Doubles

    def where(self, chosen: np.ndarray) -> "Moments":
        return Moments(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True)
class Sides:
    """What arrival times say about a pair. The arrays have a value for each of the moments."""

    moments: Moments
    first: np.ndarray  # whether it is the first microphone's talker
    lag: Doubles  # seconds by which the second microphone is late
    gain: float  # dB by which the first microphone is more sensitive
    talkers: int  # 1 or 2


@dataclass(frozen=True)
class _Contrast:
    lead: float = 0
    level: float = 0
    middle_level: float = 0


def _contrast(moments: Moments) -> _Contrast | None:
    """The commonest step from one moment to the next that is too sudden for a moving head."""
    earlier = np.concatenate([np.arange(len(moments.lead) - apart) for apart in range(1, NEIGHBOURS + 1)])
    later = np.concatenate([np.arange(apart, len(moments.lead)) for apart in range(1, NEIGHBOURS + 1)])
    steps = moments.lead[later] - moments.lead[earlier]
    sudden = np.abs(steps) > max(FINEST, 12 * np.quantile(np.abs(steps), 0.25))
    if not sudden.any():
        return None
    earlier, later, steps = earlier[sudden], later[sudden], steps[sudden]
    leads, levels = np.abs(steps), np.sign(steps) * (moments.level[later] - moments.level[earlier])
    physical = np.maximum(levels / LEVEL_ERROR, 0) + np.where(leads < COMPACT, 1, 0.1)
    votes = (
        moments.clarity[earlier] * moments.clarity[later] * np.minimum(leads / PLAIN, 1) ** 2 * np.minimum(physical, 4)
    )
    candidates = np.quantile(leads, np.linspace(0, 1, 100), weights=votes, method="inverted_cdf")
    alike = np.abs(np.log(leads / candidates[:, None])) < SPREAD
    best = alike[(alike @ votes).argmax()]
    middles = (moments.level[later] + moments.level[earlier]) / 2
    return _Contrast(*(float(np.median(values[best])) for values in (leads, levels, middles)))


def _lags(moments: Moments, contrast: _Contrast) -> Doubles:
    """The lead midway between the talkers, at each moment."""
    signs = np.array([1, -1])[:, None]
    middles = moments.lead - signs * contrast.lead / 2  # if it is the one talker, or the other
    misses = ((moments.level - contrast.middle_level - signs * contrast.level / 2) / LEVEL_ERROR) ** 2 / 2
    likely = np.maximum(np.exp(misses.min(0) - misses), 0.5)
    tolerance = max(contrast.lead / 4, 0 if contrast.lead else SMALLEST_JUMP / 2)

    def fit(lag: float, within: float) -> Doubles:
        return np.asarray((likely / (1 + ((middles - lag) / within) ** 4)).max(0))

    lags: list[float] = []
    left = np.unique(np.quantile(middles, np.linspace(0, 1, 150), method="nearest"))
    while len(left) and len(lags) < MOST_LAGS:
        lags.append(max(left, key=lambda lag: fit(lag, tolerance) @ moments.clarity))
        left = left[np.abs(left - lags[-1]) > SMALLEST_JUMP]
    sure = moments.clarity * np.maximum(moments.uniqueness, 0.02)  # a reflection that takes the lead is no jump
    costs = -np.array([sure * fit(lag, max(tolerance, SMALLEST_JUMP / 2)) for lag in lags], np.float32).T.copy()
    path = np.empty(len(costs), np.int32)
    lib.rtsep_best_path(floats(costs), *costs.shape, JUMP_COST, ffi.from_buffer("int32_t[]", path))
    return np.array(lags)[path]


def _side_by_side(moments: Moments) -> bool:
    """Whether the microphones hear much the same thing: by one path, and with onsets that are about as sharp."""
    return bool(np.median(moments.clarity * moments.uniqueness) > 0.5 and abs(np.median(moments.dryness)) < 2 * DRIER)


def _two_talkers(moments: Moments) -> Sides | None:
    if (contrast := _contrast(moments)) is None:
        return None
    lag = _lags(moments, contrast)
    off = moments.lead - lag
    seated = np.abs(np.abs(off) - contrast.lead / 2) < contrast.lead / 4
    first = off > 0
    groups = first & seated, ~first & seated
    if min(moments.clarity[group].sum() for group in groups) < FEWEST:
        return None
    leads, levels = ([float(np.median(x[group])) for group in groups] for x in (moments.lead, moments.level))
    gain, louder = (levels[0] + levels[1]) / 2, levels[0] - levels[1]
    shows_in_level, alternating = louder > OWN_MICROPHONE / 2, np.count_nonzero(np.diff(first[seated])) >= ALTERNATIONS
    balanced = abs(gain) < OWN_MICROPHONE + max(louder, OWN_MICROPHONE / 2)  # not both far toward one microphone
    direct = min(np.median(moments.uniqueness[group]) for group in groups) > 0.5  # neither is a reflection of the other
    on_opposite_sides = min(leads[0], -leads[1]) > -ELECTRICAL and (  # straight ahead is on either side
        shows_in_level or (contrast.lead < COMPACT and (balanced or _side_by_side(moments)))
    )
    taking_turns = alternating and (balanced or (shows_in_level and direct))
    far_apart = balanced and louder > 2 * OWN_MICROPHONE
    return Sides(moments, first, lag, gain, 2) if on_opposite_sides or taking_turns or far_apart else None


def _one_talker(moments: Moments) -> Sides:
    """With no contrast, lag and gain are taken to be small. Between close microphones only the lead tells the side."""
    leads, level = _lags(moments, _Contrast()), float(np.median(moments.level))
    lead = float(np.median(leads))
    compact = abs(lead) < COMPACT / 2 and _side_by_side(moments)
    cues = np.tanh([level / OWN_MICROPHONE, np.median(moments.dryness) / DRIER, lead / COMPACT])
    no_lag = max(0, 1 - abs(lead) / LONGEST_PATH)  # the longer a lead, the likelier that a recorder made it
    first = (lead if compact else cues @ [1, 1, no_lag]) > 0
    path = lead if 0 < lead * (1 if first else -1) < LONGEST_PATH else USUAL_PATH * (1 if first else -1)
    gain = level if compact else 0 if (level > 0) == first else 2 * level
    return Sides(moments, np.full(len(leads), first), leads - path, gain, 1)


def _by_level(moments: Moments, least: float) -> Sides | None:
    """Two talkers whose levels are at least so many dB apart, and not both far toward one microphone.

    It serves where sounds arrive at once: at an XY pair, panned by a mixer, or through a codec that keeps no phases.
    """
    low, high = np.quantile(moments.level, [STRAY, 1 - STRAY])
    middle = float(low + high) / 2
    two = high - low > max(least, abs(middle))
    return Sides(moments, moments.level > middle, 0 * moments.level, middle, 2) if two else None


def decide_sides(moments: Moments) -> Sides | None:
    """None if the pair heard too little to tell."""
    clear = moments.where(moments.clarity > 0)
    acoustic = clear.where(np.abs(clear.lead) > ELECTRICAL)
    if clear.clarity.sum() < FEWEST:
        return None
    if acoustic.clarity.sum() < max(FEWEST, STRAY * clear.clarity.sum()) or len(acoustic.lead) <= NEIGHBOURS:
        first = np.full(len(clear.lead), np.median(clear.level) > 0)
        return _by_level(clear, LEVEL_ERROR) or Sides(clear, first, 0 * clear.lead, 0, 1)
    usual, longest = np.quantile(np.abs(clear.lead), [0.5, 1 - STRAY])
    ahead = np.median(np.abs(acoustic.lead)) < COMPACT / 2  # a second talker may sit straight ahead of such a pair
    return (
        (_by_level(clear, 2 * OWN_MICROPHONE) if usual < ELECTRICAL else None)
        or _two_talkers(acoustic)
        or (_two_talkers(clear) if ahead else None)
        or (_by_level(clear, LEVEL_ERROR) if longest < FINEST else None)
        or _one_talker(acoustic)
    )
