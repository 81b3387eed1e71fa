"""A recorder's card has a file for each microphone of a take."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import rtsep
from rtsep.jobs.folder import recordings_in
from tests.cli.recordings import hiss, podcast, save, tracks_of
from tests.support import at, snr, voice

# Each recording's files. A star marks a stereo file, and a plus a longer one.
CARDS = [
    ["ZOOM0001_LR.WAV* ZOOM0001_Tr1.WAV ZOOM0001_Tr2.WAV", "ZOOM0002_Tr1.WAV ZOOM0002_Tr2.WAV", "ZOOM00011_LR.WAV*"],
    ["a/MIC1.WAV a/MIC2.WAV+ a/MIC10.WAV a/SOUND_PAD.WAV*", "a/talk.wav*", "b/MIC1.WAV b/MIC2.WAV"],
    ["MIC1_0001.wav MIC2_0001.wav", "MIC1_0002.wav MIC2_0002.wav"],
    ["T1_Tr1_Ann.wav T1_Tr2_Bob.wav T1_Tr3_4.wav* T1_TrLR.wav*"],
    ["MASTER.WAV* TRACK01.WAV TRACK02.WAV"],
    ["TASCAM_0001S1.wav TASCAM_0001S2.wav", "TASCAM_0002S1.wav TASCAM_0002S2.wav"],
    ["12T01.wav* 12T01_1.wav 12T01_2.wav", "12T02_1.wav 12T02_2.wav"],
    ["ep1/guest.wav+ ep1/host.wav ep1/mix.wav*", "ep2/ann_lav.wav ep2/bob_boom.wav"],
    ["2020_0101/MIC1.WAV 2020_0101/MIC2.WAV 2020_0101.WAV*"],
    ["Track 1.wav*", "Track 2.wav*"],
    ["talk.wav*", "voice_1.wav", "voice_2.wav+"],
]


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card[0].split()[0])
def test_the_files_of_a_take_belong_together(cli, card):
    recordings = [[line] if line.startswith("Track ") else line.split() for line in card]
    for name in (name for names in recordings for name in names):
        save(name.rstrip("*+"), podcast().mix[: at(0.1 + 0.1 * ("+" in name)), : 1 + ("*" in name)])
    found = {frozenset(path.as_posix() for path in recording.files) for recording in recordings_in(Path())}
    assert found == {frozenset(name.rstrip("*+") for name in names) for names in recordings}


def separated(output="out", **options):
    with ThreadPoolExecutor(1) as executor:
        return rtsep.separate_folder("card", output, executor, **options)


def files(folder):
    paths = (path for path in Path(folder).rglob("*.*") if path.is_file() and ".rtsep" not in path.parts)
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def test_a_take_is_separated_without_its_mixdown(cli):
    """The last track is a caller's, which shares no sound with the others."""
    a, b = podcast().mix.T
    caller = voice(3, 12) / 4 + hiss(a)
    for name, audio in {"1": a + b, "2": a, "3": hiss(a), "9": b, "10": caller, "LR": np.c_[a + b, a - b]}.items():
        save(f"card/Z01_Tr{name}.WAV", audio, ["Ann"] * (name == "2"))
    (result,) = separated()
    assert [path.name for path in result["outputs"]] == [
        "Z01_Tr2.Ann.WAV",
        "Z01_Tr9.talker2.WAV",
        "Z01_Tr10.talker3.WAV",
    ]
    assert snr(np.c_[podcast().references, caller], tracks_of(result)).min() > 20
    assert separated()[0]["status"] == "skipped"
    Path("card/Z01_Tr9.WAV").write_text("RIFF")
    assert "Z01_Tr9.WAV" in separated()[0]["error"], "a broken track fails its take"


def test_every_option_works_on_a_folder(cli):
    for k in 0, 1:
        save(f"card/day/MIC{k + 1}.wav", podcast().mix[: at(5), k])
    save("card/day/day.far.wav", hiss(podcast().mix, 0.1))
    options = {"names": ["Ann", "Bob"], "labels": ["srt", "text/all.csv"], "mix": "mix.flac", "clips": "clips"}
    options |= {"report": "report.html", "reference": "far.wav", "align": True}
    assert [[result["status"] for result in separated(None, **options)] for _ in range(2)] == [["done"], ["skipped"]]
    assert set(files("card/day")) >= {
        *("MIC1.Ann.wav", "MIC2.Bob.wav", "day.srt", "day.mix.flac", "day.report.html"),
        *("day.clips/day.clips.csv",),
    }
    assert list(Path("card/day/day.clips").glob("day.0000?.Ann.wav"))
    assert files("text") == ["day/day.all.csv"]


def test_a_rerun_keeps_the_extras_up_to_date(cli):
    def status(**options):
        (result,) = separated(**options)
        return result.get("error", result["status"])

    save("card/a.wav", podcast().mix[: at(0.6)])
    assert [status(), status(mix="mix.wav"), status(mix="mix.wav"), status()] == ["done", "done", "skipped", "skipped"]
    save("card/a.wav", podcast().mix[: at(0.8)])
    assert (status(), sf.info("out/a.mix.wav").duration) == ("done", 0.6), "what is not asked for is left alone"
    assert (status(mix="mix.wav"), sf.info("out/a.mix.wav").duration) == ("done", 0.8)
    Path("out/a.mix.wav").write_text("my edit")
    assert "a.mix.wav has been edited" in status(mix="mix.wav", labels="srt")


def test_named_outputs_of_a_single_run_are_no_recordings(cli):
    save("card/a.wav", podcast().mix[: at(5)])
    cli("separate", "card/a.wav", "--names", "Ann,Bob", "--mix", "card/a.mix.wav", "--clips", "card/clips")
    assert len(files("card")) > 6
    assert [recording.files for recording in recordings_in(Path("card"))] == [[Path("card/a.wav")]]
