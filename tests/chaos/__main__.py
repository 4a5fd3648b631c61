"""Inject faults into a local cluster under load, and check what its clients saw."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from loadgen.display import say
from tests.chaos.clients import STEADY, USERS, Clients
from tests.chaos.history import Change, Read, check
from tests.chaos.nemesis import Nemesis
from tests.chaos.rig import Rig


def run(rig, faults, seed):
    """Prints the result, and returns whether all was well."""
    started = time.monotonic()
    with Clients(rig, seed) as clients:
        nemesis = Nemesis(rig, clients, seed)
        while nemesis.faults.total() < faults and check(list(clients.history)).sound:
            words = nemesis.round()
            say(f"{time.monotonic() - started:4.0f} s, {nemesis.faults.total():3} faults: {words}")
    history = clients.history
    if check(history).sound:
        history += _read_all_after_a_crash(rig)
    verdict = check(history)
    errors = sum(count for code, count in clients.statuses.items() if code not in (200, 503, None))
    unequal, crashes = rig.unequal_partitions(), rig.crashes()

    changes = [step for step in history if isinstance(step, Change)]
    done = Counter(step.rating is None for step in changes if step.acknowledged)
    reads = Counter(step.exact for step in history if isinstance(step, Read))
    kinds = ", ".join(f"{name} {count}" for name, count in nemesis.faults.most_common())
    print(f"Seed {seed}, {time.monotonic() - started:.0f} s")
    print(f"Faults: {nemesis.faults.total()} ({kinds})")
    print(f"Acknowledged: {done[False]:,} writes, {done[True]:,} deletes")
    print(f"Not acknowledged: {len(changes) - done.total():,}")
    print(f"Reads that had to be exact: {reads[True]:,}")
    print(f"Other reads: {reads[False]:,}, of which {verdict.stale_reads:,} were out of date")
    print(f"Reads of profiles that never change: {clients.steady_reads:,}")
    for name, found in {
        "Acknowledged writes lost": verdict.lost,
        "Deletes undone": verdict.undone,
        "Ratings that nobody wrote": verdict.invented,
        "Empty profiles served": clients.empty_profiles,
        "Processes that exited": rig.exits,
        "Partitions without three equal copies": unequal,
        "Exceptions in the logs": crashes,
    }.items():
        print(f"{name}: {len(found)}", *list(found)[:3], sep="\n    ")
    print(f"Answers other than 200 and 503: {errors}")
    return verdict.sound and not (
        clients.empty_profiles or rig.exits or unequal or crashes or errors
    )


def _read_all_after_a_crash(rig):
    for node in rig.nodes:
        node.kill()
    rig.restart(rig.nodes)
    rig.wait_whole()
    ratings = defaultdict(dict)
    with rig.client() as client:
        for page in client.export_pages():
            for row in page:
                ratings[row["user"]][row["item"]] = row["rating"]
    return [Read(user, ratings[user]) for user in {*USERS, *STEADY, *ratings}]


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--broken", choices=["one-copy", "no-tombstones"], default="")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="trustmesh-chaos-"))
    say(f"Data and logs are in {folder}, which is kept if the run fails.")
    with Rig(folder, 5, FAULT_BUILD=options.broken) as rig:
        well = run(rig, options.faults, options.seed)
    if not well:
        sys.exit(1)
    shutil.rmtree(folder)


main()
