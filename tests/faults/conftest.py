import pytest

from tests.chaos.rig import Rig


@pytest.fixture(scope="module")
def shared_rig(request, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig"), request.module.NODES) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    """The module's cluster, which starts with `NODES` nodes. A test leaves it working."""
    shared_rig.wait_whole()
    yield shared_rig
    shared_rig.network.heal()
    assert not shared_rig.crashes()


@pytest.fixture
def bare_rig(tmp_path):
    """A front door and no node."""
    with Rig(tmp_path, 0) as rig:
        yield rig
        assert not rig.crashes()
