"""The pictures, as PNG or JPEG bytes."""

import io
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.spectra import joined, nearest_size, power, stft

COLOURS = "#1f6fb2", "#d9730d", "#1b9467", "#c2479b", "#6a51a3", "#8c6d31", "#3bb3d0", "#555555"  # of the talkers
COLUMNS = 900  # of a spectrogram
TOP = 8000  # Hz


def _figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((11, height), dpi=100, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def _bytes(figure: Figure, kind: str = "png") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind)
    return file.getvalue()


def spectrograms(audio: Floats, rate: int, start: float, titles: list[str]) -> bytes:
    """Of (frames, inputs and then outputs): a row for each channel, on one scale of 70 dB. JPEG."""
    framing, rows = stft(nearest_size(0.032 * rate)), audio.shape[1] // 2
    bins = min(framing.bins, round(TOP * framing.size / rate))
    images = []
    for channel in audio.T:
        powers = power(joined(framing.analyse(np.ascontiguousarray(channel)))[:, :bins])
        columns = np.unique(np.arange(COLUMNS) * len(powers) // COLUMNS)
        images.append(10 * np.log10(np.maximum.reduceat(powers, columns).T + 1e-20))
    figure, axes = _figure(rows, 2, (2.3 if rows < 4 else 1.6) * rows + 0.3, sharex=True, sharey=True)
    extent = start, start + len(audio) / rate, 0, bins * rate / framing.size / 1000
    for k, (ax, image, title) in enumerate(zip(axes.T.flat, images, titles, strict=True)):
        loudest = images[k % rows].max()
        ax.imshow(image, "magma", origin="lower", aspect="auto", extent=extent, vmin=loudest - 70, vmax=loudest)
        ax.set(title=title, xlabel="Seconds", ylabel="kHz")
        ax.label_outer()
    return _bytes(figure, "jpeg")


def levels(decibels: Floats, period: float) -> bytes:
    """Of (an input and then its output, frames)."""
    figure, ((ax,),) = _figure(1, 1, 2.6)
    firsts = np.arange(0, decibels.shape[1], max(5, decibels.shape[1] // COLUMNS))
    for curve, name, colour in zip(decibels, ("Before", "After"), COLOURS, strict=False):
        ax.plot(firsts * period, np.maximum.reduceat(curve, firsts), color=colour, label=name)
    ax.set(xlabel="Seconds", ylabel="dBFS")
    ax.legend()
    return _bytes(figure)


def over_time(curves: dict[str, Any]) -> bytes:
    """The `over_time` figures of an evaluation."""
    names = {"tir_db": "TIR, dB", "filter_error_db": "Filter error, dB", "gamma": "Step gain", "mu_db": "Step, dB"}
    talkers = range(len(curves["input_tir_db"][0]))
    panels = [(key, name, talkers) for key, name in names.items() if curves.get(key) or key == "tir_db"]
    if len(talkers) > 2:  # more would hide each other
        panels = [("tir_db", f"TIR {k + 1}, dB", talkers[k : k + 1]) for k in talkers]
    figure, axes = _figure(len(panels), 1, 1.2 + (2 if len(talkers) == 2 else 1.1) * len(panels), sharex=True)
    for ax, (key, name, shown) in zip(axes[:, 0], panels, strict=True):
        for k, (source, style, label) in product(shown, ((key, "-", "Output"), (f"input_{key}", ":", "Microphone"))):
            if curves.get(source):
                values = np.array(curves[source])[:, k]
                values = values.clip(-40, 80) if key == "tir_db" else values
                ax.plot(curves["seconds"], values, style, color=COLOURS[k], label=f"{label} {k + 1}")
        ax.set_ylabel(name)
        ax.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    axes[-1, 0].set_xlabel("Seconds")
    return _bytes(figure)


def cross_filters(filters: Floats, rate: int) -> bytes:
    """Of (output, input, taps) filters, timed from each output's own strongest tap."""
    rows = (len(filters) + 1) // 2
    figure, axes = _figure(rows, 2, 0.9 + 2 * rows)
    for k, ax in enumerate(axes.flat[: len(filters)]):
        milliseconds = 1000 * (np.arange(filters.shape[2]) - np.abs(filters[k, k]).argmax()) / rate
        near = (milliseconds > -20) & (milliseconds < 100)
        for other in (n for n in range(len(filters)) if n != k):
            ax.plot(milliseconds[near], filters[k, other, near], color=COLOURS[other], linewidth=0.7)
        ax.set(title=f"Into output {k + 1}", xlabel="ms")
    for ax in axes.flat[len(filters) :]:
        ax.remove()
    keys = [Line2D([], [], color=COLOURS[k], label=f"From microphone {k + 1}") for k in range(len(filters))]
    figure.legend(handles=keys, loc="outside upper center", ncols=4)
    return _bytes(figure)


def response_plot(response: Doubles, rate: int) -> bytes:
    """An impulse response of (taps, microphones), its decay and its spectrum."""
    figure, ((taps, decay, spectrum),) = _figure(1, 3, 3.2)
    milliseconds, hertz = 1000 * np.arange(len(response)) / rate, np.fft.rfftfreq(len(response), 1 / rate)
    for k, path in enumerate(response.T):
        left = np.cumsum(path[::-1] ** 2)[::-1] + 1e-30
        taps.plot(milliseconds, path, linewidth=0.6, label=f"Microphone {k + 1}")
        decay.plot(milliseconds, 10 * np.log10(left / left[0]))
        spectrum.semilogx(hertz[1:], 10 * np.log10(np.abs(np.fft.rfft(path)[1:]) ** 2 + 1e-12), linewidth=0.5)
    taps.set(title="Impulse response", xlabel="ms")
    taps.legend()
    decay.set(title="Energy still to come", xlabel="ms", ylabel="dB", ylim=(-70, 2))
    spectrum.set(title="Frequency response", xlabel="Hz", ylabel="dB", xlim=(20, rate / 2))
    return _bytes(figure)
