// Repeats a task while the tab can be seen, one run at a time.

export class Poller {
  #task;
  #timer;
  #running = false;

  /** `task` resolves to the milliseconds until its next run, or to null to wait for `now`. */
  constructor(task) {
    this.#task = task;
    document.addEventListener("visibilitychange", () => this.now());
  }

  async now() {
    clearTimeout(this.#timer);
    if (document.hidden || this.#running) return;
    this.#running = true;
    try {
      const pause = await this.#task();
      if (pause !== null) this.#timer = setTimeout(() => this.now(), pause);
    } finally {
      this.#running = false;
    }
  }
}
