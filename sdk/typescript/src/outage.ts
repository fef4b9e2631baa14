import type { KediError } from "./errors.js";
import { sleep } from "./signals.js";

export const firstDelayMs = 50;
export const maxDelayMs = 2000;
/** How long to keep trying where no run is known to exist, or the caller wants to leave. */
const patienceMs = 30_000;
/** How long the daemon has to confirm a cancel or a drain. */
export const confirmationMs = 3000;
/** How long to wait for a message that may be on its way. */
export const graceMs = 1000;

/** Paces the attempts to replace a stream that has broken, or to repeat a call that was put off. */
export class Outage {
  #since = 0;
  #delayMs = 0;

  constructor(private readonly notify?: (cause: KediError) => void) {}

  /** Records that the daemon has been heard from. */
  end(): void {
    this.#delayMs = 0;
  }

  /** Reports whether patience has run out, or would before the daemon takes the call again. */
  isLong(cause?: KediError): boolean {
    const elapsedMs = this.#delayMs > 0 ? performance.now() - this.#since : 0;
    return elapsedMs + (cause?.retryDelayMs ?? 0) > patienceMs;
  }

  /** Waits before the next attempt. */
  async pause(cause: KediError, signal?: AbortSignal): Promise<void> {
    if (cause.reason === "STREAM_AGED") {
      this.end(); // The daemon is well, and has served the stream for long.
      return;
    }
    if (this.#delayMs === 0) {
      this.#since = performance.now();
      if (cause.retryDelayMs === undefined) this.notify?.(cause);
    }
    this.#delayMs = Math.min(Math.max(2 * this.#delayMs, firstDelayMs), maxDelayMs);
    await sleep((cause.retryDelayMs ?? 0) + (this.#delayMs * (1 + Math.random())) / 2, signal);
  }
}
