import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import correlate

from rtsep.report.listener import Listener
from rtsep.report.page import render, separation_section
from rtsep.separation.speech import SpeechLog
from tests.cli.recordings import podcast, round_table
from tests.support import RATE, at, power_db, results, scene, turns

AWKWARD = '<img src=x onerror="document.title=1"> & {{ 7*7 }}.wav'
NAMES = ["<b>Ann</b>", "Zoë $x^$", "蜂", "D'Arcy", "{{ 7*7 }}", "=1+1"]
SWITCH = """<script>addEventListener("load", async () => {
const player = document.querySelectorAll(".player")[5], audio = player.querySelector("audio"), sources = new Set();
const loaded = () => new Promise(done => audio.addEventListener("loadedmetadata", done, { once: true }));
audio.load();
await loaded();
audio.currentTime = 3.5;
for (const button of player.querySelectorAll("button")) {
  button.click();
  await loaded();
  sources.add(audio.src);
}
const found = [audio.currentTime, Math.round(audio.duration), sources.size];
const link = document.querySelector("a + span + a"), other = link.closest(".player").querySelector("audio");
link.click();
await new Promise(done => other.addEventListener("loadedmetadata", done));
const texts = [...document.querySelectorAll("h1, h3")].map(heading => heading.textContent);
console.log("FOUND", ...found, Math.round(other.duration), document.images[0].naturalWidth > 0, texts.join("|"), "END");
})</script>"""


def advice(page):
    return " ".join(re.findall(r'<p class="advice">(.*?)</p>', Path(page).read_text("utf-8")))


@pytest.mark.posix
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_works_in_a_browser_and_names_stay_text(cli):
    sf.write(AWKWARD, round_table(6, 12).mix, RATE)
    results(cli("separate", AWKWARD, "--report", "page.html", "--names", ",".join(NAMES), "--json"))
    page = Path("page.html").absolute()
    assert not re.search(r'(src|href)="(?!data:|#)', page.read_text("utf-8"))
    page.write_text(page.read_text("utf-8") + SWITCH, "utf-8")
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    flags = ["--headless", *quiet.split(), "--disable-sync", "--user-data-dir=profile", "--enable-logging=stderr"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["timeout", "60", "chromium", *flags, "--remote-debugging-port=0", page.as_uri()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
        found = next((line for line in browser.stderr if "FOUND" in line), "")
        browser.terminate()
    assert f"FOUND 3.5 12 3 4 true {'|'.join([AWKWARD, *NAMES])} END" in found


@pytest.mark.parametrize(
    ("audio", "words"),
    [
        (lambda: podcast().mix, None),
        (lambda: np.clip(12 * podcast().mix, -1, 1), "clips"),
        (lambda: scene(angle=0.5, seed=4, spacing=0.03).mix, "one direction"),
        (lambda: scene("paper", rt60=0.8).mix, "long reverberation"),
        (lambda: podcast().mix + np.random.default_rng(0).normal(0, 0.015, podcast().mix.shape), "noise is less"),
        (lambda: round_table(3, 12).mix[:, :2], "no microphone"),
        (lambda: scene("podcast").mix[: at(6)], "cannot be measured"),
    ],
)
def test_what_limits_the_result_is_named(cli, audio, words):
    sf.write("take.wav", audio(), RATE)
    outcome = cli("separate", "take.wav", "--json")
    (result,) = results(outcome)
    assert words in " ".join(result["limits"]) if words else not result["limits"]
    assert outcome.stderr.splitlines()[-1] == result["summary"]
    assert ("Check" in result["summary"]) == bool(words)


@pytest.mark.parametrize("options", [(), ("--linear",), ("--reduction", 10), ("--stream",)], ids=str)
def test_the_bleed_figures_are_true(cli, options):
    """The truth is all that differs from a talker alone, while they are silent and the other speaks."""
    truth, speaking = podcast(), turns(12, 3).T > 0
    sf.write("take.wav", truth.mix, RATE, "FLOAT")
    (result,) = results(cli("separate", "take.wav", "-o", "out.wav", "--json", *options))
    for k, track in enumerate(result["tracks"]):
        own = truth.references[:, k]
        silent = ~speaking[:, k] & ~np.roll(speaking[:, k], at(0.5))
        silent[: at(6 * ("--stream" in options))] = False
        for key, audio in ("bleed_before_db", truth.mix), ("bleed_after_db", sf.read("out.wav")[0]):
            bleed = power_db((audio[:, k] - own)[silent]) - power_db(own[speaking[:, k]])
            assert track[key] == pytest.approx(bleed, abs=3)


def test_the_players_hold_what_was_removed_and_the_least_certain_moments():
    truth, speech, times = podcast(), SpeechLog(2), np.arange(7200) / 100
    speaking = np.c_[times < 30, times >= 30].astype(np.float32)
    speaking[(times > 66) & (times < 67), 0], speaking[(times > 10) & (times < 10.5), 1] = 0.5, 0.4
    speech.add(times, speaking, 72)
    listener = Listener(RATE, 2, speech)
    for _ in range(6):
        listener.hear(truth.mix, truth.references)
    first, second = separation_section("", listener, speech.turns(), {}).players
    assert [[moment.start for moment in player.recordings[1:]] for player in (first, second)] == [["1:04"], ["0:08"]]
    removed = sf.read(io.BytesIO(first.recordings[1].versions["removed"].result()))[0]
    bleed = (truth.mix - truth.references)[at(4) : at(9), 0]
    assert np.abs(correlate(bleed, removed)).max() > 0.8 * np.linalg.norm(bleed) * np.linalg.norm(removed)


def test_the_other_commands_report_too(cli):
    scene().save(Path("scene"), [], False)
    results(cli("evaluate", "scene", "--method", "vss-adf", "--report", "a.html", "--json"))
    results(cli("demo", "--report", "b.html", "--json"))
    assert all(
        heading in Path(page).read_text("utf-8")
        for page in ("a.html", "b.html")
        for heading in ("Over time", "Filters")
    )
    sf.write("far.wav", np.random.default_rng(0).uniform(-0.1, 0.1, at(15)), RATE)
    results(cli("cancel", "scene/mix.wav", "--reference", "far.wav", "--report", "c.html", "--json"))
    assert "No echo" in advice("c.html")


def test_an_hour_gives_a_small_page_about_a_minute_with_both_talkers():
    listener, truth = Listener(RATE, 2), scene()
    for quarter in range(240):
        listener.hear(truth.mix, truth.references * np.float32([1, quarter // 4 == 41]))
    section = separation_section("an hour", listener, [], {})
    assert section.players[0].recordings[0].span == "41:00 to 42:00"
    assert len(render([section])) < 5e6


def test_labels_say_who_spoke_when(cli):
    sf.write("our talk.wav", scene("table", 30, True).mix, RATE)
    for name in ("a.rttm", "a.txt"):
        results(cli("separate", "our talk.wav", "--labels", name, "--force", "--json"))
    rttm, audacity = (
        [line.split() for line in Path(name).read_text("utf-8").splitlines()] for name in ("a.rttm", "a.txt")
    )
    assert [(fields[1], fields[3], fields[7]) for fields in rttm] == [
        ("our_talk", start, who) for start, _, who in audacity
    ]
    labelled, allowed = np.zeros((2, at(30)), bool), turns(30) > 0
    for start, end, who in audacity:
        labelled[int(who[-1]) - 1, at(float(start)) : at(float(end))] = True
    assert np.mean(labelled & ~allowed) < 0.02
    assert np.mean(labelled[allowed]) > 0.9
