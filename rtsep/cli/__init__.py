"""The `rtsep` command. A command's module imports what does its work only when it runs, so that help is instant."""

import logging
import os
from typing import Any

import click

from rtsep import __version__
from rtsep.cli import cancel, demo, devices, evaluate, identify, inspect, live, separate, shell, simulate
from rtsep.cli.signals import unwind_on_signals
from rtsep.errors import InputError


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from rtsep.core.native import instruction_set

        click.echo(f"rtsep {__version__} ({instruction_set()})")
        context.exit()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("there is not enough memory for this") from None


@click.group(
    cls=_Commands,
    commands=[
        module.command for module in (demo, inspect, separate, live, devices, cancel, identify, simulate, evaluate)
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    is_eager=True,
    callback=_show_version,
    help="Show the version and the instruction set in use.",
)
def rtsep() -> None:
    """People talk, and every microphone hears them all. rtsep gives each voice its own track.

    Start with `rtsep demo`, then `rtsep separate YOUR.wav`.
    """


def show_messages() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rtsep").setLevel(logging.INFO)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads only slow the start: the work is in our own C
    shell.write_utf8()
    show_messages()
    unwind_on_signals()
    rtsep(shell.arguments(), prog_name="rtsep")
