import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";

/** Calls `listener` when the signal aborts, or at once if it has. The result removes it. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) {
    listener();
  } else if (signal) {
    setMaxListeners(0, signal); // One signal may well stop hundreds of runs.
    signal.addEventListener("abort", listener, { once: true });
  }
  return () => signal?.removeEventListener("abort", listener);
}

/** Waits, but no longer than until the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => undefined);
}
