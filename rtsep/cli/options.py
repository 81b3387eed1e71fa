"""Options that mean the same in every command that has them."""

import json
import math
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from rtsep.limits import LONGEST_LATENCY, SHORTEST_LATENCY
from rtsep.separation.settings import ECHO_METHODS, LATENCY_MS, METHODS, Settings

Command = Callable[..., None]

# Whether a path can be read is bad input (exit 1) and not bad usage (exit 2), so click does not check it.
PATH = click.Path(path_type=Path, readable=False, allow_dash=True)


class Number(click.FloatRange):
    """click's range lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


def channel_numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    numbers = [int(word) if word.strip().isdecimal() else 0 for word in text.split(",")]
    if min(numbers) < 1:
        raise click.BadParameter("give channel numbers, counted from 1, as in 1,2")
    return numbers


def _picks(_: click.Context, __: click.Parameter, text: str | None) -> list[int | str] | None:
    if text is None:
        return None
    words = [word.strip() for word in text.split(",")]
    if not all(words) or any(re.fullmatch(r"0+|[-+]\d+", word) for word in words):
        raise click.BadParameter("give channel numbers, counted from 1, or track names, as in 1,2 or Boom,Lav")
    return [int(word) if word.isdecimal() else word for word in words]


def _names(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else text.split(",")


force = click.option("--force", is_flag=True, help="Replace outputs that exist. An input is never replaced.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON, one object a line.")
linear = click.option("--linear", is_flag=True, help="Leave out the post-filter.")
taps = click.option(
    "--taps", type=click.IntRange(1), metavar="N", help="Filter length. By default it follows the rate."
)
channels = click.option(
    "--channels",
    metavar="A,B,...",
    callback=channel_numbers,
    help="The microphones' channels, counted from 1.",
)
picks = click.option(
    "--channels", metavar="A,B,...", callback=_picks, help="The microphones: channels counted from 1, or track names."
)
names = click.option(
    "--names", metavar="A,B,...", callback=_names, help="The talkers' names, in the order of the microphones."
)
stream = click.option("--stream", is_flag=True, help="Use only past audio, as live does. The ADF methods always do.")
reference = click.option("--reference", type=PATH, metavar="FAR", help="Cancel this loudspeaker signal's echo first.")
report = click.option("--report", type=PATH, metavar="FILE.html", help="Also write one page with plots and players.")
echo_method = click.option(
    "--echo-method",
    type=click.Choice(ECHO_METHODS),
    default=ECHO_METHODS[0],
    show_default=True,
    help="The filter that cancels the reference's echo.",
)
_method = click.option("--method", type=click.Choice(METHODS), help="[default: iva; with --published, vss-adf]")
_published = click.option("--published", is_flag=True, help="An ADF method with its paper's equations and constants.")
_latency = click.option(
    "--latency",
    type=Number(SHORTEST_LATENCY, LONGEST_LATENCY),
    default=LATENCY_MS,
    show_default=True,
    metavar="MS",
    help="How far a stream may lag.",
)
_reduction = click.option(
    "--reduction", type=Number(0), metavar="DB", help="Lower the bleed by this much at most, to leave some of the room."
)


def settings(command: Command) -> Command:
    """Adds the options that say how to separate, and hands the command one `settings` in their place."""

    @wraps(command)
    def bundled(
        method: str | None,
        published: bool,
        taps: int | None,
        linear: bool,
        latency: float,
        reduction: float | None,
        **rest: Any,
    ) -> None:
        stream = rest.pop("stream", True)  # a command without the option always streams
        method, echo = method or ("vss-adf" if published else METHODS[0]), rest.pop("echo_method", ECHO_METHODS[0])
        command(settings=Settings(method, stream, taps, linear, latency, reduction, published, echo), **rest)

    return _method(_published(taps(linear(_reduction(_latency(bundled))))))


def check_standard_output(output: Path, as_json: bool) -> None:
    if as_json and str(output) == "-":
        raise click.UsageError("--json and the audio cannot share standard output")


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, default=str, allow_nan=False))
