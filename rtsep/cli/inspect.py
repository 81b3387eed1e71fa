"""rtsep inspect"""

import tempfile
import time
from pathlib import Path
from typing import Any

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.cli.progress import progress_bar
from rtsep.cli.separate import alignment_lines
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES
from rtsep.separation.settings import Settings

SOUND_CHECK = 15  # seconds
REFRESH = 0.1  # seconds
COLUMNS = {"level_db": "Level", "peak_db": "Peak", "noise_db": "Noise", "bleed_db": "Bleed", "lag_ms": "Lag"}


def _show(result: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from rtsep.core.names import printable
    from rtsep.report.figures import clock

    heard = f", judged from {clock(result['heard_seconds'])}" * (result["heard_seconds"] < result["seconds"] - 1)
    click.echo(f"{printable(result['title'])}: {clock(result['seconds'])} at {result['rate']} Hz{heard}")
    table = Table(
        "", "Name", "Role", *(Column(name, justify="right", no_wrap=True) for name in COLUMNS.values()), box=None
    )
    for row in result["channels"]:
        cells = ("" if row[key] is None else f"{row[key]:.{int(key == 'lag_ms')}f}" for key in COLUMNS)
        table.add_row(str(row["channel"]), Text(row["name"] or row["talker"] or ""), row["description"], *cells)
    console = Console()
    Console(width=None if console.is_terminal else 400).print(table)
    click.echo("Levels are in dBFS, bleed in dB against the microphone's own talker, and lag in ms.")
    limits = result["limits"] or [
        "No clipping, missing talker, heavy bleed, loud noise or long reverberation was found."
    ]
    for line in *alignment_lines(result), *limits:
        click.echo(printable(line))


def _sound_check(devices: tuple[str, ...], picks: list[int | str] | None, seconds: float) -> dict[str, Any]:
    from rtsep.audio.cards import Recording
    from rtsep.audio.devices import find_device
    from rtsep.jobs.inspect import inspect
    from rtsep.live.routing import route
    from rtsep.live.session import Session

    if not all(isinstance(pick, int) for pick in picks or ()):
        raise click.UsageError("a device's --channels are numbers")
    channels = list(map(int, picks or ()))
    if not channels and len(devices) == 1 and (device := find_device(devices[0], "input")).known("input"):
        channels = list(range(1, max(2, min(device.inputs, MOST_MICROPHONES)) + 1))
        if device.inputs > MOST_MICROPHONES:
            click.echo(f"The first {MOST_MICROPHONES} inputs are heard; --channels picks others", err=True)
    routing = route(devices, channels)
    title = " and ".join(map(str, routing.inputs))
    with tempfile.TemporaryDirectory(prefix="rtsep-") as folder:
        click.echo(f"Listening to {title} for {seconds:g} s. Let each person speak in turn, alone", err=True)
        session = Session(routing, Settings(stream=True, linear=True), Path(folder), duration=seconds)
        with session, progress_bar("Listening") as progress:
            while session.check():
                time.sleep(REFRESH)
                progress(session.summary()["seconds"] / seconds)
        numbers = channels if len(devices) == 1 else None
        return inspect(Recording(session.summary()["outputs"][:1]), title=title, numbers=numbers) | {"inputs": []}


@click.command("inspect", short_help="Say what a recording holds, or make a sound check.")
@click.argument("inputs", nargs=-1, type=PATH, metavar="[INPUT]...")
@click.option("--input", "devices", multiple=True, metavar="DEVICE", help="Listen to this device, as a sound check.")
@click.option(
    "--duration",
    type=Number(0, 120, min_open=True),
    default=SOUND_CHECK,
    show_default=True,
    metavar="SECONDS",
    help="Of a sound check.",
)
@options.picks
@options.as_json
def command(
    inputs: tuple[Path, ...], devices: tuple[str, ...], duration: float, channels: list[int | str] | None, as_json: bool
) -> None:
    """Say what each channel is, its level, bleed and lag, and what would limit the result. Nothing is written.

    INPUT is what `rtsep separate` takes. A long recording is judged from excerpts, so hours take seconds.
    """
    if bool(inputs) == bool(devices):
        raise click.UsageError("give recordings, or --input DEVICE for a sound check")
    show = options.print_json if as_json else _show
    if devices:
        show(_sound_check(devices, channels, duration))
        return

    from rtsep.jobs.inspect import inspect, recordings_named

    failures = []
    for number, recording in enumerate(recordings_named(inputs)):
        try:
            result = inspect(recording, channels)
        except InputError as error:
            failures.append(str(error))
        else:
            click.echo(nl=bool(number) and not as_json)
            show(result)
    if failures:
        raise InputError("\n  ".join(failures))
