"""rtsep separate"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from rtsep.cli import options
from rtsep.cli.options import PATH
from rtsep.cli.progress import progress_bar


def alignment_lines(result: dict[str, Any]) -> Iterator[str]:
    clocks = [(clock["offset_seconds"], clock["drift_ppm"]) for clock in result.get("recorders", ())]
    if not (any(map(any, clocks)) or result.get("dropouts")):
        yield from ["The files are already aligned"] * bool(clocks)
        return
    for number, (offset, drift) in enumerate(clocks[1:], 2):
        start, pace = "earlier" if offset > 0 else "later", "fast" if drift > 0 else "slow"
        yield f"File {number} starts {abs(offset):.4f} s {start} than file 1, and runs {abs(drift):.1f} ppm {pace}"
    for dropout in result["dropouts"]:
        lost = f"{dropout['lost_ms']:.1f} ms" if dropout["lost_ms"] < 1000 else f"{dropout['lost_ms'] / 1000:.3f} s"
        yield f"File {dropout['input']} lost {lost} at {dropout['at_seconds']:.1f} s"


@click.command("separate", short_help="Give each talker in a recording their own track.")
@click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...")
@click.option("-o", "--output", type=PATH, metavar="OUT", help="An audio file, a folder, or - for standard output.")
@options.settings
@options.stream
@options.picks
@options.names
@options.reference
@options.echo_method
@options.report
@click.option(
    "--labels",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Also write who spoke when: .json, .csv, .srt, .vtt or .rttm, and else for Audacity.",
)
@click.option("--mix", type=PATH, metavar="FILE", help="Also write the sum, each talker equally loud, at -16 LUFS.")
@click.option("--clips", type=PATH, metavar="DIR", help="Also write a WAV file for each turn, and a table of them.")
@click.option("--align", is_flag=True, help="Give all mono outputs the first input's rate and start, and one length.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Cores to use. By default, all.")
@click.option("--scheduler", metavar="ADDRESS", help="Separate a folder on this Dask cluster.")
@options.force
@options.as_json
def command(
    inputs: tuple[Path, ...],
    output: Path | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **wishes: Any,
) -> None:
    """Separate 2 to 8 microphones: one file, a file for each, every recording in a folder, or - for a WAV stream.

    Output k is the talker on microphone k's side, as that microphone would have heard them alone. `-o NAME.wav`
    writes one file with a channel for each talker; otherwise each gets a mono file, in OUT or beside the input. Files
    may come from separate recorders: they are aligned from their sound. Among a desk's channels, or a card's files,
    the microphones are found. In a folder, `--mix mix.wav` gives each recording its NAME.mix.wav, and so on.
    """
    first, several, folder = inputs[0], len(inputs) > 1, inputs[0].is_dir()
    options.check_standard_output(output or (Path("-") if Path("-") in inputs else first), as_json)
    if (folder and several) or (scheduler and not folder):
        raise click.UsageError("a folder goes without other inputs, and --scheduler only with a folder")

    from rtsep.jobs.job import Job
    from rtsep.jobs.separate import separate_file

    job = Job(inputs, output, threads=min(jobs or 2, 2), **wishes)
    if folder:
        from rtsep.cli.folder import separate_all
        from rtsep.jobs.folder import folder_jobs

        separate_all(folder_jobs(first, output, job), jobs, scheduler, as_json)
        return
    with progress_bar("Separating") as progress:
        result = separate_file(job, progress)
    if as_json:
        options.print_json(result)
    clips = [f"{len(result['clips'])} clips"] if "clips" in result else []
    wrote = f"Wrote {', '.join(map(str, [*result['outputs'], *result['extras'], *clips]))}"
    for line in *alignment_lines(result), wrote, result["summary"]:
        click.echo(line, err=True)
