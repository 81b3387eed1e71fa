import shutil

import pytest

from tests.live.sound_server import sound_server


@pytest.fixture
def pulseaudio():
    if not shutil.which("pulseaudio"):
        pytest.skip("PulseAudio is not installed")


@pytest.fixture
def server(pulseaudio):
    with sound_server() as running:
        yield running
