"""Several recorders on one timeline, through pauses; and the sides of a call."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import butter, resample, sosfilt

import rtsep
from rtsep.audio.reading import open_file
from rtsep.audio.recorders import Recorders
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.simulation import simulate
from tests.support import RATE, at, power_db, refused, results, snr, turns, voice

SECONDS = 50


@cache
def talk():
    """Three people who take turns of 3 s."""
    floor = np.arange(at(SECONDS)) // at(3) % 3
    voices = [voice(k, SECONDS) * np.convolve(floor == k, np.hanning(321) / 160, "same") for k in range(3)]
    return simulate(voices, RATE, LAYOUTS["podcast"], movement=0.02, snr=45)


def recorded(signal, rate=RATE, ppm=0, off=()):
    """By a recorder that is `off` between these times."""
    speed = rate * (1 + ppm / 1e6)
    samples = resample(np.pad(signal, (0, at(62.5) - len(signal))), round(62.5 * speed))
    running = np.arange(round(len(signal) / RATE * speed))
    for start, end in off:
        running = running[(running < start * speed) | (running >= end * speed)]
    return samples[running]


def aligned(*tracks, together=True):
    """From pairs of samples and their rate."""
    for k, (samples, rate) in enumerate(tracks):
        sf.write(f"{k}.wav", samples, rate, "FLOAT")
    return Recorders.aligned([open_file(Path(f"{k}.wav")) for k in range(len(tracks))], together)


def lags(heard, truth, seconds):
    """Samples by which each of these seconds is late, to a tenth."""
    a, b = (np.fft.rfft(x[: at(max(seconds) + 1)].reshape(-1, RATE)[seconds]) for x in (heard, truth))
    return (np.fft.irfft(a * b.conj(), 10 * RATE).argmax(1) / 10 + RATE / 2) % RATE - RATE / 2


@pytest.mark.parametrize("seed", range(6))
def test_every_recorder_keeps_its_place_through_everyones_pauses(cli, seed):
    rng = np.random.default_rng(seed)
    rates, ppms = [RATE, *rng.choice([16000, 32000], 2).tolist()], [0, *(16 * rng.integers(-25, 25, 2)).tolist()]
    off = [[(0, k and rng.uniform(0, 3))] for k in range(3)]
    for start in 12, 24, 36:
        off[rng.integers(3)].append((start + rng.uniform(), start + rng.uniform(1.1, 5)))
    recorders = aligned(*((recorded(talk().mix[:, k], rates[k], ppms[k], off[k]), rates[k]) for k in range(3)))

    facts, timeline = recorders.facts, np.concatenate(list(recorders.blocks()))
    assert [clock["drift_ppm"] for clock in facts["recorders"]] == pytest.approx(ppms, abs=5)
    assert [clock["offset_seconds"] for clock in facts["recorders"]] == pytest.approx(
        [-o[0][1] for o in off], abs=0.004
    )
    pauses = sorted((start, k + 1, 1000 * (end - start)) for k in range(3) for start, end in off[k][1:])
    assert [(d["input"], d["lost_ms"]) for d in facts["dropouts"]] == [
        (k, pytest.approx(ms, abs=2)) for _, k, ms in pauses
    ]
    for k in range(3):
        seconds = [s for s in range(SECONDS - 1) if not any(start - 1.5 < s < end + 0.5 for start, end in off[k])]
        assert np.ptp(lags(timeline[:, k], talk().mix[:, k], seconds)) <= 2


def test_a_pause_of_minutes_and_two_recorders_paused_at_once(cli):
    wait = np.random.default_rng(0).standard_normal((at(150), 3)) * 1e-3
    whole = np.r_[talk().mix[: at(25)], wait, talk().mix[at(25) :]]
    tracks = (
        whole[:, 0],
        np.delete(whole[:, 1], np.s_[at(24) : at(176)]),
        np.delete(whole[:, 2], np.s_[at(20) : at(180)]),
    )
    recorders = aligned(*((track, RATE) for track in tracks[::-1]))
    assert [(d["input"], d["lost_ms"]) for d in recorders.facts["dropouts"]] == [
        (1, pytest.approx(160_000, abs=0.1)),
        (2, pytest.approx(152_000, abs=0.1)),
    ]


def test_a_jingle_that_is_played_twice_misleads_nobody(cli):
    mix = talk().mix[:, :2].copy()
    mix[at(40) : at(46)] = mix[at(2) : at(8)]
    assert aligned((mix[:, 0], RATE), (mix[at(1) :, 1], RATE)).facts["dropouts"] == []


def test_whatever_is_taken_from_the_timeline_is_taken_from_each_track(cli):
    """The first recorder is the shortest, so the other two also meet before it starts and after it ends."""
    clocks = (RATE, 0, [(0, 10), (20, 23), (40, 50)]), (32000, 96, [(0, 2)]), (48000, -48, [(30, 32)])
    tracks = [(recorded(talk().mix[:, k], *clock), clock[0]) for k, clock in enumerate(clocks)]
    recorders, outputs = aligned(*tracks, together=False), [[], [], []]
    recorders.write(
        ((block, block / 4) for block in recorders.blocks()), [SimpleNamespace(write=o.append) for o in outputs]
    )
    for (track, rate), output, alone in zip(tracks, outputs, (0, 0, 2), strict=True):
        found, shared = np.concatenate(output)[:, 0], slice(round((alone + 0.1) * rate), None)
        assert len(found) == len(track)
        assert snr(track[shared] / 4, found[shared]) > 30
    assert snr(track[: at(1.9, rate)], found[: at(1.9, rate)]) > 100


def call(late, back=None):
    """The host and the guest. Headphones leak the host to the guest, and perhaps the guest to the host."""
    own = np.array([voice(0, 30), voice(1, 30)]) * turns(30)
    leaks = sosfilt(butter(2, 900, "high", fs=RATE, output="sos"), own) / 6
    mix = own + 1e-4 * np.random.default_rng(0).standard_normal(own.shape)
    for k, delay in enumerate((late, back)):
        if delay:
            mix[1 - k, at(delay) :] += leaks[k, : -at(delay)]
    return own, mix


@pytest.mark.parametrize(("late", "back", "order"), [(0.1, None, 1), (0.5, None, -1), (0.3, 0.15, 1), (0.45, 0.45, -1)])
def test_the_sides_of_a_call_stay_in_step(cli, late, back, order):
    _, mix = call(late, back)
    recorders = aligned(*((track, RATE) for track in mix[::order]))
    assert np.array_equal(np.concatenate(list(recorders.blocks())), mix[::order].T.astype(np.float32))


def test_three_recorders_do_nearly_as_well_as_one(cli):
    clocks = (RATE, 0, [(30, 50)]), (32000, 96, [(0, 2), (30, 50)]), (RATE, -208, [(0, 0.5), (30, 50)])
    for k, clock in enumerate(clocks):
        sf.write(f"{k}.wav", recorded(talk().mix[:, k], *clock), clock[0], "FLOAT")
    (result,) = results(cli("separate", "0.wav", "1.wav", "2.wav", "--linear", "--json"))
    tracks = [sf.read(path)[0] for path in result["outputs"]]
    found = [snr(recorded(talk().references[:, k], *clocks[k]), tracks[k]) for k in range(3)]
    from_one = snr(talk().references[: at(30)], rtsep.separate(talk().mix[: at(30)], RATE, linear=True))
    assert np.mean(found) > from_one.mean() - 2.5


def test_what_is_wrong_among_many_is_named(cli):
    mix = talk().mix[: at(8)]
    for name, audio in (
        ("a", mix[:, 0]),
        ("b", mix[:, 1]),
        ("twin", mix[:, 1] / 2),
        ("other", voice(3)),
        ("nine", mix.repeat(3, 1)),
    ):
        sf.write(f"{name}.wav", audio, RATE, "FLOAT")
    sf.write("desk.wav", np.c_[mix, mix[:, 1] / 2, 0 * mix[:, 0]], RATE, "FLOAT")
    refused(cli("separate", "b.wav", "twin.wav"), "b.wav and twin.wav hold the same signal")
    refused(cli("separate", "a.wav", "b.wav", "other.wav"), "other.wav shares no sound")
    refused(cli("separate", *["a.wav"] * 9, "--channels", ",".join("1" * 9)), "9 microphone", "2 to 8")
    refused(cli("separate", "nine.wav", "--channels", "1,2,3,4,5,6,7,8,9"), "9 microphone", "--channels")
    refused(cli("separate", "a.wav", "b.wav", "desk.wav", "--channels", "1,1"), "--channels 1,1,1")
    refused(cli("separate", "desk.wav", "--channels", "1,2,4"), "channels 2 and 4 hold the same signal")
    refused(cli("separate", "desk.wav", "--channels", "5,1"), "channel 5 is dead")


def test_a_dead_channel_changes_nothing_for_the_others(cli):
    mix = talk().mix[: at(6), :2]
    sf.write("two.wav", mix, RATE, "FLOAT")
    sf.write("three.wav", np.insert(mix, 1, 0, 1), RATE, "FLOAT")
    two, three = (
        results(cli("separate", f"{name}.wav", "--channels", channels, "--labels", f"{name}.txt", "--json"))[0]
        for name, channels in (("two", "1,2"), ("three", "1,2,3"))
    )
    two, three = (np.array([sf.read(path)[0] for path in result["outputs"]]) for result in (two, three))
    assert np.array_equal(np.insert(two, 1, 0, 0), three)
    assert Path("three.txt").read_text() == Path("two.txt").read_text().replace("talker2", "talker3")


def test_a_leak_goes_from_a_guest_who_started_late_on_another_clock(cli):
    own, mix = call(0.25)
    guest, alone = (recorded(track, 32000, 64, [(0, 3)]) for track in (mix[1], own[1]))
    sf.write("host.wav", mix[0], RATE, "FLOAT")
    sf.write("guest.wav", guest, 32000, "FLOAT")
    (result,) = results(cli("separate", "host.wav", "guest.wav", "--json"))
    assert (result["offset_seconds"], result["drift_ppm"]) == (pytest.approx(-2.75, abs=0.01), pytest.approx(64, abs=1))
    host, cleaned = (sf.read(path)[0] for path in result["outputs"])
    assert snr(own[0], host) > 38
    assert power_db(cleaned - alone) < power_db(guest - alone) - 15
