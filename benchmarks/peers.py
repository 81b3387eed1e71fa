"""The programs that rtsep is compared with."""

import ctypes
from functools import partial

import numpy as np
import pyroomacoustics as pra
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

SEPARATORS = {
    "AuxIVA": partial(pra.bss.auxiva, n_iter=30, model="gauss"),
    "ILRMA": partial(pra.bss.ilrma, n_iter=50),
    "FastMNMF2": partial(pra.bss.fastmnmf2, n_iter=50),
}


def separate(name: str, mix: np.ndarray, frame: int, as_heard: bool = True) -> np.ndarray:
    """pyroomacoustics with Hann frames at quarter hop. Its outputs are in any order.

    It gives every talker as microphone 1 hears them. With `as_heard` the result is (frames, talker, microphone).
    """
    window, hop = pra.hann(frame), frame // 4
    spectra = pra.transform.stft.analysis(np.pad(mix.astype(float), ((0, frame), (0, 0))), frame, hop, win=window)
    np.random.seed(0)  # noqa: NPY002  (ILRMA and FastMNMF2 start from the global generator)
    if not as_heard:
        images = [SEPARATORS[name](spectra)]
    elif name == "FastMNMF2":
        images = SEPARATORS[name](spectra, mic_index="all")
    else:
        outputs = SEPARATORS[name](spectra, proj_back=False)
        images = [outputs * pra.bss.projection_back(outputs, heard).conj() for heard in spectra.transpose(2, 0, 1)]
    synthesis = pra.transform.stft.compute_synthesis_window(window, hop)
    signals = [pra.transform.stft.synthesis(image, frame, hop, win=synthesis) for image in images]
    return np.stack(signals, 2)[frame - hop :][: len(mix)]


def in_true_order(images: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Hands a peer the right output order, which rtsep has to find for itself."""
    errors = np.log([np.sum((image - references) ** 2, 0) for image in images.swapaxes(0, 1)])
    microphones, talkers = linear_sum_assignment(errors.T)
    return images[:, talkers, microphones].astype(np.float32)


def automatic_mixer(mix: np.ndarray, rate: int, seconds: float = 0.02) -> np.ndarray:
    """Gain sharing (Dugan 1975): each microphone's gain is its share of all the microphones' recent power."""
    pace = 1 / (seconds * rate)
    powers = lfilter([pace], [1, pace - 1], np.square(mix, dtype=float), 0) + 1e-20
    return (mix * powers / powers.sum(1, keepdims=True)).astype(np.float32)


def _int16(audio: np.ndarray, frame: int) -> np.ndarray:
    return np.rint(audio[: len(audio) // frame * frame] * 32767).clip(-32768, 32767).astype(np.int16).reshape(-1, frame)


def speex(microphone: np.ndarray, far: np.ndarray, rate: int, taps: int) -> np.ndarray:
    """SpeexDSP's linear canceller (Debian's libspeexdsp1), on one microphone."""
    library, frame = ctypes.CDLL("libspeexdsp.so.1"), rate * 16 // 1000
    library.speex_echo_state_init.restype = ctypes.c_void_p
    library.speex_echo_cancellation.argtypes = [ctypes.c_void_p] * 4
    state = ctypes.c_void_p(library.speex_echo_state_init(frame, taps))
    library.speex_echo_ctl(state, 24, ctypes.byref(ctypes.c_int(rate)))  # SPEEX_ECHO_SET_SAMPLING_RATE
    heard, played = _int16(microphone, frame), _int16(far, frame)
    out = np.zeros_like(heard)
    starts = [array.ctypes.data for array in (heard, played, out)]
    for offset in range(0, heard.nbytes, 2 * frame):
        library.speex_echo_cancellation(state, starts[0] + offset, starts[1] + offset, starts[2] + offset)
    library.speex_echo_state_destroy(state)
    return out.ravel() / 32767


def aec3(microphone: np.ndarray, far: np.ndarray, rate: int) -> np.ndarray:
    """WebRTC's AEC3 with its suppressor (PyPI's livekit), on one microphone."""
    from livekit import rtc

    module, frame, out = rtc.AudioProcessingModule(echo_cancellation=True), rate // 100, []
    for pair in zip(_int16(far, frame), _int16(microphone, frame), strict=True):
        played, heard = (rtc.AudioFrame(samples.tobytes(), rate, 1, frame) for samples in pair)
        module.process_reverse_stream(played)
        module.process_stream(heard)
        out.append(np.frombuffer(heard.data, np.int16))
    return np.concatenate(out) / 32767
