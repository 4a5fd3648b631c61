"""The cluster secret and TLS, between running nodes."""

import pytest
import trustme

from tests.support.cluster import call, until
from tests.support.faults import exported, fill, repeatedly, store
from trustmesh import Client, Unreachable

NEW = "the-secret-that-replaces-it"


def test_the_secret_is_rotated_under_load_and_never_logged(bare_rig):
    rig = bare_rig
    rig.add(3, TRUSTMESH_EXPECT="3", TRUSTMESH_LOG_LEVEL="debug")
    rig.wait_whole()
    ratings = fill(rig, users=20)

    def write(number):
        client.rate(f"user-{number}", "new", 4)
        ratings[f"user-{number}", "new"] = 4

    for step in (f"{rig.secret},{NEW}", f"{NEW},{rig.secret}", NEW):
        rig.door.restart(TRUSTMESH_SECRET=step)
        with rig.door.client(retries=12) as client, repeatedly(write):
            for node in rig.nodes:
                node.restart(TRUSTMESH_SECRET=step)
                rig.wait_whole()
    assert len(ratings) > 200
    assert exported(rig.door) == ratings

    outsider = rig.spawn_node().attach()
    until(lambda: "does not share this cluster's secret" in outsider.whole_log())
    until(lambda: b"does not share" in call(outsider.url, "GET", "/health/ready").data)
    assert outsider.id not in rig.door.states()
    for process in rig.processes:
        assert rig.secret not in process.whole_log()
        assert NEW not in process.whole_log()


def test_nodes_speak_tls_and_shun_a_certificate_of_another_signer(bare_rig, tmp_path):
    ours, theirs = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(ca := tmp_path / "ca.pem")

    def start(signer, **variables):
        path = tmp_path / f"{len(bare_rig.processes)}.pem"
        signer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
        direct = {"TRUSTMESH_ADVERTISE": "", "TRUSTMESH_JOIN": ""}
        tls = {"TRUSTMESH_TLS_CERT": str(path), "TRUSTMESH_TLS_CA": str(ca)}
        return bare_rig.spawn_node(**direct | tls | variables)

    first, impostor = start(ours), start(theirs)
    second, misled = (start(ours, TRUSTMESH_JOIN=seed.address) for seed in (first, impostor))
    one, other = (Client(f"https://{node.address}", ca_file=ca) for node in (first, second))
    with one, other:
        until(lambda: one.status().nodes == 2)
        store(one, {(f"user-{number}", "item"): 3 for number in range(20)})
        assert [member.stored_rows for member in other.wait_until_settled(60).members] == [20, 20]
    with first.client() as plain, pytest.raises(Unreachable):
        plain.status()
    until(lambda: "Certificate" in misled.whole_log())
    assert not misled.events("member up")
