"""Separates a whole recording, a window at a time, so that memory does not grow with its length."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, Tape, in_blocks
from rtsep.core.spectra import irfft
from rtsep.separation.iva.balance import Balance
from rtsep.separation.iva.change import Change, likeliest_change
from rtsep.separation.iva.estimator import Model, first_estimate, refined
from rtsep.separation.iva.excerpt import Bench, Excerpt
from rtsep.separation.iva.mutes import Mutes, without_clipping
from rtsep.separation.iva.rendering import Renderer
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog

# All in seconds.
FILTER = 1.4
WINDOW = 44  # learned from at once
OVERLAP = 4  # of it is left to the next window, so that a change of seat near the end can still be found
RECAP = 16  # by which a short last window starts earlier, because it may hardly hear one of the talkers
CONTEXT = 1  # rendered on either side of a part, for the filters to reach into
FADE = 0.064  # from one part to the next
SHORTEST = 1  # less than this comes back as it is
SHORTEST_PART = 3
CHANGE = 0.8  # evidence for a change of seat, which most swaying heads stay below
ROUNDS = 4, 5


class _Window:
    """The audio from a little before `position` to as far ahead as is learned from, as (signals, 2, samples)."""

    def __init__(self, blocks: Iterable[Floats], rate: int, signals: int) -> None:
        self._tape = Tape(blocks, signals, 2)
        self._context, self._ahead = round(CONTEXT * rate), round(WINDOW * rate)
        self._buffer = np.empty((signals, 2, self._context + self._ahead), np.float32)
        self.position = self._filled = 0
        self.advance(0)

    @property
    def ended(self) -> bool:
        return self._tape.ended

    @property
    def audio(self) -> Floats:
        return self._buffer[..., : self._filled]

    @property
    def microphones(self) -> Floats:
        """From `position` on."""
        return self._buffer[0, :, self.position : self._filled]

    def advance(self, samples: int, again: int = 0) -> int:
        """Near the end of the audio it stops short by up to `again` samples, so as to stay full. Returns how many."""
        fresh = list(self._tape.pieces(self.position + samples + self._ahead - self._filled))
        short = min(again, self.position + samples + self._ahead - self._filled - sum(map(len, fresh)))
        dropped = max(0, self.position + samples - short - self._context)
        self._buffer[..., : self._filled - dropped] = self._buffer[..., dropped : self._filled]
        self.position, self._filled = self.position + samples - short - dropped, self._filled - dropped
        for piece in fresh:
            self._buffer[..., self._filled : self._filled + len(piece)] = piece.transpose(1, 2, 0)
            self._filled += len(piece)
        return short


def _change(excerpt: Excerpt, model: Model) -> Change | None:
    change = likeliest_change(excerpt, model.filters / excerpt.gains, SHORTEST_PART)
    return change if change and change.evidence >= CHANGE else None


def _first_part(excerpt: Excerpt, model: Model, known: Model) -> Balance:
    """As much of an excerpt as one set of filters can fit: up to the first change of seat. `model` is its estimate.

    A swaying head also spoils the filters for a while, so a slight change counts only if the two sides sound different.
    A turned knob is undone where possible, because a longer part teaches more about sway.
    """
    if (change := _change(excerpt, model)) is None:
        return Balance(excerpt, model)
    cut = change.sample
    earlier, later = first_estimate(excerpt.part(0, cut), known), first_estimate(excerpt.part(cut), known)
    surer = earlier if (len(earlier.speaking), cut) > (len(later.speaking), excerpt.length - cut) else later
    if stepped := Balance(excerpt, model).stepped(surer, known):
        left = _change(stepped.excerpt, stepped.model)
        if left is None or left.evidence < change.evidence / 3:
            return stepped
    moved = change.evidence > 2 * CHANGE or model.has_moved(earlier) or model.has_moved(later)
    if moved or earlier.has_new_gain(later):
        return _first_part(excerpt.part(0, cut), earlier, known)
    return Balance(excerpt.part(), model)


def _scout(bench: Bench, blocks: Blocks, taps: int) -> Model:
    """Reads ahead to where both have spoken, so that whoever starts alone is on the right track from the start."""
    window, model = _Window((block[:, :1] for block in blocks()), bench.rate, 1), Model.unknown(taps)
    while not window.ended and not model.complete:
        window.advance(round((WINDOW - OVERLAP) * bench.rate))
        model = first_estimate(Excerpt(bench, window.microphones, taps), model)
    return model if model.complete else Model.unknown(taps)


def _parts(
    bench: Bench, blocks: Blocks, signals: int, taps: int, settings: Settings, speech: SpeechLog | None
) -> Iterator[Floats]:
    rate, window, renderer = bench.rate, _Window(blocks(), bench.rate, signals), Renderer(bench, settings.linear)
    given = 0
    if window.microphones.shape[1] < SHORTEST * rate:
        yield window.audio
        return
    context, fade = round(CONTEXT * rate), round(FADE * rate)
    ramp = np.linspace(0, 1, fade, dtype=np.float32)
    model, overhang = Model.unknown(taps), None
    done = 0  # samples from the window's position on that have been yielded already
    while available := window.microphones.shape[1]:
        mutes = Mutes.find(window.audio[0], rate)
        audio = without_clipping(mutes.erased(window.audio[0])[:, window.position :], rate)
        excerpt = Excerpt(bench, audio, taps)
        found = first_estimate(excerpt, model)
        if overhang is None and not found.complete and not window.ended:
            model = _scout(bench, blocks, taps)
            excerpt = excerpt.part()
            found = first_estimate(excerpt, model)
        balance = _first_part(excerpt, found, model).following(model)
        excerpt = balance.excerpt
        model = refined(excerpt, balance.model, ROUNDS)
        steady = excerpt.length == available and not window.ended
        length, start = excerpt.length - steady * round(OVERLAP * rate), window.position
        if length > done:
            original = window.audio[..., : start + length + context]
            rendered = balance.undone(renderer.render(balance.applied(mutes.erased(original), start), model), start)
            rendered = mutes.passed_through(rendered, original)
            rendered = Mutes.bursts(rendered[0], original[0], rate).passed_through(rendered, original)[
                ..., start + done :
            ]
            rendered += settings.remainder * (original[..., start + done :] - rendered)
            if speech:
                times = renderer.decisions.times + (given - start - done) / rate
                speech.add(times, renderer.decisions.speaking, (given + length - done) / rate)
            given += length - done
            if overhang is not None:
                rendered[..., :fade] = overhang + (rendered[..., :fade] - overhang) * ramp
            overhang = rendered[..., length - done :][..., :fade].copy()
            yield rendered[..., : length - done]
            del rendered
        done = max(0, done - length) + window.advance(length, again=steady * round(RECAP * rate))


def _length(bench: Bench, taps: int | None) -> int:
    return bench.size(taps / bench.rate if taps else FILTER)


def last_filters(audio: Floats, rate: int, taps: int | None) -> Floats:
    """What the last window of (2, samples) audio teaches, with lag 0 in the middle."""
    bench = Bench(rate)
    excerpt = Excerpt(bench, audio[:, -WINDOW * rate :], _length(bench, taps))
    model = refined(excerpt, first_estimate(excerpt, Model.unknown(excerpt.taps)), ROUNDS)
    return np.roll(irfft(model.filters), excerpt.taps // 2, -1)


def separate_offline(
    blocks: Blocks, rate: int, signals: int, settings: Settings, threads: int, speech: SpeechLog | None
) -> Iterator[Floats]:
    """Yields the tracks in blocks of (frames, signals, 2). The number of threads does not change them."""
    with ThreadPoolExecutor(1, "rtsep") as helper:
        bench = Bench(rate, helper if threads > 1 else None)
        for part in _parts(bench, blocks, signals, _length(bench, settings.taps), settings, speech):
            yield from (block.copy("K") for block in in_blocks(part.transpose(2, 0, 1))())
            del part  # before the next is made
