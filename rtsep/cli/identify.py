"""rtsep identify"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.echo.network_options import Decorrelator, Leak, NetworkOptions, Topology, Weights

METHODS = "least-squares", "diffusion"


def _network_option(name: str, kind: Any, text: str) -> Callable[[options.Command], options.Command]:
    return click.option(f"--{name}", type=kind, help=f"Diffusion: {text}  [default: {getattr(NetworkOptions, name)}]")


@click.command("identify", short_help="Estimate an acoustic path from one or several takes.")
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="PLAYED RECORDED [PLAYED RECORDED]...")
@click.option("-o", "--output", type=PATH, default="response.wav", show_default=True, metavar="FILE")
@click.option("--plot", type=PATH, metavar="FILE.png", help="By default, beside the response.")
@click.option("--method", type=click.Choice(METHODS), default=METHODS[0], show_default=True)
@_network_option("topology", click.Choice(get_args(Topology)), "which takes are linked.")
@_network_option("weights", click.Choice(get_args(Weights)), "how a take weighs its neighbours.")
@_network_option("leak", click.Choice(get_args(Leak)), "the rule for the leak.")
@_network_option("gamma", Number(0, 1), "the leak's size, as a share of the input's power.")
@_network_option("decorrelator", click.Choice(get_args(Decorrelator)), "hmm is the paper's one tap.")
@options.taps
@options.force
@options.as_json
def command(
    files: tuple[Path, ...],
    output: Path,
    plot: Path | None,
    method: str,
    taps: int | None,
    force: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Estimate the impulse response from a loudspeaker to the microphones.

    Each pair of files is one take of the same path: what was played (a sweep, noise, music or speech), and what was
    recorded. `rtsep simulate --responses` takes the result.
    """
    if len(files) % 2:
        raise click.UsageError("the files come in pairs: what was played, then what was recorded")
    if str(output) == "-" or not output.name:
        raise click.UsageError("the response goes in a file")
    chosen = {name: value for name, value in choices.items() if value is not None}
    if chosen and method != "diffusion":
        raise click.UsageError(f"--{next(iter(chosen))} needs --method diffusion")

    from rtsep.jobs.identify import identify_files

    pairs = list(zip(files[::2], files[1::2], strict=True))
    network = NetworkOptions(**chosen) if method == "diffusion" else None
    result = identify_files(pairs, output, plot or output.with_suffix(".png"), taps, force, network)
    if as_json:
        options.print_json(result)
        return
    rt60 = f"{result['rt60_seconds']:.2f} s" if result["rt60_seconds"] else "too short to measure"
    click.echo(f"Delay {1000 * result['delay_seconds']:.2f} ms, RT60 {rt60}")
    for (_, recorded), take in zip(pairs, result["takes"], strict=True):
        click.echo(f"The response explains {recorded} to within {take['fit_db']:.1f} dB")
    click.echo(f"Wrote {' and '.join(map(str, result['outputs']))}", err=True)
