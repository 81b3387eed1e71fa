"""rtsep demo"""

from pathlib import Path

import click

from rtsep.cli import options
from rtsep.cli.options import PATH
from rtsep.separation.settings import Settings

RECORDING = Path(__file__).parent.parent / "demo"


@click.command("demo", short_help="Separate the packaged recording, and say what to listen to.")
@click.option("-o", "--output", type=PATH, default="rtsep-demo", show_default=True, metavar="DIR")
@options.settings
@options.stream
@options.report
@options.force
@options.as_json
def command(output: Path, settings: Settings, report: Path | None, force: bool, as_json: bool) -> None:
    """Separate a conversation between two synthetic voices in a simulated room."""
    from rtsep.audio.staging import check_outputs, staged
    from rtsep.audio.writing import Encoding, write
    from rtsep.evaluation.scene import Scene
    from rtsep.evaluation.scoring import separate_scene
    from rtsep.evaluation.tir import tir

    scene = Scene.load(RECORDING)
    count = len(scene.talkers)
    paths = [output / f"{name}{k + 1}.wav" for name in ("microphone", "talker") for k in range(count)]
    check_outputs(filter(None, [*paths, report]), [], force)
    parts = separate_scene(scene, settings)
    with staged(force) as staging:
        for path, track in zip(paths, (*scene.mix.T, *parts[:, 0].T), strict=True):
            write(staging, path, track[:, None], Encoding(scene.rate, "PCM_16"))
        if report:
            from rtsep.evaluation.reporting import evaluate_with_section
            from rtsep.report.page import render

            _, section = evaluate_with_section("Demo: two synthetic voices", scene.stream, settings)
            staging.draft(report).write_bytes(render([section]))

    before, after = tir(scene.signals), tir(parts)
    if as_json:
        options.print_json({"outputs": paths, "input_tir_db": before.tolist(), "tir_db": after.tolist()})
        return
    click.echo(f"Two synthetic voices, {len(scene.mix) / scene.rate:.0f} s, separated by {settings.method}.")
    click.echo(
        f"TIR went from {before.mean():.1f} to {after.mean():.1f} dB, a gain of {(after - before).mean():.1f} dB."
    )
    for k in range(count):
        click.echo(f"Listen to {paths[k]}, then to {paths[count + k]}")
