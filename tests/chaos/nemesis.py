"""Rounds of overlapping faults. The seed alone decides which come, to whom and for how long.

Two rules keep a round within what is promised: it destroys at most one disk, and if it cuts links
it moves no clock. A twin, and the restore of one old folder, each count as a disk destroyed.
"""

import threading
import time
from collections import Counter
from contextlib import suppress
from random import Random

from loadgen.process import stop_all
from node.cluster.members import DEAD_AFTER
from tests.chaos.history import Rewind
from trustmesh import Error

FEWEST, MOST = 4, 6
"""Nodes."""


class Nemesis:
    def __init__(self, rig, clients, seed):
        self.faults = Counter()
        self._rig = rig
        self._clients = clients
        self._random = Random(seed)
        self._rounds = 0
        self._troubled, self._filled = set(), set()
        self._leaving, self._lost = [], []
        self._disk_destroyed = False
        self._twin = self._twinned = None
        self._reset = None
        """The body of this round's reset, and the epoch with which it was acknowledged."""
        self._backup = None
        """Each node's id and folder, and the length of the history, when they were copied."""
        delays = Random(seed)
        rig.network.delay = lambda: delays.choice([0, 0, delays.uniform(0, 4)])

    def round(self):
        """Do some harm, let it last, mend it and audit. Returns what was done, in words."""
        random, done = self._random, []
        self._rounds += 1
        menu = [self.kill, self.pause, self.move, self.wipe] * 3 + [self.grow, self.shrink] * 2
        menu += [self.damage, self.fill_disk, self.kill_all, self.reset]
        menu += [self.restart_door, self.reboot, self.twin, self.restore_one] * 2
        if self._rounds % 2:
            menu += [self.partition] * 8 + [self.cut_link]
        else:
            menu += [self.skew] * 3
        faults = [random.choice(menu) for _ in range(random.randint(4, 12))]
        if self._rounds % 8 == 2:
            self._back_up()
        elif self._rounds % 8 == 6:
            faults.insert(0, self.restore_all)
        for number, fault in enumerate(faults):
            # A reset waits for the clients, who would wait for a paused node until the round ends.
            if fault == self.pause and self.reset in faults[number:]:
                self._clients.pause()
            if words := fault():
                self.faults[fault.__name__.replace("_", " ")] += 1
                done.append(words)
                time.sleep(random.uniform(0.1, 0.6))
        # Every third round outlasts the failure detector, or very nearly does.
        seconds = random.uniform(0, 2) if self._rounds % 3 else DEAD_AFTER + random.uniform(-1, 4)
        time.sleep(seconds)
        self.mend()
        self._clients.audit()
        return f"{', '.join(done)}; for {seconds:.1f} s"

    def mend(self):
        rig = self._rig
        rig.network.heal()
        if self._twin:
            self._twin.lose_disk()
            # If it started again while its twin ran, it was the second of the two.
            if "is already running at" in self._twinned.log.read_text():
                self._twinned.kill()
        for node in rig.nodes:
            if node.paused:
                node.resume()
            if node in self._filled and node.wanted:
                node.fill_disk(False)
        rig.restart([node for node in rig.nodes if not node.wanted])
        rig.wait_whole()
        with rig.client() as client:
            for member in [*self._lost, *(node.id for node in self._leaving)]:
                if member in rig.door.states():  # one that nobody came to know is just gone
                    client.request("POST", "/retire", body={"node": member})
        for node in self._leaving:
            rig.remove_when_empty(node)
        rig.wait_whole()
        if self._reset:
            self._finish_reset()
        self._twin = self._twinned = self._reset = None
        self._troubled, self._filled, self._leaving, self._lost = set(), set(), [], []
        self._disk_destroyed = False

    # Each fault says what it did, or gives None if it does not apply now.

    def kill(self):
        if node := self._victim():
            node.kill()
            return f"kill {node.name}"

    def kill_all(self):
        self._clients.excuse_stale_reads()
        for node in self._rig.nodes:
            node.kill()
        self._rig.restart(self._rig.nodes)
        return "kill all"

    def pause(self):
        if node := self._victim():
            node.pause()
            return f"pause {node.name}"

    def move(self):
        node = self._victim(up=False)
        if self._random.random() < 0.5:
            node.kill()
        node.restart(moved=True)
        return f"restart {node.name} on a new address"

    def skew(self):
        node, seconds = self._victim(up=False), self._random.randint(-86_400, 86_400)
        node.restart(FAULT_SKEW=str(seconds))
        return f"restart {node.name} with its clock {seconds:+} s"

    def wipe(self):
        if node := self._disk_victim():
            self._lost.append(node.id)
            node.lose_disk()
            node.restart()
            return f"wipe {node.name}"

    def reboot(self):
        """All goes down, and comes up in any order, with one disk wiped if that is allowed."""
        rig, random = self._rig, self._random
        self._clients.excuse_stale_reads()
        order = random.sample([rig.door, *rig.nodes], len(rig.nodes) + 1)
        for process in order:
            process.kill()
        if wiped := self._disk_victim():
            self._lost.append(wiped.id)
            wiped.lose_disk()
            if random.random() < 0.5:
                order.sort(key=lambda process: process not in (rig.door, wiped))
        early, gap = random.choice([2, 2, 3]), random.uniform(0, DEAD_AFTER + 3)
        rig.restart(order[:early])
        time.sleep(gap)
        rig.restart(order[early:])
        names = [f"wiped {one.name}" if one is wiped else one.name for one in order[:early]]
        return f"reboot with {' and '.join(names)} {gap:.1f} s ahead"

    def twin(self):
        if node := self._disk_victim():
            self._twin, self._twinned = self._rig.spawn_twin(node).attach(), node
            return f"start a twin of {node.name}"

    def restore_one(self):
        folders = self._backup[0] if self._backup else {}
        nodes = [one for one in self._rig.nodes if one in folders and folders[one][0] == one.id]
        # It would bring back the old epoch, beside a node that is missing this round's reset.
        if not self._reset and (node := self._disk_victim(nodes)):
            node.restore_folder(folders[node][1])
            node.restart()
            return f"restore {node.name}'s old folder"

    def restore_all(self):
        """The front door keeps running, and may have seen a reset and other members since."""
        rig, (folders, steps) = self._rig, self._backup
        self._clients.pause()
        if reset := self._random.random() < 0.5:
            with rig.client() as client:
                client.reset()
        stop_all(rig.nodes)
        rig.nodes = list(folders)
        for node, (_, copy) in folders.items():
            node.restore_folder(copy)
        rig.restart(rig.nodes)
        self._clients.history.append(Rewind(steps))
        rig.wait_whole()
        self._clients.audit()
        return "reset, then restore all folders" if reset else "restore all folders"

    def reset(self):
        """Unless it is acknowledged, clients wait until the round is mended and it is repeated."""
        if not self._reset:
            self._clients.pause()
            body, epoch = {"idempotency_key": f"round-{self._rounds}"}, None
            with self._rig.client() as client, suppress(Error):
                epoch = client.request("POST", "/reset", body=body)["epoch"]
            self._reset = body, epoch
            if epoch:
                self._clients.start_afresh()
            return "reset" if epoch else "try to reset"

    def damage(self):
        # A newcomer may know of no copies yet, and then it rightly refuses to start.
        if not self._troubled and (node := self._disk_victim()):
            node.damage_database()
            node.restart()
            return f"damage {node.name}'s database"

    def fill_disk(self):
        if node := self._victim():
            self._filled.add(node)
            node.fill_disk()
            return f"fill {node.name}'s disk"

    def partition(self):
        everyone = [self._rig.door, *self._rig.nodes]
        some = self._random.sample(everyone, self._random.randint(1, len(everyone) // 2))
        self._clients.excuse_stale_reads()
        self._rig.network.heal()
        self._rig.network.cut(some, set(everyone) - set(some))
        return f"cut off {' '.join(process.name for process in some)}"

    def cut_link(self):
        one, other = self._random.sample(self._rig.nodes, 2)
        self._clients.excuse_stale_reads()
        self._rig.network.cut([one], [other])
        return f"cut {one.name} from {other.name}"

    def restart_door(self):
        self._rig.door.kill()
        self._rig.door.restart()
        return "restart the door"

    def grow(self):
        if len(self._rig.nodes) < MOST:
            (node,) = self._rig.add()
            self._trouble(node)
            return f"add {node.name}"

    def shrink(self):
        staying = [node for node in self._rig.nodes if node not in self._leaving]
        if len(staying) > FEWEST:
            self._leaving.append(node := self._random.choice(staying))
            self._trouble(node)
            threading.Thread(target=self._try_to_retire, args=[node.id], daemon=True).start()
            return f"retire {node.name}"

    def _finish_reset(self):
        body, epoch = self._reset
        with self._rig.client() as client:
            again = client.request("POST", "/reset", body=body)["epoch"]
        assert epoch in (None, again), "a repeated reset was carried out twice"
        if not epoch:
            self._clients.start_afresh()
        self._clients.store_steady_ratings()

    def _back_up(self):
        self._clients.pause()
        target = self._rig.folder / f"backup-{self._rounds}"
        folders = {one: (one.id, one.copy_folder(target / one.name)) for one in self._rig.nodes}
        self._backup = folders, len(self._clients.history)
        self._clients.audit()

    def _try_to_retire(self, member):
        with self._rig.client() as client, suppress(Error):
            client.request("POST", "/retire", body={"node": member})

    def _victim(self, up=True):
        if nodes := [node for node in self._rig.nodes if node.up or not up]:
            return self._trouble(self._random.choice(nodes))

    def _disk_victim(self, nodes=None):
        nodes = [n for n in (self._rig.nodes if nodes is None else nodes) if n not in self._leaving]
        if nodes and not self._disk_destroyed:
            self._disk_destroyed = True
            return self._trouble(self._random.choice(nodes))

    def _trouble(self, node):
        self._troubled.add(node)
        if len(self._troubled) > 1 or node is self._twinned:
            self._clients.excuse_stale_reads()
        return node
