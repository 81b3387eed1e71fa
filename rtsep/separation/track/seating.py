"""Who is where, for the whole recording. Each pair of microphones decides between its own two talkers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.separation.track.arrivals import Arrivals
from rtsep.separation.track.knobs import turned_gain
from rtsep.separation.track.sides import FINEST, SMALLEST_JUMP, Moments, Sides, decide_sides

PLAIN_LEVEL = 8, 12  # dB between two microphones from which level starts to name the talker, and does so alone
EXTREME = 0.03  # share of a pair's moments that lie beyond its talkers' levels
CLEARLY = 0.1  # of the range of those levels
MOVE = 5  # times a talker's own scatter, by which a new seat differs from the old
SLIGHT = 0.15  # of their lead: less than this is left to the model of sway
MOVE_SEARCH = 400  # moments that are searched for one at a time: over a minute
SHORTEST_STAY = 8  # of a talker's moments


@dataclass(frozen=True)
class Seating:
    """Arrays of (microphones, moments), but for the gains."""

    heard: Floats  # how surely a microphone's talker, and nobody else, is the one who is heard
    lags: Doubles  # seconds by which a microphone is late
    knobs: Floats  # the gain that undoes the turns of its knob
    gains: Floats  # that make the microphones equally sensitive, and of one polarity
    moves: list[int]  # the moments at which somebody has taken a new seat


def _by_microphone(arrivals: Arrivals, differences: Doubles, weights: Doubles) -> Doubles:
    """The values with a mean of zero whose differences come closest to those of the pairs."""
    unit = np.eye(arrivals.microphones)
    incidence = np.array([unit[k] - unit[j] for k, j in arrivals.pairs])
    weighted = incidence.T * weights
    return np.asarray(np.linalg.solve(weighted @ incidence + 1e-6 * unit, weighted @ differences))


def _level_ends(level: Doubles) -> Doubles:
    """The levels of the talkers who are furthest toward each microphone."""
    return np.quantile(level, [EXTREME, 1 - EXTREME]) if len(level) else np.zeros(2)


def _own_moments(arrivals: Arrivals) -> list[Moments]:
    """For each pair, the moments in which one of its microphones is clearly ahead of every third one.

    Ahead means beyond the middle of the levels that those two ever show, so gains do not matter. A microphone with
    nobody at it is never ahead of all the others.
    """
    sounding, (count, moments) = np.isfinite(arrivals.dryness), (arrivals.microphones, arrivals.level.shape[1])
    ahead = np.ones((count, count, moments), bool)
    for (k, j), level, heard in zip(arrivals.pairs, arrivals.level, sounding, strict=True):
        low, high = _level_ends(level[heard])
        middle = (low + high) / 2 * np.interp(high - low, PLAIN_LEVEL, (0, 1))
        ahead[k, j], ahead[j, k] = (side * (level - middle) > CLEARLY * (high - low) for side in (1, -1))
    found = []
    for number, pair in enumerate(arrivals.pairs):
        own = np.delete(ahead[list(pair)], pair, 1).all(1).any(0)
        measures = arrivals.lead, arrivals.level, arrivals.dryness, arrivals.clarity, arrivals.uniqueness
        found.append(Moments(np.arange(moments), *(rows[number] for rows in measures)).where(own & sounding[number]))
    return found


def _gain(moments: Moments, sides: Sides | None) -> tuple[float, float]:
    """dB by which a pair's first microphone is more sensitive, and how much that reading counts."""
    low, high = _level_ends(moments.level)
    if low < -PLAIN_LEVEL[1] and high > PLAIN_LEVEL[1]:  # the path across may be too weak to time
        middle = (low + high) / 2
        return float(np.mean([np.median(moments.level[side * (moments.level - middle) > 0]) for side in (1, -1)])), 1
    return (sides.gain, 1 if sides.talkers == 2 else 0.01) if sides else (0, 0.001)


def _votes(moments: Moments, sides: Sides | None, gain: float, count: int) -> Doubles:
    """For each moment, from 1 for the first microphone's talker to -1 for the second's."""
    votes, louder = np.zeros(count), moments.level - gain
    if sides:
        votes[sides.moments.numbers] = np.where(sides.first, 1, -1) * sides.moments.clarity
    plain = np.interp(np.abs(louder), PLAIN_LEVEL, (0, 1))
    votes[moments.numbers] += plain * (np.sign(louder) - votes[moments.numbers])
    return votes


def _at_every_moment(numbers: np.ndarray, values: Doubles, count: int) -> Doubles:
    """The value of the nearest of these moments."""
    if not len(numbers):
        return np.zeros(count)
    return np.asarray(values[np.searchsorted((numbers[1:] + numbers[:-1]) / 2, np.arange(count))])


def _along_tree(arrivals: Arrivals, courses: dict[tuple[int, int], Doubles]) -> Doubles:
    """(microphones, moments), from how far each pair's second microphone is above its first. The surest pair is first.

    Each microphone is set against just one other, which keeps a step in one piece.
    """
    found, placed, waiting = np.zeros((arrivals.microphones, arrivals.lead.shape[1])), set[int](), list(courses)
    while waiting := [pair for pair in waiting if not placed.issuperset(pair)]:
        k, j = pair = next((pair for pair in waiting if placed.intersection(pair)), waiting[0])
        if j in placed:
            found[k] = found[j] - courses[pair]
        else:
            found[j] = found[k] + courses[pair]
        placed.update(pair)
    return found


def _moves(numbers: np.ndarray, leads: Doubles) -> list[int]:
    """Where one talker's leads step to a new value and stay there."""
    if len(leads) < 2 * SHORTEST_STAY:
        return []
    ranks = np.cumsum(np.argsort(np.argsort(leads)) - (len(leads) - 1) / 2)  # stray readings cannot sway ranks
    cut = SHORTEST_STAY + int(np.abs(ranks[SHORTEST_STAY - 1 : len(leads) - SHORTEST_STAY]).argmax())
    parts = leads[:cut], leads[cut:]
    scatter = max(np.subtract(*np.quantile(part, [0.8, 0.2])) / 2 for part in parts)
    if abs(np.median(parts[0]) - np.median(parts[1])) < max(FINEST, MOVE * scatter, SLIGHT * abs(np.median(leads))):
        return []
    middle = int(numbers[cut - 1] + numbers[cut] + 1) // 2
    return [*_moves(numbers[:cut], parts[0]), middle, *_moves(numbers[cut:], parts[1])]


def _moves_of(sides: Sides, count: int) -> Iterator[int]:
    """Of both of a pair's talkers."""
    numbers, leads, clear = sides.moments.numbers, sides.moments.lead - sides.lag, sides.moments.clarity == 1
    for talker, start in product(
        (sides.first, ~sides.first), range(0, max(1, count - MOVE_SEARCH // 2), MOVE_SEARCH // 2)
    ):
        near = talker & clear & (start <= numbers) & (numbers < start + MOVE_SEARCH)
        yield from _moves(numbers[near], leads[near])


def _surest_first(sides: list[Sides | None]) -> list[int]:
    trust = [(found.talkers, found.moments.clarity.sum()) if found else (0, 0) for found in sides]
    return sorted(range(len(sides)), key=trust.__getitem__, reverse=True)


def seat(arrivals: Arrivals) -> Seating:
    moments, count = _own_moments(arrivals), arrivals.lead.shape[1]
    sides = list(map(decide_sides, moments))
    gains = _by_microphone(arrivals, *np.array(list(map(_gain, moments, sides))).T)

    standing, moves = np.zeros((arrivals.microphones, count), np.float32), set[int]()
    lags, knobs = {}, {}
    for number in _surest_first(sides):
        k, j = pair = arrivals.pairs[number]
        votes = _votes(moments[number], sides[number], gains[k] - gains[j], count)
        standing[[k, j]] += np.outer([1, -1], votes)
        sure = np.flatnonzero(np.abs(votes) == 1)
        knobs[pair] = _at_every_moment(sure, turned_gain(arrivals.level[number, sure], votes[sure] > 0), count)
        if found := sides[number]:
            late = np.abs(found.lag).max() > SMALLEST_JUMP
            lags[pair] = _at_every_moment(found.moments.numbers, found.lag, count) * late
            moves.update(_moves_of(found, count))
    return Seating(
        heard=np.clip(standing, 0, 1) * (standing == standing.max(0)),
        lags=_along_tree(arrivals, lags),
        knobs=(10 ** (_along_tree(arrivals, knobs) / 20)).astype(np.float32),
        gains=(arrivals.polarity * 10 ** (-gains / 20)).astype(np.float32),
        moves=sorted(moves),
    )
