"""Watches every pod of a Kubernetes while a test upsets it."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import urllib3

PERIOD = 0.5
# A pod that has gone answers nothing, not even with a refusal.
_HTTP = urllib3.PoolManager(32, retries=False, timeout=urllib3.Timeout(connect=1, read=20))


def url_of(pod):
    """None until the pod has an address."""
    return (address := pod["status"].get("podIP")) and f"http://{address}:8080"


class Watch:
    """Reads profiles from each pod, ready or not, for as long as the `with` block lasts.

    Leaving the block fails if an answer was neither the whole profile nor 503, or if a container
    was restarted. `answers` counts statuses by the pod's name.
    """

    def __init__(self, kubernetes, headers, profiles):
        self._kubernetes, self._headers, self._profiles = kubernetes, headers, profiles
        self._ended = threading.Event()
        self._wrong, self._restarted = [], set()
        self.answers = Counter()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(32)
        self._watching = self._pool.submit(self._watch)
        return self

    def __exit__(self, *_):
        self._ended.set()
        with self._pool:
            self._watching.result()
        assert not self._wrong, f"{len(self._wrong)} wrong answers, such as {self._wrong[:3]}"
        assert not self._restarted, f"restarted: {sorted(self._restarted)}"

    def _watch(self):
        reads, last_round = {}, False
        while not last_round:
            last_round = self._ended.wait(PERIOD)
            users = list(self._profiles)
            for name, pod in self._kubernetes.objects("pods").items():
                if any(one["restartCount"] for one in pod["status"].get("containerStatuses", ())):
                    self._restarted.add(name)
                url = url_of(pod)
                if url in reads and reads[url].done():
                    reads.pop(url).result()
                if url and users and url not in reads:
                    reads[url] = self._pool.submit(self._read, name, url, random.choice(users))
        for read in reads.values():
            read.result()

    def _read(self, name, url, user):
        try:
            answer = _HTTP.request("GET", f"{url}/ratings?user={user}", headers=self._headers)
        except urllib3.exceptions.ReadTimeoutError:
            pod = self._kubernetes.objects("pods").get(name)
            if pod and url_of(pod) == url:
                self._wrong.append((name, user, "no answer in time"))
            return
        except urllib3.exceptions.HTTPError:
            return  # The pod is starting or has gone.
        self.answers[name, answer.status] += 1
        if answer.status == 200:
            profile = {row["item"]: row["rating"] for row in answer.json()["ratings"]}
            if profile == self._profiles[user]:
                return
        if answer.status != 503:
            self._wrong.append((name, user, answer.status, answer.data))
