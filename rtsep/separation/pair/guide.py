"""Runs a pair's learner beside the C engine, while the engine finds that its two microphones are nobody's own.

The learner gets a chance at the end of every interval, and what it finds takes effect exactly one interval later. So
the result depends on the samples alone, and not on who runs the learner or how fast, as long as it is on time.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from weakref import WeakSet

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.native import floats, lib
from rtsep.separation.pair.learner import Learner
from rtsep.separation.pair.talkers import MEMORY


class _Recent:
    """The last so many samples of both microphones, without moving them at every addition."""

    def __init__(self, length: int) -> None:
        self._array, self._length, self._end = np.empty((2, 2 * length), np.float32), length, 0

    @property
    def view(self) -> Floats:
        return self._array[:, max(0, self._end - self._length) : self._end]

    def add(self, samples: Floats) -> None:
        if self._end + samples.shape[1] > 2 * self._length:
            self._array[:, : self._length], self._end = self.view, self._length
        self._array[:, self._end : self._end + samples.shape[1]] = samples
        self._end += samples.shape[1]


class PairGuide:
    def __init__(self, engine: Any, config: Any) -> None:
        self._engine, self._config, self._feed = engine, config, lib.rtsep_engine_feed(engine)
        self._audio = _Recent(MEMORY * config.rate)
        self._learner: Learner | None = None
        self._responses: Floats | None = None
        self._position = self._fed = self._spell = 0
        self._leads: list[Floats] = []  # for each interval that the learner has yet to see
        self._thread: ThreadPoolExecutor | None = None
        self._learning: Future[None] | None = None
        _GUIDES.add(self)

    def run(self, process: Callable[[Floats, Floats], None], block: Floats, out: Floats) -> None:
        """The learner works on its own thread, and is waited for only when its filters are due."""
        interval = self._config.pair.refresh
        while len(block) >= (left := interval - self._position % interval):
            process(block[: left - 1], out[: left - 1])
            self._wait()
            process(block[left - 1 : left], out[left - 1 : left])
            self._read_interval()
            if self._spell:
                self._thread = self._thread or ThreadPoolExecutor(1, "rtsep-learner")
                self._learning = self._thread.submit(self._learn)
            block, out, self._position = block[left:], out[left:], self._position + left
        process(block, out)
        self._position += len(block)

    def catch_up(self) -> None:
        """A learner that has fallen behind reads everything, but learns only from the end of it."""
        pair = self._config.pair
        waiting = lib.rtsep_ring_available(self._feed) * pair.partition // pair.refresh
        for _ in range(waiting):
            self._read_interval()
        if waiting and self._spell:
            self._learn()

    def responses(self) -> Floats | None:
        """The newest (output, input, taps) filters, if the engine uses any."""
        self._wait()
        return self._responses

    def rest(self) -> None:
        """Ends the thread until it is next needed."""
        if thread := self._thread:
            self._thread = None
            thread.shutdown()

    def _wait(self) -> None:
        if self._learning:
            self._learning.result()

    def _read_interval(self) -> None:
        pair = self._config.pair
        frames = np.empty((pair.refresh // pair.partition, 2 * pair.partition + 2), np.float32)
        self._fed += lib.rtsep_ring_read(self._feed, floats(frames), len(frames))
        self._audio.add(frames[:, :-2].reshape(len(frames), 2, -1).swapaxes(0, 1).reshape(2, -1))
        if (spell := int(frames[-1, -2])) != self._spell:
            self._spell, self._learner, self._responses = spell, None, None
        if not self._learner:
            del self._leads[:-1]
        self._leads.append(frames[:, -1] / self._config.rate)

    def _learn(self) -> None:
        rate, pair = self._config.rate, self._config.pair
        self._learner = self._learner or Learner(rate, 2 * pair.taps, pair.delay)
        leads, self._leads = np.concatenate(self._leads), []
        elapsed = len(leads) * pair.partition / rate
        if (responses := self._learner.learn(self._audio.view, leads, elapsed)) is not None:
            due = (self._fed + lib.rtsep_ring_lost(self._feed)) * pair.partition + pair.refresh
            self._responses = responses
            lib.rtsep_engine_send(self._engine, floats(responses), self._spell, due)


_GUIDES: WeakSet[PairGuide] = WeakSet()


def _rest_all() -> None:
    """A forked process has none of its parent's threads, and would wait for them for ever."""
    for guide in list(_GUIDES):
        guide.rest()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_rest_all)
