import pytest

from node.cluster import addresses
from node.wire.errors import StartError


@pytest.mark.parametrize("address", ["127.0.0.1:80", "[::1]:65535", "node-0.mesh:0"])
def test_an_address_survives_splitting_and_joining(address):
    assert addresses.join(*addresses.split(address)) == address


@pytest.mark.parametrize(
    "address", ["host", ":80", "host:65536", "a/b:1", "a@b:1", "a:1/x", "::1:8"]
)
def test_what_is_not_host_and_port_is_refused(address):
    with pytest.raises(ValueError, match="expected HOST:PORT"):
        addresses.split(address)


def test_what_a_listener_advertises():
    with addresses.listen("127.0.0.1:0") as listener:
        port = listener.getsockname()[1]
        assert addresses.advertised(listener, None, []) == f"127.0.0.1:{port}"
        assert addresses.advertised(listener, "name:0", []) == f"name:{port}"
        assert addresses.advertised(listener, "name:9", []) == "name:9"
        with pytest.raises(StartError, match="peers cannot reach"):
            addresses.advertised(listener, "0.0.0.0:9", [])
        with pytest.raises(StartError, match="cannot listen on"):
            addresses.listen(f"127.0.0.1:{port}")
