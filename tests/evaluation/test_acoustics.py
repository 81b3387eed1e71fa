"""The simulator's physics, and its conversations."""

import numpy as np
import pytest
from pyroomacoustics.experimental import measure_rt60

from rtsep.core.blocks import in_blocks
from rtsep.evaluation.acoustics import SOUND, Hall, Head, Microphone, Talker
from rtsep.evaluation.conversation import Manner, arrange, spoken
from tests.support import RATE, at, power_db, snr, voice

SEAT, AHEAD = np.array([2.0, 2, 1.2]), np.array([1.0, 0, 0])
STEP = SOUND / RATE  # metres a sample


def heard(sound, microphones, rt60=0, movement=0, seed=0):
    rng = np.random.default_rng(seed)
    head = Head(SEAT, SEAT + AHEAD, movement, len(sound) / RATE, rng)
    talker = Talker(head, Hall(np.array([5, 4, 2.6]), rt60, treble=1), microphones, RATE, rng)
    return np.concatenate(list(talker.heard(in_blocks(sound[:, None])())))


def test_without_walls_a_voice_is_only_later_and_quieter():
    sound = voice(0)[: at(5.3)]
    found = heard(sound, [Microphone(SEAT + n * STEP * AHEAD, -AHEAD) for n in (10, 40)])
    expected = np.array([np.r_[np.zeros(n), sound[:-n]] / (n * STEP) for n in (10, 40)]).T
    assert snr(expected, found).min() > 80


def test_mouths_and_microphones_are_directional():
    sound = np.sin(2 * np.pi * 5000 * np.arange(RATE) / RATE)
    front, behind, turned_away = power_db(
        heard(sound, [Microphone(SEAT + side * AHEAD, -AHEAD, c) for side, c in ((1, 0.5), (-1, 0), (-1, 0.5))])
    )
    assert (front - behind, behind - turned_away) == pytest.approx((13, 20), abs=0.5)


def test_the_room_rings_as_long_as_it_should():
    response = heard(np.eye(1, RATE)[0], [Microphone(SEAT + AHEAD, -AHEAD)], rt60=0.5)[:, 0]
    assert measure_rt60(response, RATE, decay_db=30) == pytest.approx(0.5, rel=0.12)


def test_a_head_moves_on_three_axes_and_turns():
    mouth, facing = Head(SEAT, SEAT + AHEAD, 0.04, 300, np.random.default_rng(0)).at(np.arange(3000) / 10)
    assert (mouth.std(0) > 0.01).all()
    assert np.quantile(np.linalg.norm(mouth - SEAT, axis=1), 0.8) < 0.04
    assert np.degrees(np.arctan2(facing[:, 1], facing[:, 0]).std()) == pytest.approx(10, abs=2)


def test_movement_changes_the_treble_most():
    sound, microphones = np.random.default_rng(0).standard_normal(at(6)), [Microphone(SEAT + AHEAD, -AHEAD)]
    still, moving = (np.fft.rfft(heard(sound, microphones, 0.3, movement)[:, 0]) for movement in (0, 0.02))
    bass, treble = (
        snr(abs(still[band]), abs(still[band]) + abs(moving - still)[band]) for band in np.s_[:1800, -9000:]
    )
    assert bass > treble + 15


@pytest.mark.parametrize("seed", range(6))
def test_a_conversation_has_everyone_and_keeps_asides_under_others(seed):
    voices, frames = [voice(k) for k in range(2 + seed % 3)], at(200)
    said = arrange(voices, frames, RATE, Manner(), np.random.default_rng(seed))
    assert {part.talker for part in said} == set(range(len(voices)))
    assert any(part.aside for part in said)
    for talker in range(len(voices)):
        edges = [edge for span in sorted((p.start, p.end) for p in said if p.talker == talker) for edge in span]
        assert edges == sorted(edges)
    whole = spoken(said, voices, RATE, 0, at(20))
    assert np.array_equal(whole[12345:], spoken(said, voices, RATE, 12345, at(20) - 12345))
