import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from rtsep.report.listener import Listener
from rtsep.report.page import render, separation_section
from tests.support import RATE, at, results, scene, turns

AWKWARD = '<img src=x onerror="document.title=1"> & {{ 7*7 }}.wav'
SWITCH = """<script>addEventListener("load", () => {
const [before, after] = document.querySelectorAll("audio");
after.addEventListener("loadedmetadata", () => {
  after.currentTime = 3.5;
  document.querySelector("button").click();
  const pictures = [...document.images].map(picture => picture.naturalWidth > 0);
  console.log("FOUND", before.currentTime, before.hidden, after.hidden, Math.round(after.duration), pictures.join(),
              document.querySelector("h1").textContent, "END");
});
after.load();
})</script>"""


def advice(page):
    return " ".join(re.findall(r'<p class="advice">(.*?)</p>', Path(page).read_text()))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_works_in_a_browser_and_names_stay_text(cli):
    sf.write(AWKWARD, scene().mix[: at(6)], RATE)
    results(cli("separate", AWKWARD, "--report", "page.html", "--json"))
    page = Path("page.html").absolute()
    assert not re.search(r'(src|href)="(?!data:)', page.read_text())
    page.write_text(page.read_text() + SWITCH)
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    flags = ["--headless", *quiet.split(), "--disable-sync", "--user-data-dir=profile", "--enable-logging=stderr"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["timeout", "60", "chromium", *flags, "--remote-debugging-port=0", page.as_uri()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
        found = next((line for line in browser.stderr if "FOUND" in line), "")
        browser.terminate()
    assert f"FOUND 3.5 false true 6 true,true {AWKWARD} END" in found


@pytest.mark.parametrize(
    ("audio", "words"),
    [
        (lambda: scene("podcast").mix, None),
        (lambda: np.clip(12 * scene("podcast").mix, -1, 1), "clips"),
        (lambda: scene(angle=0.5, seed=4, spacing=0.03).mix, "one direction"),
        (lambda: scene("paper", rt60=0.8).mix, "long reverberation"),
    ],
)
def test_advice_names_what_limits_the_result(cli, audio, words):
    sf.write("take.wav", audio(), RATE)
    results(cli("separate", "take.wav", "--report", "page.html", "--json"))
    assert words in advice("page.html") if words else not advice("page.html")


def test_the_other_commands_report_too(cli):
    scene().save(Path("scene"), [], False)
    results(cli("evaluate", "scene", "--method", "vss-adf", "--report", "a.html", "--json"))
    results(cli("demo", "--report", "b.html", "--json"))
    assert all(
        heading in Path(page).read_text() for page in ("a.html", "b.html") for heading in ("Over time", "Filters")
    )
    sf.write("far.wav", np.random.default_rng(0).uniform(-0.1, 0.1, at(15)), RATE)
    results(cli("cancel", "scene/mix.wav", "--reference", "far.wav", "--report", "c.html", "--json"))
    assert "No echo" in advice("c.html")


def test_an_hour_gives_a_small_page_about_a_minute_with_both_talkers():
    listener, truth = Listener(RATE, 2), scene()
    for quarter in range(240):
        listener.hear(truth.mix, truth.references * np.float32([1, quarter // 4 == 41]))
    section = separation_section("an hour", listener, [], {})
    assert section.excerpt == "41:00 to 42:00"
    assert len(render([section])) < 5e6


def test_labels_say_who_spoke_when(cli):
    sf.write("our talk.wav", scene("table", 30, True).mix, RATE)
    for name in ("a.rttm", "a.txt"):
        results(cli("separate", "our talk.wav", "--labels", name, "--force", "--json"))
    rttm, audacity = ([line.split() for line in Path(name).read_text().splitlines()] for name in ("a.rttm", "a.txt"))
    assert [(fields[1], fields[3], fields[7]) for fields in rttm] == [
        ("our_talk", start, who) for start, _, who in audacity
    ]
    labelled, allowed = np.zeros((2, at(30)), bool), turns(30) > 0
    for start, end, who in audacity:
        labelled[int(who[-1]) - 1, at(float(start)) : at(float(end))] = True
    assert np.mean(labelled & ~allowed) < 0.02
    assert np.mean(labelled[allowed]) > 0.9
