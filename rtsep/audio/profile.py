"""What each of a recording's channels sounds like, in a few numbers a frame, and the spectra of some frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Complexes, Floats
from rtsep.core.blocks import Blocks, Tape
from rtsep.core.channels import Faults, faults_in, find_faults
from rtsep.core.spectra import nearest_size, power, rfft

Mask = NDArray[np.bool_]

FRAME = 0.1  # seconds
AT_ONCE = 16  # frames
BAND, VOICE_TOP = (150, 7000), 3000  # Hz
MOST_SPECTRA = 400  # frames
SILENCE = 1e-13  # power: under the last bit of 20
FLAT_TOP, LOWEST_CLIP = 3, 0.05  # samples at a frame's peak that show clipping; and the least that such a peak is
FLOOR, TOP = 0.1, 0.95  # quantiles of a channel's frames
RISE, SHORTEST_RISE = 2, 3  # times the floor's power that hiss never reaches; frames that a click does not fill
ONE_SIGNAL = 0.99999  # squared correlation in the voice band, which no two microphones reach
GLANCE = 10  # seconds that usually show a channel to be alive
SHORTEST = 2  # seconds from which a channel can be called steady


@dataclass(frozen=True)
class Profile:
    """Arrays of (frames, channels)."""

    period: float  # seconds
    powers: Floats  # where voices are strongest
    levels: Floats  # the power at all frequencies
    peaks: Floats
    flat: Mask  # whether the peak is a plateau
    held: Floats  # how far the partials are those of the frame before, up to 1
    sampled: NDArray[np.intp]  # the frames that have spectra
    spectra: Complexes  # (sampled, channels, bins)
    hertz: Floats  # of those bins

    @cached_property
    def clipped(self) -> Mask:
        return np.asarray(self.flat & (self.peaks >= np.maximum(0.999 * self.peaks.max(0), LOWEST_CLIP)))

    @cached_property
    def sounding(self) -> Mask:
        return self.powers > SILENCE

    def _quantiles(self, values: Floats, share: float) -> Floats:
        columns = (column[sounding] for column, sounding in zip(values.T, self.sounding.T, strict=True))
        return np.array([np.quantile(column, share) if len(column) else 0 for column in columns], np.float32)

    @cached_property
    def floors(self) -> Floats:
        """Of the powers, leaving out digital silence."""
        return self._quantiles(self.powers, FLOOR)

    @cached_property
    def tops(self) -> Floats:
        return self._quantiles(self.powers, TOP)

    @cached_property
    def steady(self) -> Mask:
        """The channels in which nothing rises above hiss or hum."""
        rises = (self.powers > RISE * self.floors).sum(0)
        return np.asarray((rises < SHORTEST_RISE) & (len(self.powers) * self.period >= SHORTEST))

    @cached_property
    def hissing(self) -> Mask:
        """The steady channels, beside one that is not: test signals may all be steady."""
        return np.asarray(self.steady & self.sounding.any(0) & (~self.steady).any())

    @cached_property
    def copies(self) -> dict[int, int]:
        """The channels that repeat an earlier one, where there was enough to hear."""
        voices = self.spectra[..., self.hertz < VOICE_TOP].astype(complex)
        products = np.einsum("tkf,tjf->kj", voices, voices.conj()).real
        return faults_in(products, ONE_SIGNAL).copies if len(self.powers) * self.period >= SHORTEST else {}


def _frames(blocks: Iterable[Floats], size: int, channels: int) -> Iterator[Floats]:
    """A few at a time, as (frames, channels, samples)."""
    tape = Tape(blocks, channels)
    while not tape.ended:
        start, samples = tape.position, tape.take(AT_ONCE * size)
        if count := (tape.position - start) // size or int(not start):
            yield np.ascontiguousarray(samples[: count * size].reshape(count, size, channels).swapaxes(1, 2))


def _partials(spectra: Complexes) -> Floats:
    """Unit vectors of how far each bin stands out from its neighbours."""
    sizes = np.sqrt(np.abs(spectra))
    ridges = 2 * sizes[..., 2:-2] - sizes[..., :-4] - sizes[..., 4:]
    return np.asarray(ridges / (np.linalg.norm(ridges, axis=-1, keepdims=True) + np.float32(1e-20)))


def profile(blocks: Iterable[Floats], rate: int, channels: int) -> Profile:
    size = nearest_size(FRAME * rate)
    hertz = np.fft.rfftfreq(size, 1 / rate).astype(np.float32)
    band = slice(*np.searchsorted(hertz, (BAND[0], min(BAND[1], 0.45 * rate))))
    voice = hertz[band] < VOICE_TOP
    taper = (np.hanning(size) * 4 / np.sqrt(3) / size).astype(np.float32)  # the bins' powers add up to the signal's
    rows, kept, stride, done, last = [], dict[int, Complexes](), 1, 0, None
    for frames in _frames(blocks, size, channels):
        sizes = np.abs(frames)
        peaks = sizes.max(2)
        flat = np.count_nonzero(sizes >= 0.9999 * peaks[..., None], 2) >= FLAT_TOP
        frames -= frames.mean(2, keepdims=True)
        spectra = rfft(frames * taper)[..., band]
        partials = _partials(spectra[..., voice])
        earlier = np.concatenate([partials[:1] if last is None else last, partials[:-1]])
        held, levels = np.einsum("tcf,tcf->tc", partials, earlier), np.einsum("tcs,tcs->tc", frames, frames) / size
        rows.append(np.array([power(spectra[..., voice]).sum(2), levels, peaks, flat, held], np.float32))
        kept |= {done + n: spectra[n].copy() for n in range(-done % stride, len(frames), stride)}
        if len(kept) > MOST_SPECTRA:
            stride *= 2
            kept = {frame: spectrum for frame, spectrum in kept.items() if frame % stride == 0}
        done, last = done + len(frames), partials[-1:]
    powers, levels, peaks, plateaus, held = np.concatenate(rows, 1)
    sampled, spectra = np.array(list(kept)), np.array(list(kept.values()))
    return Profile(size / rate, powers, levels, peaks, plateaus > 0, held, sampled, spectra, hertz[band])


def faults_heard(blocks: Blocks, rate: int, channels: int) -> tuple[Faults, list[int]]:
    """With the faults that only the voice band shows: hiss, and copies that a codec has given noise of their own.

    Also returns which of the dead channels hiss. It reads to the end only if the start leaves a doubt.
    """
    faults, heard = find_faults(blocks()), profile(Tape(blocks(), channels).pieces(GLANCE * rate), rate, channels)
    if heard.steady.any() or heard.copies:
        heard = profile(blocks(), rate, channels)
    hiss = [k for k in np.flatnonzero(heard.hissing).tolist() if k not in faults.dead]
    copies = {k: first for k, first in heard.copies.items() if not {k, first} & {*faults.dead, *hiss}}
    return Faults(sorted(faults.dead + hiss), copies | faults.copies), hiss
