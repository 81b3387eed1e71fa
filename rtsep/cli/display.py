"""What `rtsep live` shows while it runs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import click
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rtsep.live.session import Session

QUIETEST = -70  # dBFS at a meter's left end
PLAIN_INTERVAL = 5  # seconds


def status_line(summary: dict[str, Any]) -> str:
    separation = (
        "learning" if summary["separation_db"] is None else f"bleed down about {summary['separation_db']:.0f} dB"
    )
    return (
        f"{summary['seconds']:.0f} s, {separation}, "
        f"latency {summary['latency_ms']:.1f} ms + {summary['device_latency_ms']:.0f} ms in the device, "
        f"load {summary['load_percent']:.1f}%, {summary['dropouts']} dropouts"
    ) + f", {summary['resets']} resets" * bool(summary["resets"])


def advice_lines(summary: dict[str, Any]) -> list[str]:
    lines = []
    if wanted := summary["wanted_latency_ms"]:
        lines.append(f"A microphone is late: --latency {wanted:g} would separate better")
    if late := summary["late_reference_ms"]:
        lines.append(f"The reference comes {late} ms after its echo, too late to cancel it: use a faster loop-back")
    return lines


def _panel(session: Session) -> Group:
    """A microphone's bar shows its level, and a talker's only their speech."""
    summary, reading, meters = session.summary(), session.meters.reading, Table.grid(padding=(0, 1))
    for name, levels in ("Microphone", reading.inputs), ("Talker", reading.outputs):
        for k, level in enumerate(levels):
            speaking = name == "Talker" and reading.speaking[k]
            shown = max(0, level - QUIETEST) if speaking or name == "Microphone" else 0
            bar = ProgressBar(-QUIETEST, shown, 40, complete_style="green", finished_style="red")
            meters.add_row(
                Text(session.names[k] if name == "Talker" and session.named else f"{name} {k + 1}"),
                bar,
                f"{level:4.0f} dB",
                "speaking" * speaking,
            )
    faults = [Text(fault.capitalize(), "bold red") for fault in reading.faults]
    keys = f"b: bypass ({'ON' if session.bypassed else 'off'})   r: learn afresh   q: stop"
    advice = [Text(line, "yellow") for line in advice_lines(summary)]
    return Group(meters, Text(status_line(summary)), *faults, *advice, Text(keys, "dim"))


@contextmanager
def display(session: Session) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the display up to date: meters on a terminal, and plain lines elsewhere."""
    if sys.stderr.isatty():
        with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
            yield lambda: live.update(_panel(session), refresh=True)
        return
    names = session.names if session.named else [str(k + 1) for k in range(len(session.names))]
    due, named = time.monotonic() + 1, set[str]()

    def print_lines() -> None:
        nonlocal due
        reading = session.meters.reading
        for fault in set(reading.faults) - named:
            named.add(fault)
            click.echo(fault.capitalize(), err=True)
        if time.monotonic() > due:
            due += PLAIN_INTERVAL
            summary = session.summary()
            who = " and ".join(compress(names, reading.speaking)) or "nobody"
            heard, made = (" ".join(f"{level:.0f}" for level in levels) for levels in (reading.inputs, reading.outputs))
            click.echo(f"{status_line(summary)}, in {heard} dB, out {made} dB, speaking: {who}", err=True)
            for line in set(advice_lines(summary)) - named:
                named.add(line)
                click.echo(line, err=True)

    yield print_lines
