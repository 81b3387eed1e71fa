"""How microphones hear a talker whose head moves and turns. Metres, seconds and radians.

Sound leaves the mouth in *beams*: one straight to each microphone, and a few dozen that cover all directions and come
back from the walls. Each beam has a fixed response at the microphones. A head that moves a little along a beam only
makes that beam earlier, and one that turns away from it only makes it duller. Early reflections come from the image
method (Allen and Berkley 1979), and the rest is diffuse noise that decays as Sabine's formula says.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.interpolate import CubicSpline

from rtsep.core.arrays import Complexes, Doubles, Floats
from rtsep.core.blocks import Tape
from rtsep.core.native import lib
from rtsep.core.spectra import irfft, joined, nearest_size, rfft, stft

SOUND = 343.0  # metres a second
WALL_BEAMS = 24
EARLY = 0.035  # seconds of reflections that come from images
FRAME = 0.032  # seconds for which a head counts as still
SEGMENT = 1.0  # seconds of a voice, at least, that are rendered at once
SINC_REACH = 16  # samples on either side of a fractional delay
NEAREST = 0.03  # that a mouth comes to a microphone
NECK = 0.09  # from the axis of a turning head to its mouth
SHADOW_CORNER = 1200  # Hz above which a head shadows its own voice
TREBLE_CORNER = 3000  # Hz above which a room dies sooner

# For each metre of `movement`: RMS of a motion, and the seconds between its changes of direction.
DRIFT, NOD, YAW, PITCH = (0.33, 4.0), (0.05, 0.35), (4.5, 2.0), (1.5, 1.2)


def unit(vectors: Doubles) -> Doubles:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


@dataclass(frozen=True)
class Microphone:
    place: Doubles
    aim: Doubles  # a unit vector
    directivity: float = 0  # 0 is omnidirectional, 0.5 a cardioid, 0.75 a hypercardioid

    def gain(self, origins: Doubles) -> Doubles:
        """For sound from these places. No real microphone has a perfect null."""
        ideal = 1 - self.directivity + self.directivity * unit(origins - self.place) @ self.aim
        return np.asarray(np.hypot(ideal, 0.2 * self.directivity))

    @property
    def diffuse_gain(self) -> float:
        return float(np.sqrt((1 - self.directivity) ** 2 + self.directivity**2 / 3))


class Head:
    """A seated talker, who drifts and nods on three axes, and looks about."""

    def __init__(
        self, seat: Doubles, toward: Doubles, movement: float, seconds: float, rng: np.random.Generator
    ) -> None:
        """The head seldom strays further than `movement` from its seat; 0.04 is natural, and turns it by 10 degrees."""

        def motion(axes: int, size: float, pace: float) -> CubicSpline:
            times = np.cumsum(rng.uniform(0.6, 1.4, int(seconds / pace / 0.6) + 5) * pace) - 2 * pace
            return CubicSpline(times, movement * size * rng.standard_normal((len(times), axes)))

        self.seat, self._heading = seat, np.arctan2(*(toward - seat)[1::-1])
        self._motions = motion(3, *DRIFT), motion(3, *NOD), motion(1, *YAW), motion(1, *PITCH)

    def at(self, times: Doubles) -> tuple[Doubles, Doubles]:
        """Where the mouth is, and where it points, as (times, 3)."""
        drift, nod, yaw, pitch = (motion(np.clip(times, motion.x[0], motion.x[-1])) for motion in self._motions)
        yaw += self._heading
        facing = np.c_[np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)]
        ahead = np.array([np.cos(self._heading), np.sin(self._heading), 0])
        return self.seat + drift + nod + NECK * (facing - ahead), facing


@dataclass(frozen=True)
class Hall:
    """A shoebox with one corner at the origin."""

    size: Doubles
    rt60: float  # 0 for no walls
    treble: float = 0.7  # the treble's RT60 over that
    table: float = 0  # how strongly a table top, 0.75 m up, reflects

    def images(self, source: Doubles, rng: np.random.Generator) -> tuple[Doubles, Doubles, Doubles]:
        """Where the early reflections seem to come from, which axes each has had mirrored (-1), and their strengths."""
        most = np.ceil(EARLY * SOUND / self.size).astype(int)
        cells = np.array([cell for cell in product(*(range(-n, n + 1) for n in most)) if any(cell)])
        flips = 1.0 - 2 * (cells % 2)
        places = (cells + cells % 2) * self.size + flips * source + rng.normal(0, 0.05, cells.shape)
        distances = np.linalg.norm(places - source, axis=1)
        strengths = rng.uniform(0.7, 1.25, len(cells)) * 10 ** (-3 * distances / SOUND / self.rt60)
        strengths *= np.where(np.abs(cells).sum(1) > 1, rng.choice([-1, 1], len(cells)), 1)  # or the bass would pile up
        early, under_table = distances < EARLY * SOUND, source * [1, 1, -1] + [0, 0, 1.5]
        return (
            np.r_[places[early], [under_table]],
            np.r_[flips[early], [[1, 1, -1]]],
            np.r_[strengths[early], self.table],
        )

    def tails(self, microphones: Sequence[Microphone], taps: int, rate: int, rng: np.random.Generator) -> Floats:
        """(wall beam, microphone, taps) of late reverberation."""
        size = int(lib.rtsep_fft_size(taps))
        noise = diffuse(rng.standard_normal((WALL_BEAMS, len(microphones), size), np.float32), microphones, rate)
        bass = irfft(rfft(noise) / (1 + (np.fft.rfftfreq(size, 1 / rate) / TREBLE_CORNER) ** 2).astype(np.float32))
        time = np.arange(taps) / rate
        onset = np.sqrt(4 * np.pi * SOUND / self.size.prod() / rate / WALL_BEAMS) * np.clip(4 * time / EARLY - 3, 0, 1)
        slow, fast = (
            (onset * 10 ** (-3 * time / (self.rt60 * share))).astype(np.float32) for share in (1, self.treble)
        )
        return np.asarray(bass[..., :taps] * (slow - fast) + noise[..., :taps] * fast)


def diffuse(noise: Floats, microphones: Sequence[Microphone], rate: int) -> Floats:
    """Independent (..., microphone, transform size) noises, made as alike as sound from everywhere would be."""
    places, spectra = np.array([microphone.place for microphone in microphones]), rfft(noise)
    seconds_apart = np.linalg.norm(places[:, None] - places, axis=2) / SOUND
    coarse = 16  # bins that share a coherence
    hertz = np.fft.rfftfreq(noise.shape[-1], 1 / rate)[::coarse, None, None]
    factors = np.linalg.cholesky(np.sinc(2 * hertz * seconds_apart) + 1e-3 * np.eye(len(places)))
    factors *= np.array([microphone.diffuse_gain for microphone in microphones])[:, None]
    by_bin = np.repeat(factors.astype(np.float32).transpose(2, 1, 0), coarse, 2)[..., : spectra.shape[-1]]
    return irfft(np.sum([spectra[..., k, None, :] * factor for k, factor in enumerate(by_bin)], 0))


def _add_arrivals(responses: Floats, beams: Doubles, samples: Doubles, gains: Doubles) -> None:
    """Adds fractional delays to (beam, taps), all of them SINC_REACH samples late."""
    taps = samples.astype(int)[:, None] + np.arange(1, 2 * SINC_REACH + 1)
    off = taps - samples[:, None] - SINC_REACH
    shapes = gains[:, None] * np.sinc(off) * np.cos(np.pi / 2 * off / SINC_REACH) ** 2
    np.add.at(responses, (beams.astype(int)[:, None], taps), shapes)


class Talker:
    """One head in a room, and the beams from it to the microphones."""

    def __init__(
        self,
        head: Head,
        hall: Hall,
        microphones: Sequence[Microphone],
        rate: int,
        rng: np.random.Generator,
        shadow: float = 0.8,
    ) -> None:
        """`shadow` is the share of the treble's amplitude that is missing behind the head."""
        self._head, self._microphones, self._rate, self._shadow = head, microphones, rate, shadow
        self._distances = np.array([np.linalg.norm(microphone.place - head.seat) for microphone in microphones])
        self._directions = unit(rng.standard_normal((WALL_BEAMS if hall.rt60 else 0, 3)))
        responses = self._responses(hall, rng)
        self._framing = stft(nearest_size(FRAME * rate))
        self._lead_in = self._framing.size  # silence around a segment, for its frames to spread into
        size = int(lib.rtsep_fft_size(round(SEGMENT * rate) + 2 * responses.shape[2]))
        self._segment = (size - responses.shape[2] - 2 * self._lead_in) // self._framing.hop * self._framing.hop
        self._spectra = rfft(np.pad(responses, ((0, 0), (0, 0), (0, size - responses.shape[2]))))

    def _responses(self, hall: Hall, rng: np.random.Generator) -> Floats:
        """(beam, microphone, taps). The direct beams come first, without their gains, which follow the head."""
        count, rate, seat = len(self._microphones), self._rate, self._head.seat
        taps = round((max(0.9 * hall.rt60, 2 * EARLY) + self._distances.max() / SOUND) * rate) + 2 * SINC_REACH
        responses = np.zeros((count + len(self._directions), count, taps), np.float32)
        for k, distance in enumerate(self._distances):
            _add_arrivals(responses[:, k], np.array([k]), np.array([distance / SOUND * rate]), np.ones(1))
        if hall.rt60:
            places, flips, strengths = hall.images(seat, rng)
            responses[count:] = hall.tails(self._microphones, taps, rate, rng)
            for k, microphone in enumerate(self._microphones):
                paths = microphone.place - places
                distances, beams = np.linalg.norm(paths, axis=1), ((paths * flips) @ self._directions.T).argmax(1)
                gains = strengths * microphone.gain(places) / distances
                _add_arrivals(responses[:, k], count + beams, distances / SOUND * rate, gains)
        return responses

    def _beam_gains(self, times: Doubles) -> Complexes:
        """(beam, frame, bin): what the head's pose does to each beam."""
        mouth, facing = self._head.at(times)
        paths = np.array([microphone.place - mouth for microphone in self._microphones])
        distances = np.maximum(np.linalg.norm(paths, axis=2), NEAREST)
        longer = np.r_[distances - self._distances[:, None], self._directions @ (self._head.seat - mouth).T]
        aside = (1 - np.r_[(unit(paths) * facing).sum(2), self._directions @ facing.T]) / 2
        gains = np.ones_like(aside)
        gains[: len(paths)] = [microphone.gain(mouth) for microphone in self._microphones] / distances
        hertz = np.linspace(0, self._rate / 2, self._framing.bins, dtype=np.float32)
        phase, dulled, gain = (
            values.astype(np.float32)[..., None]
            for values in (-2 * np.pi * longer / SOUND, self._shadow * aside * gains, gains)
        )
        size, phase = gain - dulled * (hertz / np.hypot(hertz, SHADOW_CORNER)), phase * hertz
        beams = np.empty(size.shape, np.complex64)
        beams.real, beams.imag = size * np.cos(phase), size * np.sin(phase)
        return beams

    def _render(self, segment: Floats, start: int) -> Floats:
        """(microphone, transform size), from `_lead_in` samples before the segment on."""
        framing, size = self._framing, 2 * (self._spectra.shape[2] - 1)
        spectra = joined(framing.analyse(segment))
        times = (start + framing.hop * np.arange(len(spectra))) / self._rate
        halves = (irfft(spectra * self._beam_gains(times)) * framing.synthesis_window).reshape(
            -1, len(spectra), 2, framing.hop
        )
        beams = np.zeros((len(halves), size), np.float32)
        for half in (0, 1):
            first = self._lead_in + framing.start + half * framing.hop
            beams[:, first : first + len(spectra) * framing.hop] += halves[:, :, half].reshape(len(halves), -1)
        return irfft((rfft(beams)[:, None] * self._spectra).sum(0))

    def heard(self, voice: Iterable[Floats]) -> Iterator[Floats]:
        """From blocks of a dry (frames, 1) voice to blocks of (frames, microphones), as many frames in all."""
        tape, start, given = Tape(voice, 1), 0, 0
        ringing = np.zeros((len(self._microphones), 2 * (self._spectra.shape[2] - 1)), np.float32)
        while not tape.ended:
            segment = np.concatenate(list(tape.pieces(self._segment)))[:, 0].astype(np.float32)
            if segment.any():
                ringing += self._render(segment, start)
            origin = start - self._lead_in - SINC_REACH  # of `ringing`; the next segment still adds to its end
            start += len(segment)
            end = start if tape.ended else origin + self._segment
            yield ringing[:, given - origin : end - origin].T.copy()
            ringing, given = np.pad(ringing[:, self._segment :], ((0, 0), (0, self._segment))), end
