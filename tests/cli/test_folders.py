import json
import os
import shutil
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import rtsep
from rtsep.jobs import rerun
from tests.audio.making import ffmpeg, needs_ffmpeg
from tests.support import COMMAND, RATE, at, refused, results, run, scene, voice


def record(name, start=1, seconds=0.5):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    sf.write(name, scene().mix[at(start) : at(start + seconds)], RATE)


@pytest.fixture
def folder(cli):
    for name in ("in/a.wav", "in/day 2/a.FLAC", "in/.hidden/b.wav"):
        record(name)
    Path("in/notes.txt").write_text("not audio, and not an error")
    return Path("in")


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*talker*"))


EXPECTED = ["a.talker1.wav", "a.talker2.wav", "day 2/a.talker1.FLAC", "day 2/a.talker2.FLAC"]


def test_broken_files_are_named_and_a_rerun_skips_what_is_done(folder):
    (folder / "broken.wav").write_text("RIFF")
    for expected in ["done", "done", "failed"], ["failed", "skipped", "skipped"]:
        outcome = run("separate", folder, "--jobs", 2, "--json", text=True)
        assert outcome.returncode == 1
        assert sorted(json.loads(line)["status"] for line in outcome.stdout.splitlines()) == expected
        assert "broken.wav" in outcome.stderr.splitlines()[-1]
        assert written(folder) == EXPECTED


def statuses(folder="in", output="out", *settings, **options):
    """By the input's name. The failures' messages are under "errors"."""
    with ThreadPoolExecutor(1) as executor:
        found = rtsep.separate_folder(folder, output, executor, *settings, **options)
    errors = " ".join(result.get("error", "") for result in found).strip()
    return {result["inputs"][0].name: result["status"] for result in found} | ({"errors": errors} if errors else {})


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_rerun_does_what_has_changed(folder):
    assert statuses() == {"a.wav": "done", "a.FLAC": "done"}
    Path("out/a.talker2.wav").unlink()
    assert statuses() == {"a.wav": "done", "a.FLAC": "skipped"}
    before = Path("in/a.wav").stat()
    record("in/a.wav", start=2)
    os.utime("in/a.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses() == {"a.wav": "done", "a.FLAC": "skipped"}, "though its size and date are the same"
    for settings, options in (rtsep.Settings(linear=True), {}), (None, {"channels": [2, 1]}), (None, {}):
        for status in "done", "skipped":
            assert set(statuses("in", "out", settings, **options).values()) == {status}
    assert set(statuses(force=True).values()) == {"done"}
    assert written("out") == EXPECTED


def test_a_copy_of_everything_is_still_done(folder):
    statuses()
    for name in "in", "out":
        shutil.copytree(name, f"copy/{name}", copy_function=shutil.copyfile)
    assert set(statuses("copy/in", "copy/out").values()) == {"skipped"}
    record("copy/in/a.wav", start=2)
    assert statuses("copy/in", "copy/out") == {"a.wav": "done", "a.FLAC": "skipped"}


def test_an_edited_output_is_never_replaced_unasked(folder):
    statuses()
    record("out/a.talker1.wav", start=3)
    before = contents("out")
    assert statuses()["a.wav"] == "skipped"
    record("in/a.wav", start=2)
    assert "a.talker1.wav has been edited" in statuses()["errors"]
    assert contents("out") == before
    Path("out/a.talker1.wav").rename("mine.wav")
    assert statuses()["a.wav"] == "done"


def test_an_output_that_is_edited_during_its_rerun_is_kept(folder, monkeypatch):
    statuses()
    record("in/a.wav", start=2)
    separate_file, edit = rerun.separate_file, lambda _: Path("out/a.talker2.wav").write_text("mine")
    monkeypatch.setattr(rerun, "separate_file", lambda job: separate_file(job, edit))
    assert "changed while" in statuses()["errors"]
    assert Path("out/a.talker2.wav").read_text() == "mine"


@pytest.mark.parametrize("damage", [shutil.rmtree, lambda path: Path(path, "a.wav.json").write_text('{"inputs": 1}')])
def test_outputs_with_no_record_are_kept(folder, damage):
    """As the first release left them."""
    statuses()
    damage("out/.rtsep")
    before = contents("out")
    outcome = run("separate", folder, "-o", "out", "--jobs", 1, text=True)
    assert (outcome.returncode, "no record" in outcome.stderr) == (0, True)
    record("in/a.wav", seconds=0.7)
    assert "exists; add --force" in statuses()["errors"], "these cannot be its outputs"
    assert contents("out") == before


def test_another_recording_of_the_same_name_replaces_nothing(folder):
    statuses()
    before = contents("out")
    record("other/a.wav", start=2)
    assert "another recording" in statuses("other")["errors"]
    assert contents("out") == before


def test_a_talker_who_is_gone_leaves_no_stale_output(folder):
    sf.write("in/a.wav", np.c_[scene().mix, voice(2) / 4][at(1) : at(1.5)], RATE)
    assert statuses("in", None)["a.wav"] == "done"
    assert statuses("in", None) == {"a.wav": "skipped", "a.FLAC": "skipped"}
    assert "a.talker3.wav" in written("in")
    record("in/a.wav")
    statuses("in", None)
    assert written("in") == EXPECTED


@pytest.mark.posix
def test_linked_folders_are_followed_once(folder):
    record("elsewhere/b.wav")
    record("beside.wav")
    links = {"in/again": "in/day 2", "in/day 2/loop": "in", "in/up": ".", "in/x": "elsewhere", "in/y": "elsewhere"}
    for link, target in links.items():
        Path(link).symlink_to(Path(target).absolute())
    assert set(statuses().values()) == {"done"}
    assert written("out") == [*EXPECTED, "x/b.talker1.wav", "x/b.talker2.wav"]


@needs_ffmpeg
def test_a_video_and_a_recording_of_one_name(folder):
    ffmpeg("-i in/a.wav -c:a flac in/a.mkv")
    assert set(statuses().values()) == {"done"}
    assert written("out") == ["a.mkv.talker1.wav", "a.mkv.talker2.wav", *EXPECTED]


def test_a_killed_run_leaves_no_worker_and_no_draft(folder):
    sf.write("in/a.wav", np.tile(scene().mix, (40, 1)), RATE)
    process = subprocess.Popen([*COMMAND, "separate", folder, "-o", "out", "--stream", "--jobs", "1"], stderr=-1)
    while not list(Path("out").glob(".rtsep-*")):
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    process.communicate(timeout=60)  # the workers hold this pipe open for as long as they live
    assert not list(Path().rglob("*.part")) + list(Path().rglob("a.talker?.wav"))


def test_a_cancelled_task_fails_alone(folder):
    class Cancelling(ThreadPoolExecutor):
        def submit(self, task, job):
            if job.inputs[0].suffix == ".FLAC":
                return super().submit(task, job)
            (future := Future()).cancel()
            return future

    with Cancelling() as executor:
        first, second = rtsep.separate_folder(folder, "out", executor)
    assert (first["error"].endswith("a.wav: its task was cancelled"), second["status"]) == (True, "done")


def test_a_task_that_a_dask_cluster_cancels(folder):
    import distributed

    with (
        distributed.Client(n_workers=0, processes=False, dashboard_address=None) as client,
        ThreadPoolExecutor(1) as waiting,
    ):
        found = waiting.submit(rtsep.separate_folder, folder, "out", client.get_executor(pure=False))
        while len(client.cluster.scheduler.tasks) < 2:
            time.sleep(0.02)
        client.cancel([distributed.Future(key, client) for key in list(client.futures)], force=True)
        assert all("cancelled" in result["error"] for result in found.result(60))


def test_a_dask_cluster(cli, folder):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        found = results(cli("separate", folder, "-o", "out", "--scheduler", cluster.scheduler_address, "--json"))
    assert [result["status"] for result in found] == ["done"] * 2
    assert written("out") == EXPECTED


def test_an_empty_folder_and_a_file_as_output(cli, folder):
    Path("empty").mkdir()
    refused(cli("separate", "empty"), "no recordings")
    refused(cli("separate", folder, "-o", "all.wav"), "go in a folder")
