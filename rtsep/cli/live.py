"""rtsep live"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.cli.signals import catch_signals
from rtsep.errors import InputError
from rtsep.separation.settings import Settings

if TYPE_CHECKING:
    from rtsep.live.routing import Routing
    from rtsep.live.session import Session

REFRESH = 0.1  # seconds


def _introduce(routing: "Routing", session: "Session", recording: bool) -> None:
    inputs, used = routing.inputs, len(routing.sources)
    click.echo(f"Listening to {' and '.join(map(str, inputs))} at {routing.rate} Hz", err=True)
    if len(inputs) == 1 and used == 2 and inputs[0].known("input") and inputs[0].inputs > used:
        click.echo(f"Two of its {inputs[0].inputs} inputs are in use; --channels takes more, as in 1,2,3", err=True)
    if session.virtual_names:
        click.echo(f"Virtual microphones: {', '.join(session.virtual_names)}", err=True)
    elif not (routing.output or recording):
        click.echo("Add --output DEVICE to listen (on headphones), --record DIR to record, or --virtual", err=True)


def _run(session: "Session", asked: list[int]) -> None:
    """Until the time is up, or a key or a signal asks to stop."""
    from rtsep.cli.display import display
    from rtsep.cli.keyboard import keyboard

    with keyboard() as read_keys, display(session) as show:
        while not asked and session.check() and "q" not in (keys := read_keys(REFRESH)):
            if "b" in keys:
                session.toggle_bypass()
            if "r" in keys:
                session.relearn()
            with suppress(OSError):  # a closed terminal must not end a recording
                show()


@click.command("live", short_help="Separate from a sound device.")
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="DEVICE",
    help="A number or part of a name. Once for each USB microphone.",
)
@click.option("--output", metavar="DEVICE", help="Play the talkers here. Without it nothing is played.")
@click.option(
    "--output-channels",
    metavar="A[,B...]",
    callback=options.channel_numbers,
    help="The output's channels to play on. With fewer than talkers, they are mixed from left to right.",
)
@click.option(
    "--virtual", is_flag=True, help="Make a microphone of each talker for other programs (PulseAudio, PipeWire)."
)
@click.option("--record", type=PATH, metavar="DIR", help="Write TAKE.microphones.wav and TAKE.separated.wav here.")
@click.option("--duration", type=Number(0, min_open=True), metavar="SECONDS", help="Stop after this long.")
@options.settings
@options.channels
@options.names
@click.option("--reference", metavar="DEVICE", help="A device that carries a loudspeaker's signal, to cancel its echo.")
@click.option(
    "--reference-channels",
    metavar="A[,B]",
    callback=options.channel_numbers,
    help="The channels that carry it: of --reference, or else of the input.",
)
@options.echo_method
@click.option("--rate", type=int, metavar="HZ", help="By default, the input device's own.")
@click.option("--buffer", type=Number(0.5, 500), metavar="MS", help="Device buffering. Less risks dropouts.")
@options.as_json
def command(
    inputs: tuple[str, ...],
    output: str | None,
    output_channels: list[int] | None,
    virtual: bool,
    record: Path | None,
    duration: float | None,
    settings: Settings,
    channels: list[int] | None,
    names: list[str] | None,
    reference: str | None,
    reference_channels: list[int] | None,
    rate: int | None,
    buffer: float | None,
    as_json: bool,
) -> None:
    """Separate 2 to 8 talkers as they speak. Keys: b bypasses, r learns afresh, q or Ctrl-C stops."""
    from rtsep.cli.display import advice_lines, status_line
    from rtsep.live.routing import route
    from rtsep.live.session import Session
    from rtsep.live.virtual import remove_leftovers

    remove_leftovers(server_needed=virtual)
    routing = route(inputs, channels, output, output_channels, reference, reference_channels, virtual, rate)
    asked = catch_signals()
    session = Session(routing, settings, record, buffer and buffer / 1000, duration, names)
    failure = None
    try:
        with session:
            _introduce(routing, session, bool(record))
            _run(session, asked)
    except InputError as error:
        failure = click.ClickException(str(error))

    summary = session.summary()
    if as_json:
        options.print_json(summary)
    for line in status_line(summary), *advice_lines(summary):
        click.echo(line, err=True)
    if summary["outputs"]:
        click.echo(f"Wrote {' and '.join(map(str, summary['outputs']))}", err=True)
    if session.hung:  # the interpreter's own exit would wait for PortAudio for ever
        if failure:
            failure.show()
        sys.stdout.flush()
        os._exit(1 if failure else 0)
    if failure:
        raise failure
