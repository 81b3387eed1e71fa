"""A running live session.

The audio threads run C alone. Two Python threads stay beside them, each behind a ring: the learner, and the listener
that records and measures. If either is slow, the audio does not notice.
"""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from rtsep.core.names import given, numbered
from rtsep.core.native import ffi, lib
from rtsep.echo.canceller import EchoSettings, EchoStage
from rtsep.live.clocks import Clocks
from rtsep.live.meters import Meters
from rtsep.live.record import Record, Recorder
from rtsep.live.routing import Routing
from rtsep.live.virtual import virtual_microphones
from rtsep.live.wiring import Wiring
from rtsep.separation.separator import open_stream
from rtsep.separation.settings import Settings

LEARNER_REST, LISTENER_REST = 0.01, 0.05  # seconds


class Session:
    """Making one opens the devices; audio flows inside its `with` block, whose end undoes everything."""

    def __init__(
        self,
        routing: Routing,
        settings: Settings,
        folder: Path | None = None,
        buffer: float | None = None,
        duration: float | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        """`folder` gets a take. `buffer` is the seconds of device buffering to ask for."""
        self.rate, talkers, references = routing.rate, len(routing.microphones), len(routing.references)
        self.named, self.names = bool(names), given(names, talkers) if names else numbered(talkers)
        self._limit = None if duration is None else round(duration * self.rate)
        self._stream = open_stream(self.rate, settings, microphones=talkers)
        cancelling = EchoSettings(linear=True, method=settings.echo_method)
        self._echo = EchoStage(self.rate, talkers, references, cancelling) if references else None
        self._lag = self._stream.latency + (self._echo.latency if self._echo else 0)
        self.meters, self.bypassed = Meters(self.rate, talkers), False
        self._stopping, self._failures = threading.Event(), list[BaseException]()
        with ExitStack() as undo:  # last in, first out: the files are finished first, because closing a device can hang
            virtual = undo.enter_context(virtual_microphones(self.names, self.rate)) if routing.virtual else None
            self.virtual_names = virtual.names if virtual else []
            echo, sink = self._echo.echo if self._echo else ffi.NULL, virtual.sink if virtual else None
            self._wiring = Wiring(routing, self._stream.engine, echo, buffer, sink)
            undo.callback(self._wiring.close)
            inputs = [source.input for source in routing.microphones]
            self._clocks = Clocks(inputs, self.rate, self._wiring.margin, self._wiring.steer)
            self._record = Record(self._wiring.live, talkers, references, len(routing.inputs))
            self._recorder = Recorder(folder, self.rate, self._record, self._lag, self._limit) if folder else None
            if self._recorder:
                undo.callback(self._recorder.take.close)
            self._undo = undo.pop_all()

    def __enter__(self) -> Self:
        with self._undo as undo:
            undo.callback(self._drain)
            for job, rest in (self._learn, LEARNER_REST), (self._listen, LISTENER_REST):
                thread = threading.Thread(
                    target=self._repeat, args=(job, rest), name=f"rtsep{job.__name__}", daemon=True
                )
                thread.start()
                undo.callback(thread.join)
                undo.callback(self._stopping.set)
            self._wiring.start()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _repeat(self, job: Callable[[], None], rest: float) -> None:
        try:
            while not self._stopping.wait(rest):
                job()
        except BaseException as error:
            self._failures.append(error)

    def _learn(self) -> None:
        self._stream.catch_up()
        if self._echo:
            self._echo.catch_up()

    def _listen(self) -> None:
        frames, speaking = self._record.read(), self._stream.speaking()
        if self._recorder:
            self._recorder.write(frames)
        self.meters.take(frames["microphones"], frames["separated"], speaking)
        if self._clocks.take(frames["microphones"], frames["delays"]):
            self.relearn()

    def _drain(self) -> None:
        """Brings out the audio that is still inside the stages."""
        lib.rtsep_live_finish(self._wiring.live, self._lag)
        if self._recorder and not self._failures:
            self._recorder.write(self._record.read())

    def check(self) -> bool:
        """Whether there is more to do. Raises whatever has gone wrong, so call it several times a second."""
        if self._failures:
            raise self._failures[0]
        self._wiring.check()
        return self._limit is None or self._wiring.counts().frames < self._limit + self._lag

    @property
    def hung(self) -> bool:
        """PortAudio did not close, and will hang again when the interpreter exits."""
        return self._wiring.hung

    def toggle_bypass(self) -> None:
        self.bypassed = not self.bypassed
        lib.rtsep_live_bypass(self._wiring.live, self.bypassed)

    def relearn(self) -> None:
        self._stream.restart()

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        counts, stream, separation = self._wiring.counts(), self._stream, self.meters.reading.separation
        frames = counts.frames if self._limit is None else min(counts.frames, self._limit)
        slowest = int(np.searchsorted(np.cumsum(list(counts.loads)), 0.999 * counts.callbacks)) + 1
        drifts, wanted = [round(drift, 1) for drift in self._clocks.drifts_ppm], stream.wanted_latency
        return {
            "rate": self.rate,
            "microphones": stream.microphones,
            "names": self.names,
            "seconds": round(frames / self.rate, 3),
            "dropouts": counts.dropouts,
            "late_updates": stream.late_updates,
            "glitches": stream.glitches,
            "resets": stream.resets,
            "latency_ms": round(1000 * (self._lag + self._clocks.held_back) / self.rate, 2),
            "wanted_latency_ms": math.ceil(10_000 * wanted / self.rate) / 10 if wanted > stream.latency else None,
            "late_reference_ms": round(1000 * self._echo.lateness) or None if self._echo else None,
            "device_latency_ms": round(1000 * self._wiring.latency, 2),
            "load_percent": round(100 * counts.busy_seconds * self.rate / max(counts.frames, 1), 2),
            "peak_load_percent": slowest,
            "separation_db": None if separation is None else round(separation, 1),
            "drift_ppm": drifts[0] if drifts else None,
            "drifts_ppm": drifts,
            "faults": list(self.meters.faults_seen),
            "outputs": list(self._recorder.take.paths.values()) if self._recorder else [],
            "virtual_microphones": self.virtual_names,
        }
