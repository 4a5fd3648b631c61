// The last minutes of `/status`. The cluster keeps no history, so this starts when the page opens.

const KEPT_MS = 10 * 60_000;
const SLOW_ANSWER_MS = 6_000;

export class History {
  /** Oldest first. `joined` is false after a gap; the rates, for each second, are then null. */
  samples = [];
  #last;

  /** `pause` is the usual time between two polls. */
  add(status, time, pause) {
    if (status.epoch !== this.#last?.epoch) this.samples = [];
    const elapsed = time - (this.samples.at(-1)?.time ?? -Infinity);
    const joined = elapsed > 0 && elapsed < pause + SLOW_ANSWER_MS;
    const rate = (counter) => (joined ? (1000 * this.#growth(status, counter)) / elapsed : null);
    const { pending, settled } = status;
    const sample = { time, joined, pending, settled, bytes: rate("bytes"), messages: rate("messages") };
    this.samples = [...this.samples.filter((old) => old.time > time - KEPT_MS), sample];
    this.#last = status;
  }

  /** Node by node, as the cluster's total jumps when a node leaves, returns or restarts. */
  #growth(status, counter) {
    const before = new Map(this.#last.members.map((member) => [member.id, member[counter]]));
    return status.members
      .filter((member) => member[counter] !== null && before.get(member.id) != null)
      .reduce((sum, member) => sum + Math.max(0, member[counter] - before.get(member.id)), 0);
  }
}
