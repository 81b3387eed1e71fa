"""--names, --labels, --mix, --align and --clips."""

import csv
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import rtsep
from rtsep.audio.reading import open_file
from rtsep.core import names
from rtsep.core.spool import Spool
from rtsep.jobs import clips
from rtsep.jobs.mix import write_mix
from rtsep.report.labels import as_labels
from tests.audio.making import needs_ffmpeg
from tests.cli.recordings import hiss, podcast, round_table, save
from tests.support import RATE, at, power_db, refused, results, snr, upsampled, voice

TURNS = [rtsep.Turn(0.5, 3661.0004, 1), rtsep.Turn(3661.5, 3662.9996, 0)]
LABELS = {
    ".csv": 'talker,start,end\n"<b>A, {b}</b>",0.500,3661.000\n\'=1+1,3661.500,3663.000\n',
    ".SRT": "1\n00:00:00,500 --> 01:01:01,000\n\uff1cb\uff1eA, \uff5bb\uff5d\uff1c/b\uff1e\n\n"
    "2\n01:01:01,500 --> 01:01:03,000\n=1+1\n\n",
    ".vtt": "WEBVTT\n\n00:00:00.500 --> 01:01:01.000\n<v &lt;b&gt;A, {b}&lt;/b&gt;>&lt;b&gt;A, {b}&lt;/b&gt;\n\n"
    "01:01:01.500 --> 01:01:03.000\n<v =1+1>=1+1\n\n",
    ".txt": "0.500\t3661.000\t<b>A, {b}</b>\n3661.500\t3663.000\t=1+1\n",
}


@pytest.mark.parametrize("suffix", LABELS)
def test_label_formats(suffix):
    assert as_labels(TURNS, ["=1+1", "<b>A, {b}</b>"], Path(f"a{suffix}"), "a") == LABELS[suffix]


def test_labels_are_the_turns_of_four_talkers(cli):
    talk = round_table(4, 12)
    results(cli("separate", save("a.wav", talk.mix), "--labels", "a.json", "--names", "A,B,,D", "--json"))
    found, everyone = rtsep.turns(talk.mix, RATE), ["A", "B", "talker3", "D"]
    expected = [{"talker": everyone[turn.talker], "start": turn.start, "end": turn.end} for turn in found]
    assert json.loads(Path("a.json").read_text("utf-8")) == expected
    powers = talk.references.reshape(-1, at(0.02), 4).var(1)
    speaking, labelled = powers > powers.max(0) / 1000, np.zeros(powers.shape, bool)
    for turn in found:
        labelled[round(50 * turn.start) : round(50 * turn.end), turn.talker] = True
    assert labelled[speaking].mean() > 0.95
    assert labelled.sum() < 1.05 * len(labelled)


def test_any_names_give_distinct_file_names_that_every_system_takes():
    rng, pieces = np.random.default_rng(0), [*'/\\:*?"<>|. \n\0\x1b\udc80aA_é', "e\u0301", "蜂" * 30, "talker2", "CON"]
    for _ in range(300):
        tracks = ["".join(pieces[k] for k in rng.integers(len(pieces), size=rng.integers(4))) for _ in range(4)]
        files = [names.in_file_name(name) for name in names.of_tracks(tracks)]
        assert len({name.casefold() for name in files}) == 4
        assert all(re.fullmatch(r'[^\0-\x1f/\\:*?"<>|]+', name) and len(name.encode()) <= 80 for name in files)


def test_names(cli):
    save("a.wav", podcast().mix[: at(0.5)], ["Boom", "Zoë/Lav"])

    def outputs(*options):
        return results(cli("separate", "a.wav", "--force", "--json", *options))[0]["outputs"]

    assert outputs() == outputs("--channels", "2,1") == ["a.talker1.wav", "a.talker2.wav"], "a plain pair"
    assert outputs("--names", "auto") == ["a.Boom.wav", "a.Zoë_Lav.wav"]
    assert outputs("--names", "../x, Bob B.") == ["a..._x.wav", "a.Bob B..wav"]
    assert open_file(Path("a.Bob B..wav")).track_names == ("Bob B.",)
    refused(cli("separate", "a.wav", "--names", "A,B,C"), "3 name(s) for 2 microphones")
    refused(cli("separate", "a.wav", "--names", "ann,Ann"), "cannot be told apart")


def metered(path, span=""):
    """ffmpeg's LUFS and dBTP."""
    command = ["ffmpeg", "-nostdin", "-i", path, "-af", f"{span}ebur128=peak=true", "-f", "null", "-"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split("Summary")[-1]
    return [float(re.search(rf"{name}:\s+(\S+)", said)[1]) for name in ("I", "Peak")]


@needs_ffmpeg
@pytest.mark.parametrize(("rate", "name", "gains"), [(16000, "mix.wav", [3, 0.3]), (44100, "mix.mp3", [1e-3, 1e-3])])
def test_the_mix_is_balanced_and_as_loud_as_ffmpeg_says(cli, rate, name, gains):
    save("a.wav", upsampled(podcast().mix * gains, rate), rate=rate)
    (result,) = results(cli("separate", "a.wav", "--mix", name, "--json"))
    loudness, peak = metered(name)
    assert (loudness, result["mix_lufs"]) == pytest.approx((-16, -16), abs=0.4)
    assert peak <= -1
    alone = (f"aselect='between(mod(t,6),{start + 0.5},{start + 3})',asetpts=N/SR/TB," for start in (0, 3))
    assert np.ptp([metered(name, span)[0] for span in alone]) < 1.5
    assert sf.info(name).duration == pytest.approx(12, abs=0.01)


def test_an_empty_seat_is_not_raised_and_a_slam_is_limited(tmp_path):
    class Kept(list):
        write = list.append

    speech = voice(0, 24) / 10
    speech[at(4.09) : at(4.1)] = np.resize([3, 3, -3, -3], at(0.01))  # its true peak lies between the samples
    with Spool(2) as tracks:
        tracks.extend([np.c_[np.pad(speech, (0, at(2))), hiss(range(at(26)))]])
        write_mix(tracks, RATE, [rtsep.Turn(0, 24, 0)], mix := Kept(), tmp_path, lossy=False)
    mix = np.concatenate(mix)[:, 0]
    assert power_db(mix[at(24) :]) < power_db(mix[: at(24)]) - 35
    assert np.abs(upsampled(mix, 8 * RATE)).max() < 10 ** (-1 / 20)


def test_silence_and_a_short_clip_can_be_mixed(tmp_path):
    class Counted:
        frames = 0

        def write(self, block):
            self.frames += len(block) * np.isfinite(block).all()

    for audio in np.zeros((at(1), 2)), podcast().mix[:100]:
        with Spool(2) as tracks:
            write_mix(tracks.extend([audio]), RATE, [], mix := Counted(), tmp_path, lossy=False)
        assert mix.frames == len(audio)


def test_align_gives_every_track_the_first_ones_rate_and_start(cli):
    mix, own = podcast().mix, podcast().references
    save("a.wav", mix[: at(10), 0])
    save("b.wav", upsampled(mix[at(2) :, 1], 24000), subtype="PCM_24", rate=24000)
    (result,) = results(cli("separate", "a.wav", "b.wav", "--align", "--mix", "mix.wav", "--json"))
    files = [sf.info(path) for path in (*result["outputs"], "mix.wav")]
    assert {(file.samplerate, round(file.duration, 2), file.frames - files[0].frames) for file in files} == {
        (RATE, 12, 0)
    }
    assert [file.subtype for file in files] == ["FLOAT", "PCM_24", "FLOAT"]
    second = sf.read("b.talker2.wav")[0]
    assert np.abs(second[: at(1.9)]).max() < 1e-4  # its room tone fades in over a frame
    assert max(snr(own[at(3) : at(6), 1], second[at(3) + n : at(6) + n]) for n in range(-8, 9)) > 8


def test_clips_hold_every_syllable(cli):
    save("=a.wav", podcast().mix)
    options = "--clips", "clips", "--labels", "a.csv", "--names", "@A,B", "-o", "out.wav", "--json"
    Path("clips").mkdir()
    for name in "=a.clips.csv", "=a.00099.old.wav", "mine.wav":
        Path("clips", name).touch()
    refused(cli("separate", "=a.wav", *options), "exists")
    results(cli("separate", "=a.wav", "--force", *options))
    table, labels = (
        list(csv.DictReader(Path(name).read_text("utf-8").splitlines())) for name in ("clips/=a.clips.csv", "a.csv")
    )
    assert [{key: row[key] for key in labels[0]} for row in table] == labels
    assert {path.name for path in Path("clips").iterdir()} == {"=a.clips.csv", "mine.wav"} | {
        row["file"].removeprefix("./") for row in table
    }
    assert not any(cell[0] in "=@" for row in table for cell in row.values())
    tracks, left = sf.read("out.wav")[0], podcast().references.copy()
    for row in table:
        k, start, clip = int(row["talker"] == "B"), at(float(row["clip_start"])), sf.read(Path("clips", row["file"]))[0]
        assert any(np.array_equal(clip, tracks[n : n + len(clip), k]) for n in range(max(0, start - 8), start + 9))
        left[start : start + len(clip), k] = 0
    assert (np.abs(left).max(0) < np.abs(podcast().references).max(0) / 100).all()


def test_a_clip_runs_on_to_the_quiet_but_not_into_the_next_turn():
    """The labels miss 0.4 s of the first turn."""
    sound = hiss(range(at(4)), 0.1) * np.repeat([1e-3, 1, 1e-3, 1, 1], [at(n) for n in (0.5, 1.5, 0.6, 0.4, 1)])
    with Spool(1) as tracks:
        turns = [rtsep.Turn(0.9, 2, 0), rtsep.Turn(2.6, 4, 0)]
        first, second = np.divide(list(clips._spans(tracks.extend([sound[:, None]]), RATE, turns).values()), RATE)
    assert 0.4 < first[0] < 0.5
    assert 2.2 < first[1] < 2.6
    assert (2 < second[0] < 2.4, second[1]) == (True, 4)


def test_a_failure_leaves_no_clips(cli, monkeypatch):
    def full(*_):
        raise OSError(28, "")

    monkeypatch.setattr(clips, "as_csv", full)
    refused(cli("separate", save("a.wav", podcast().mix[: at(3)]), "--clips", "clips"), "cannot write")
    refused(cli("separate", "a.wav", "--mix", "mix.txt"), "--mix takes")
    assert list(Path().iterdir()) == [Path("a.wav")]
