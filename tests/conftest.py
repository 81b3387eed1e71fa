import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from rtsep.cli import rtsep
from rtsep.core.native import instruction_set, instruction_sets, select_instruction_set
from tests.support import WINDOWS


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix" if WINDOWS else "windows"):
        pytest.skip("needs POSIX" if WINDOWS else "needs Windows")


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """As the command has. Waking the others costs more than they save, above all under Wine."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=instruction_sets())
def isa(request):
    """Runs the test once for each instruction set that this processor has."""
    before = instruction_set()
    select_instruction_set(request.param)
    yield request.param
    select_instruction_set(before)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(rtsep, list(map(str, arguments)))
