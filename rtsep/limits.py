"""What rtsep accepts. docs/recordings.md states the same limits."""

from rtsep.errors import InputError

LOWEST_RATE, HIGHEST_RATE = 8_000, 384_000
MOST_CHANNELS = 128
MOST_MICROPHONES = 8
FEWEST_TAPS, LONGEST_FILTER = 16, 2  # taps, seconds
SHORTEST_LATENCY, LONGEST_LATENCY = 0.5, 250  # ms
FASTEST_DRIFT = 500  # ppm between two recorders' clocks
LOUDEST = 1e7  # times full scale; the C engine has the same limit


def check_rate(rate: float, what: str = "the audio") -> int:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE or rate != int(rate):
        raise InputError(
            f"{what} has a sample rate of {rate:g} Hz; rtsep works from {LOWEST_RATE} to {HIGHEST_RATE} Hz"
        )
    return int(rate)


def check_taps(taps: int | None, rate: int) -> None:
    if taps is not None and not FEWEST_TAPS <= taps <= LONGEST_FILTER * rate:
        raise InputError(f"filters have {FEWEST_TAPS} to {LONGEST_FILTER * rate} taps at {rate} Hz, not {taps}")


def check_microphones(count: int, what: str = "the audio") -> int:
    if not 2 <= count <= MOST_MICROPHONES:
        raise InputError(f"{what} has {count} microphone(s); rtsep separates 2 to {MOST_MICROPHONES}")
    return count
