"""The picture of how diffusion learned a path."""

import io

from matplotlib.figure import Figure

from rtsep.echo.take_network import LearningCurve


def learning_plot(curve: LearningCurve, rate: int) -> bytes:
    """As a PNG."""
    figure, file = Figure((11, 3.2), dpi=100, layout="constrained"), io.BytesIO()
    deviation, leak = figure.subplots(1, 2)
    names = [f"Microphone {k + 1}" for k in range(curve.leak.shape[1])]
    deviation.legend(deviation.plot(curve.samples / rate, curve.deviation_db), names)
    deviation.set(title="Learning curve", xlabel="Seconds adapted", ylabel="Deviation from least squares, dB")
    leak.plot(curve.samples / rate, curve.leak)
    leak.set(title="Leak", xlabel="Seconds adapted", ylabel="gamma")
    figure.savefig(file, format="png")
    return file.getvalue()
