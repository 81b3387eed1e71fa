"""The comparisons of Hu and Zhao's VSS-ADF paper: its table 1 (TIR) in rooms that allow more and less, the gains after
a talker moves, and its figures 2, 3 and 4 as plots."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.linalg import solve_toeplitz, toeplitz
from scipy.signal import correlate, fftconvolve

from benchmarks.common import RATE, Setting, parser, save, table
from rtsep import AdfOptions, Separator
from rtsep.evaluation.adaptation import follow_adaptation, ideal_filters
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.rooms import Room
from rtsep.evaluation.scene import Scene
from rtsep.evaluation.simulation import heard, simulate
from rtsep.evaluation.tir import tir
from rtsep.separation.adf import PAPER_TAPS as TAPS

STEP = RATE // 4
SETTING = Setting("paper", turns=False, seconds=60)
SKIP = 20 * RATE
DRY = 0.15  # seconds: the RT60 of the room that allows the paper's figure
SENTENCE, SPREAD = 3 * RATE, 10  # uneven talkers: each sentence is up to this many dB louder or softer
MOVE, TURN = 30, 25  # talker 2 changes seat at this second, by so many degrees
SPANS = (20, 30), (30, 32), (32, 36), (36, 45), (45, 60)  # seconds

PAPER = AdfOptions(published=True)
VARIANTS = {
    "Baseline ADF": ("adf", PAPER),
    "Block-iterative ADF": ("block-adf", PAPER),
    "Gradient-adaptive gain alone": ("vss-adf", replace(PAPER, energy_gain=False)),
    "Energy gain alone": ("vss-adf", replace(PAPER, gradient_gain=False)),
    "Both gains": ("vss-adf", PAPER),
}
OTHERS = {
    "Baseline, not whitened": ("adf", replace(PAPER, whitening=False)),
    "Both gains, not whitened": ("vss-adf", replace(PAPER, whitening=False)),
    "Ours, 400 taps": ("vss-adf", AdfOptions()),
}
AFTER_MOVE = {
    "Baseline ADF": VARIANTS["Baseline ADF"],
    "Energy gain, gamma fixed at 2.4": VARIANTS["Energy gain alone"],
    "Energy gain, gamma fixed at 4": ("vss-adf", replace(PAPER, gradient_gain=False, gamma=4)),
    "Both gains": VARIANTS["Both gains"],
}


def separated(signals: np.ndarray, method: str, options: AdfOptions, taps: int | None = TAPS) -> np.ndarray:
    return Separator(RATE, method, taps, carried=2, adf=options).process(signals)


def least_squares_limit(signals: np.ndarray) -> np.ndarray:
    """Equation (6) with the filters that leave least of each interferer, fitted to that talker alone."""
    out, length = signals.copy(), len(signals)
    for i, j in (0, 1), (1, 0):
        alone = signals[:, 1 + j].astype(float)
        own, cross = (correlate(alone[:, k], alone[:, j])[length - 1 :][:TAPS] for k in (j, i))
        own[0] *= 1 + 1e-6
        out[:, :, i] -= fftconvolve(signals[:, :, j], solve_toeplitz(own, cross)[:, None], axes=0)[:length]
    return out


def rooms(speech: Path, seed: int) -> dict[str, Scene]:
    voices, rng = SETTING.voices(speech, seed), np.random.default_rng(seed)
    levels = 10 ** (rng.uniform(-SPREAD, SPREAD, (2, len(voices[0]) // SENTENCE)) / 20)
    uneven = [voice * np.roll(np.repeat(levels[k], SENTENCE), k * SENTENCE // 2) for k, voice in enumerate(voices)]
    dry = simulate(voices, RATE, replace(LAYOUTS["paper"], rt60=DRY), seed=seed)
    return {
        "RT60 0.3 s": simulate(voices, RATE, LAYOUTS["paper"], seed=seed),
        f"RT60 {DRY} s": dry,
        f"RT60 {DRY} s, uneven talkers": simulate(uneven, RATE, dry.responses, seed=seed),
    }


def with_a_move(speech: Path, seed: int) -> np.ndarray:
    layout = replace(LAYOUTS["paper"], rt60=DRY)
    seats = [np.array(layout.seat(talker, turned, 1)) for talker, turned in ((0, 0), (1, 0), (1, -TURN))]
    stays, *moves = Room.draw(layout, RATE, np.random.default_rng(seed)).responses(seats)
    before, after = (simulate(SETTING.voices(speech, seed), RATE, [stays, move], seed=seed).signals for move in moves)
    return np.r_[before[: MOVE * RATE], after[MOVE * RATE :]]


def error_against_power(scene: Scene, ratios: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Figure 2: the error of g12 from one solve, as talker 2 gets weaker. White sources, filters at 0.6 g*."""
    ideal, length = ideal_filters(scene.response1, scene.response2, TAPS, 0), 4 * RATE
    images = [heard(rng.standard_normal(length), response) for response in (scene.response1, scene.response2)]
    errors = []
    for ratio in ratios:
        y = (images[0] + images[1] * 10 ** (ratio / 20)).T
        v2 = y[1] - 0.6 * fftconvolve(y[0], ideal[1])[:length]
        own, cross = (correlate(y[k], v2)[length - TAPS : length - 1 + TAPS] for k in (1, 0))
        left, singular, right = np.linalg.svd(toeplitz(own[TAPS - 1 :], own[TAPS - 1 :: -1]))
        inverse = (singular > 0.05 * singular[0]) / (singular + 0.01 * singular[0])
        found = right.T @ (inverse * (left.T @ cross[TAPS - 1 :]))
        errors.append(np.sum((found - ideal[0]) ** 2) / np.sum(ideal[0] ** 2))
    return 10 * np.log10(errors)


def main() -> None:
    options = parser(__doc__, seeds=3).parse_args()
    ratios, found = np.arange(-30, 31, 5), defaultdict(list)
    scores, moved = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for seed in range(options.seeds):
        scenes = rooms(options.speech, seed)
        for room, scene in scenes.items():
            signals = scene.signals
            outputs = {"Mixture": signals, "Least-squares limit": least_squares_limit(signals)}
            outputs |= {name: separated(signals, *variant) for name, variant in (VARIANTS | OTHERS).items()}
            outputs["Ours, default length"] = separated(signals, "vss-adf", AdfOptions(), None)
            for name, output in outputs.items():
                scores[name][room].append(tir(output[SKIP:]))
        scene, signals = scenes[f"RT60 {DRY} s"], with_a_move(options.speech, seed)
        found["solve"].append(error_against_power(scene, ratios, np.random.default_rng(seed)))
        for name, (method, adf) in VARIANTS.items():
            adaptation = follow_adaptation(scene, Separator(RATE, method, adf=adf), STEP)
            found[name, "error"].append(adaptation.filter_error_db.mean(1))
            found[name, "gamma"].append(adaptation.gamma.mean(1))
        for name, variant in AFTER_MOVE.items():
            output = separated(signals, *variant)  # output 1 is the one that must cancel the mover
            moved[name].append([tir(output[start * RATE : end * RATE])[0] for start, end in SPANS])

    table(["TIR, dB", *scenes], ([name, *map(np.mean, row.values())] for name, row in scores.items()))
    spans = (f"{start}-{end} s" for start, end in SPANS)
    table([f"TIR, dB; the move is at {MOVE} s", *spans], ([name, *np.mean(rows, 0)] for name, rows in moved.items()))

    figure = Figure((13, 3.8), layout="constrained")
    solve, error, gamma = figure.subplots(1, 3)
    solve.plot(ratios, np.mean(found["solve"], 0), "o-")
    solve.set(title="Figure 2", xlabel="Talker 2 over talker 1, dB", ylabel="Error of g12, dB")
    for name in VARIANTS:
        for ax, what in (error, "error"), (gamma, "gamma"):
            curve = np.mean(found[name, what], 0)
            ax.plot(np.arange(1, len(curve) + 1) * STEP / RATE, curve, label=name)
    error.set(title="Figure 3", xlabel="Seconds", ylabel="Filter error, dB")
    gamma.set(title="Figure 4", xlabel="Seconds", ylabel="gamma")
    error.legend(fontsize="small")
    save(figure, "adf-paper.png")


if __name__ == "__main__":
    main()
