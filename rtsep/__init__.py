"""People talk, and every microphone hears them all: rtsep gives each voice its own track.

>>> talkers = rtsep.separate(audio, rate)  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from rtsep.echo.canceller import EchoCanceller as EchoCanceller
    from rtsep.errors import InputError as InputError
    from rtsep.jobs.folder import separate_folder as separate_folder
    from rtsep.separation.adf import AdfOptions as AdfOptions
    from rtsep.separation.recording import separate as separate
    from rtsep.separation.recording import turns as turns
    from rtsep.separation.separator import Separator as Separator
    from rtsep.separation.settings import Settings as Settings
    from rtsep.separation.speech import Turn as Turn

# Loaded on first use, so that `rtsep --help` does not wait for NumPy.
_HOMES = {
    "AdfOptions": "separation.adf",
    "EchoCanceller": "echo.canceller",
    "InputError": "errors",
    "Separator": "separation.separator",
    "Settings": "separation.settings",
    "Turn": "separation.speech",
    "separate": "separation.recording",
    "separate_folder": "jobs.folder",
    "turns": "separation.recording",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtsep' has no attribute {name!r}")
    return getattr(import_module(f"rtsep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
