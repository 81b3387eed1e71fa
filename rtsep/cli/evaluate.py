"""rtsep evaluate"""

from pathlib import Path
from statistics import fmean
from typing import Any

import click

from rtsep.cli import options
from rtsep.cli.options import PATH, Number
from rtsep.separation.settings import Settings

COLUMNS = {
    "input_tir_db": "TIR in",
    "tir_db": "TIR",
    "input_sdr_db": "SDR in",
    "sdr_db": "SDR",
    "sir_db": "SIR",
    "snr_db": "SNR",
    "input_stoi": "STOI in",
    "stoi": "STOI",
    "filter_error_db": "Filter error",
}


def _print_table(results: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    shown = [key for key in COLUMNS if any(result[key] for result in results)]
    table = Table("Scene", "Talker", *(Column(COLUMNS[key], justify="right") for key in shown), box=None)

    def add_row(name: str, talker: str, values: list[float | None]) -> None:
        cells = (
            "-" if v is None else f"{v:.{2 if 'stoi' in key else 1}f}" for key, v in zip(shown, values, strict=True)
        )
        table.add_row(Text(name), talker, *cells)

    for result in results:
        notes = [result["scene"], "(outputs swapped)" * result["swapped"]]
        for k, name in enumerate(notes + [""] * (len(result["input_tir_db"]) - 2)):
            add_row(name, str(k + 1), [result[key][k] if result[key] else None for key in shown])
    known = [[v for result in results for v in result[key] or () if v is not None] for key in shown]
    add_row("Mean", "", [fmean(values) if values else None for values in known])
    console = Console()
    Console(width=None if console.is_terminal else 400).print(table)


@click.command("evaluate", short_help="Measure TIR, SDR and STOI on scenes whose truth is known.")
@click.argument("scenes", nargs=-1, required=True, type=PATH, metavar="SCENE...")
@options.settings
@options.stream
@options.echo_method
@click.option("--skip", type=Number(0), default=0, metavar="SECONDS", help="Score from this time on.")
@click.option(
    "--outputs",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Score another tool's result. Repeat for mono files.",
)
@options.report
@options.force
@options.as_json
def command(
    scenes: tuple[Path, ...],
    settings: Settings,
    skip: float,
    outputs: tuple[Path, ...],
    report: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Separate each SCENE and score the result. Ratios are in dB; "in" marks the mixture's.

    A scene is a folder with mix.wav, talker1.wav, talker2.wav and so on. TIR is exact: each talker's part goes
    through the same filters as the mixture.
    """
    if outputs and len(scenes) > 1:
        raise click.UsageError("--outputs goes with one scene")

    from rtsep.audio.staging import check_outputs, staged
    from rtsep.evaluation.scene import PARTS, SceneStream, part_path
    from rtsep.evaluation.scoring import evaluate

    if report:
        from rtsep.evaluation.reporting import evaluate_with_section
        from rtsep.report.page import render

        check_outputs(
            [report], [*outputs, *filter(None, (part_path(s, part) for s in scenes for part in PARTS))], force
        )
    results, sections = [], []
    for folder in scenes:
        scene = SceneStream.open(folder)
        subject = scene.outputs_in(outputs) if outputs else settings
        if report:
            figures, section = evaluate_with_section(str(folder), scene, subject, skip)
            sections.append(section)
        else:
            figures = evaluate(scene, subject, skip)
        results.append({"scene": str(folder), **figures})
        if as_json:
            options.print_json(results[-1])
    if report:
        with staged(force) as staging:
            staging.draft(report).write_bytes(render(sections))
    if not as_json:
        _print_table(results)
