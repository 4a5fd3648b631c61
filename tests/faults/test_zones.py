"""Copies in different zones."""

from loadgen.process import stop_all
from tests.support.faults import exported, fill


def test_every_zone_has_a_copy_of_every_partition(bare_rig):
    rig = bare_rig
    zones = {"crowded": 3, "north": 1, "south": 1}
    for zone, count in zones.items():
        rig.add(count, TRUSTMESH_EXPECT="5", TRUSTMESH_ZONE=zone)
    rig.door.attach()
    rig.wait_whole()
    ratings = fill(rig)
    stop_all(rig.nodes[:4])
    rig.wait_whole()
    assert exported(rig.nodes[4]) == ratings
