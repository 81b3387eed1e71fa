import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_ffmpeg(tmp_path, monkeypatch):
    """Call it once the test's files are made."""
    return lambda: monkeypatch.setenv("PATH", str(tmp_path))
