"""rtsep cancel"""

from pathlib import Path

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.cli.progress import progress_bar


@click.command("cancel", short_help="Remove a loudspeaker's echo.")
@click.argument("microphone", type=PATH, metavar="MIC")
@click.option("--reference", type=PATH, required=True, metavar="FAR", help="What the loudspeaker played.")
@click.option("-o", "--output", type=PATH, metavar="OUT", help="An audio file, a folder, or - for standard output.")
@options.echo_method
@options.linear
@options.taps
@options.channels
@click.option("--decorrelate/--no-decorrelate", default=True, show_default=True, help="The one-tap decorrelator.")
@click.option(
    "--leak", type=Number(0, 0.5), help="Share of a weight that each whole step forgets; for diffusion, its cap."
)
@click.option("--nodes", type=click.IntRange(1), metavar="N", help="Nodes of the diffusion method, 1 to 4.")
@options.report
@options.force
@options.as_json
def command(
    microphone: Path,
    reference: Path,
    output: Path | None,
    echo_method: str,
    linear: bool,
    taps: int | None,
    channels: list[int] | None,
    decorrelate: bool,
    leak: float | None,
    nodes: int | None,
    report: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Remove the echo of FAR from one to eight microphones.

    FAR may be mono or stereo, at any rate, early or late, and on another clock.
    """
    options.check_standard_output(output or microphone, as_json)

    from rtsep.echo.canceller import EchoSettings
    from rtsep.jobs.cancel import cancel_file

    settings = EchoSettings(linear, taps, decorrelate, leak, echo_method, nodes)
    with progress_bar("Cancelling") as progress:
        result = cancel_file(
            microphone, reference, output, settings, channels=channels, report=report, force=force, progress=progress
        )
    if as_json:
        options.print_json(result)
    if result["delay_seconds"] is not None:
        delay, drift = 1000 * result["delay_seconds"], result["drift_ppm"]
        click.echo(f"The echo is {delay:.1f} ms behind the reference, and drifts by {drift:.1f} ppm", err=True)
    click.echo(f"Wrote {result['outputs'][0]}, {result['removed_db']:.1f} dB quieter than the microphone", err=True)
