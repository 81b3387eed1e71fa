"""rtsep simulate"""

from dataclasses import replace
from pathlib import Path

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.evaluation.layouts import LAYOUTS


@click.command("simulate", short_help="Mix two dry voices in a room, to make a scene with known truth.")
@click.argument("speech", nargs=2, type=PATH, metavar="SPEECH1 SPEECH2")
@click.option("-o", "--output", type=PATH, required=True, metavar="SCENE", help="The folder to write.")
@click.option(
    "--layout",
    type=click.Choice(list(LAYOUTS)),
    help="podcast: a microphone each (the default). table: a compact pair. paper: talkers 2 m from the pair.",
)
@click.option("--rt60", type=Number(0), metavar="SECONDS", help="Reverberation time; 0 for no walls.")
@click.option("--spacing", type=Number(0.005), metavar="METRES", help="Between the microphones.")
@click.option("--noise", type=Number(-20), default=40, show_default=True, metavar="DB", help="Hiss, below a talker.")
@click.option("--movement", type=Number(0), default=0, metavar="METRES", help="How far heads sway; 0.04 is natural.")
@click.option(
    "--responses",
    nargs=2,
    type=PATH,
    multiple=True,
    metavar="R1 R2",
    help="Each talker's measured two-channel response. For mono responses, give it once for each microphone.",
)
@click.option("--echo", type=PATH, metavar="FAR", help="Add a loudspeaker that plays this, as loud as the talkers.")
@click.option("--echo-response", type=PATH, multiple=True, metavar="R", help="The loudspeaker's, likewise.")
@click.option("--rate", type=int, metavar="HZ", help="By default, the higher of the voices' rates.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Draws the room's size, the seats, sway and noise.")
@options.force
@options.as_json
def command(
    speech: tuple[Path, Path],
    output: Path,
    layout: str | None,
    rt60: float | None,
    spacing: float | None,
    noise: float,
    movement: float,
    responses: tuple[tuple[Path, Path], ...],
    echo: Path | None,
    echo_response: tuple[Path, ...],
    rate: int | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Mix two dry recordings in a simulated room, or through measured responses.

    SCENE gets mix.wav, and each talker alone at both microphones as talker1.wav and talker2.wav.
    """
    changes = {name: value for name, value in (("rt60", rt60), ("spacing", spacing)) if value is not None}
    if responses and (layout or changes or movement):
        raise click.UsageError("--responses takes the place of --layout, --rt60, --spacing and --movement")
    if bool(echo_response) != bool(echo and responses):
        raise click.UsageError("--echo-response goes with both --echo and --responses")

    from rtsep.jobs.simulate import simulate_files

    measured = [paths for paths in (*zip(*responses, strict=True), echo_response) if paths]
    room = replace(LAYOUTS[layout or "podcast"], **changes)  # type: ignore[arg-type]
    sounds = [*speech, echo] if echo else speech
    result = simulate_files(sounds, measured or room, output, rate, force, snr=noise, movement=movement, seed=seed)
    if as_json:
        options.print_json(result)
    ratios = " and ".join(f"{ratio:.1f}" for ratio in result["input_tir_db"])
    click.echo(f"Wrote {output}: {result['seconds']:.1f} s at {result['rate']} Hz, TIR {ratios} dB", err=True)
