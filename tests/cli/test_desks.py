"""The microphones are found among a desk's or a field recorder's channels."""

import logging
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt

from rtsep.audio.lineup import Lineup, microphones_among
from rtsep.audio.reading import open_file
from tests.audio.making import ffmpeg, needs_ffmpeg
from tests.cli.recordings import hiss, podcast, round_table, save, tracks_of
from tests.support import RATE, at, music, refused, results, scene, snr, voice


def compressed(audio):
    pole = np.exp(-1 / at(0.02))
    return audio * np.maximum(lfilter([1 - pole], [1, -pole], audio**2) / (audio.std() / 3) ** 2, 1) ** -0.35


def brightened(audio):
    return audio + 0.8 * sosfilt(butter(1, (2000, 5000), "band", fs=RATE, output="sos"), audio)


def during(audio, start, end):
    return np.pad(audio[: at(end) - at(start)], (at(start), at(12) - at(end)))


def channels():
    """By the letters that the tests use, each with its role."""
    a, b = podcast().mix.T
    jingle, bed, sweeper = during(0.05 * music(3), 0, 3), 0.02 * music(12), during(voice(2) / 3, 8, 10)
    fader = np.linspace(0.3, 1.2, len(a))
    return {
        "a": (a, "microphone"),
        "b": (b, "microphone"),
        "M": (0.7 * (a + b), "mix"),
        "L": (0.9 * a + 0.3 * b + jingle, "mix"),
        "R": (0.3 * a + 0.9 * b + jingle, "mix"),
        "F": (compressed(fader * a + b + bed), "mix"),
        "P": (np.roll(compressed(sum(compressed(brightened(x)) for x in (a, b))), 40), "mix"),
        "s": (a / 4 + hiss(a, 1e-5), "copy"),
        "j": (jingle, "pad"),
        "m": (bed, "pad"),
        "v": (sweeper, "pad"),
        "0": (0 * a, "dead"),
        "h": (hiss(a, 1e-3) + 0.01 * np.sin(2 * np.pi * 50 * np.arange(len(a)) / RATE), "dead"),
    }


def lineup(audio, names=()):
    return Lineup([open_file(save("desk.wav", audio, names))], "desk.wav")


@pytest.mark.parametrize("letters", ["MMab", "abLRjj", "LRabh0j", "Fmab", "PPab", "sab", "0avb", "LRab"])
def test_each_channel_gets_its_role(cli, letters):
    audio, roles = zip(*map(channels().get, letters), strict=True)
    assert [role.kind for role in lineup(np.transpose(audio)).roles] == list(roles)


def test_the_microphones_are_found_in_any_order_and_at_any_level(cli):
    rng, known = np.random.default_rng(0), channels()
    for _ in range(5):
        letters = rng.permutation(["a", "b", *rng.choice(list("MLRjv0h"), 4)]).tolist()
        audio = np.transpose([known[letter][0] for letter in letters]) * 10 ** rng.uniform(-0.7, 0, 6)
        found = microphones_among(lineup(audio * 10 ** rng.uniform(-2, 0)).roles)
        assert sorted(letters[k] for k in found) == ["a", "b"], letters


@pytest.mark.parametrize(
    "audio",
    [
        lambda: round_table(6, 12).mix,
        lambda: np.random.default_rng(0).normal(0, 0.1, (at(3), 3)),
        lambda: round_table(3, 12).talkers[0] + hiss(podcast().mix)[:, None] * [1, -1, 0],  # two empty seats
        lambda: np.c_[podcast().mix, voice(3, 12) / 4 + hiss(podcast().mix)],  # in a booth
        lambda: np.c_[scene().mix[: at(12)], podcast().mix[:, 0] * (np.arange(at(12)) > at(9))],  # unmuted late
    ],
)
def test_no_microphone_is_left_out(cli, audio):
    assert {role.kind for role in lineup(audio()).roles} == {"microphone"}


def test_a_desks_file_needs_no_options(cli, caplog):
    caplog.set_level(logging.INFO, "rtsep")
    audio = np.transpose([channels()[letter][0] for letter in "LRab0j"])
    save("desk.wav", audio, ["", "", "Ann", "Tr4", "", ""], "PCM_24")
    (result,) = results(cli("separate", "desk.wav", "--json"))
    assert "are channels 3 (Ann), 4 (Tr4). Left out are 1, 2: a mix; 5: dead; 6: music or effects" in caplog.text
    assert result["outputs"] == ["desk.Ann.wav", "desk.talker2.wav"]
    assert snr(podcast().references, tracks_of(result)).min() > 25


def test_names_say_what_the_sound_does_not(cli):
    a, b = podcast().mix.T
    with_echo = a + b + np.roll(a + b, at(0.2))
    assert microphones_among(lineup(np.c_[with_echo, a, b], ["MixL", "Boom", "Lav"]).roles) == [1, 2]
    assert microphones_among(lineup(np.c_[a, b, 0 * a], ["Mix L", "Mix R", ""]).roles) == [0, 1]


def test_what_is_unclear_is_listed(cli):
    """A voice between digital silences may be a caller, or an advertisement."""
    mix = np.tile(podcast().mix, (3, 1))
    audio = np.c_[mix, np.pad(voice(3, 22) / 4, (at(14), 0))]
    refused(cli("separate", save("desk.wav", audio)), "unclear", "1, 2: a microphone; 3: unclear", "--channels 1,2,3")
    assert microphones_among(lineup(audio, ["Ann", "Bob", "Phone"]).roles) == [0, 1, 2]
    only_one = np.c_[mix[:, 0], mix[:, 0] / 2, 0 * mix[:, 0]]
    refused(cli("separate", save("desk.wav", only_one)), "1 working microphone", "2: a copy of 1; 3: dead")


def test_a_safety_copy_takes_the_place_of_a_track_that_clips(cli):
    a, b = podcast().mix.T
    save("field.wav", np.c_[np.clip(10 * a, -1, 1), b, 2 * a, b / 5], ["Ann", "Bob", "Tr3", "Tr4"], "PCM_24")
    (result,) = results(cli("separate", "field.wav", "--json"))
    assert [microphone["channel"] for microphone in result["microphones"]] == [3, 2]
    assert result["outputs"] == ["field.Ann.wav", "field.Bob.wav"]
    assert snr(podcast().references * [2, 1], tracks_of(result)).min() > 25


def test_channels_by_name(cli):
    save("field.wav", np.c_[podcast().mix, podcast().mix][: at(0.5)], ["Boom", "Lav", "x", "x"])
    (result,) = results(cli("separate", "field.wav", "--channels", "lav, 1", "--json"))
    assert result["outputs"] == ["field.Lav.wav", "field.Boom.wav"]
    refused(cli("separate", "field.wav", "--channels", "Ann,Lav"), 'no channels named "Ann"', "1 (Boom), 2 (Lav)")
    refused(cli("separate", "field.wav", "--channels", "x,Lav"), '2 channels named "x"')


def test_an_input_that_only_hisses_is_dead(cli):
    a = podcast().mix[:, 0]
    refused(cli("separate", save("pair.wav", np.c_[a, hiss(a, 0.01)])), "channel 2 is dead", "hiss")
    refused(cli("separate", save("a.wav", a), save("b.wav", hiss(a))), "b.wav is dead", "hiss")
    assert not list(Path().glob("*talker*"))


@needs_ffmpeg
def test_identical_channels_are_named_also_after_aac(cli):
    save("a.wav", podcast().mix[: at(4), [0, 0]])
    ffmpeg("-i a.wav -ar 48000 -b:a 64k a.m4a")
    refused(cli("separate", "a.m4a"), "same signal")
