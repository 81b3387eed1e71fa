"""rtsep simulate"""

from dataclasses import replace
from pathlib import Path

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.evaluation.layouts import LAYOUTS, PATTERNS


@click.command("simulate", short_help="Mix dry voices in a room, to make a scene with known truth.")
@click.argument("speech", nargs=-1, required=True, type=PATH, metavar="SPEECH...")
@click.option("-o", "--output", type=PATH, required=True, metavar="SCENE", help="The folder to write.")
@click.option(
    "--layout",
    type=click.Choice(list(LAYOUTS)),
    help="podcast: a microphone each (the default). table: a compact pair. paper: talkers 2 m from the pair.",
)
@click.option("--rt60", type=Number(0), metavar="SECONDS", help="Reverberation time; 0 for no walls.")
@click.option("--spacing", type=Number(0.005), metavar="METRES", help="Between neighbouring microphones.")
@click.option("--noise", type=Number(-20), default=40, show_default=True, metavar="DB", help="Hiss, below a talker.")
@click.option("--movement", type=Number(0), default=0, metavar="METRES", help="How far heads move; 0.04 is natural.")
@click.option("--microphones", type=click.Choice(list(PATTERNS)), help="Their pattern; omni by default.")
@click.option("--conversation", type=Number(1), metavar="SECONDS", help="Have the voices take turns for this long.")
@click.option("--response", type=PATH, multiple=True, metavar="R", help="A talker's measured response. Once for each.")
@click.option(
    "--responses",
    nargs=2,
    type=PATH,
    multiple=True,
    metavar="R1 R2",
    help="Those of two talkers. For mono responses, give it once for each microphone.",
)
@click.option("--echo", type=PATH, metavar="FAR", help="Add a loudspeaker that plays this, as loud as the talkers.")
@click.option("--echo-response", type=PATH, multiple=True, metavar="R", help="The loudspeaker's, likewise.")
@click.option("--rate", type=int, metavar="HZ", help="By default, the highest of the voices' rates.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="Draws the room's size, seats, movement, turns and noise."
)
@options.force
@options.as_json
def command(
    speech: tuple[Path, ...],
    output: Path,
    layout: str | None,
    rt60: float | None,
    spacing: float | None,
    noise: float,
    movement: float,
    microphones: str | None,
    conversation: float | None,
    response: tuple[Path, ...],
    responses: tuple[tuple[Path, Path], ...],
    echo: Path | None,
    echo_response: tuple[Path, ...],
    rate: int | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Mix 2 to 8 dry recordings in a simulated room, or through measured responses.

    SCENE gets mix.wav, and each talker alone at all microphones as talker1.wav, talker2.wav and so on.
    """
    changes = {name: value for name, value in (("rt60", rt60), ("spacing", spacing)) if value is not None}
    measured = [[path] for path in response] or list(map(list, zip(*responses, strict=True)))
    if len(speech) < 2:
        raise click.UsageError("a scene needs two voices or more")
    if response and responses:
        raise click.UsageError("give --response or --responses, not both")
    if measured and (layout or changes or movement or microphones):
        raise click.UsageError("responses take the place of --layout, --rt60, --spacing, --movement and --microphones")
    if bool(echo_response) != bool(echo and measured):
        raise click.UsageError("--echo-response goes with both --echo and the talkers' responses")

    from rtsep.jobs.simulate import simulate_files

    room = replace(LAYOUTS[layout or "podcast"], **changes)  # type: ignore[arg-type]
    where = [*measured, list(echo_response)] if echo_response else measured or room
    people = {"movement": movement, "directivity": PATTERNS[microphones or "omni"], "conversation": conversation}
    result = simulate_files(speech, echo, where, output, rate, force, snr=noise, seed=seed, **people)
    if as_json:
        options.print_json(result)
    ratios = ", ".join(f"{ratio:.1f}" for ratio in result["input_tir_db"])
    click.echo(f"Wrote {output}: {result['seconds']:.1f} s at {result['rate']} Hz, TIR {ratios} dB", err=True)
