import { randomUUID } from "node:crypto";

import { create } from "@bufbuild/protobuf";
import { durationMs } from "@bufbuild/protobuf/wkt";

import * as api from "./api.js";
import { keyOf } from "./caller.js";
import { type Connection, qualify, type Stream } from "./connection.js";
import { Definition } from "./definition.js";
import { isTransient, unavailable } from "./errors.js";
import { confirmationMs, graceMs, type Outage } from "./outage.js";
import { Recent } from "./recent.js";
import { onAbort } from "./signals.js";
import { attempt, type Tool } from "./tool.js";

/** Tools that one service offers to every durable run. */
export interface Toolset {
  name: string;
  tools: readonly Tool[];
  /** The most calls that this host is given at once. Default: 16. */
  capacity?: number;
  /** Is called once, when the toolset is registered and programs can use it. */
  onReady?: () => void;
  /** Makes the host take no more calls, finish those that it has, and return. */
  signal?: AbortSignal;
}

interface HostedCall {
  withdrawal: AbortController;
  result?: api.ToolResult;
}

/** The longest delay that a timer takes. */
const maxTimerMs = 2 ** 31 - 1;

/** One process ID, and all that has been run under it. */
export class Host {
  readonly #definition: Definition;
  readonly #register: api.Register;
  /** Holds a call until the daemon has its result, or wants none. */
  readonly #calls = new Map<string, HostedCall>();
  readonly #closed = new Recent();
  readonly #giveUp = new AbortController();
  #link: Stream<typeof api.HostRequestSchema, typeof api.HostResponseSchema> | undefined;
  #registered = false;

  constructor(
    private readonly connection: Connection,
    private readonly toolset: Toolset,
  ) {
    this.#definition = new Definition([], toolset.tools);
    const { tools, types } = this.#definition.program;
    this.#register = create(api.RegisterSchema, {
      ...{ tools, types },
      toolset: qualify("toolsets/", toolset.name),
      capacity: toolset.capacity,
      processId: randomUUID(),
    });
  }

  async serve(): Promise<void> {
    const { signal } = this.toolset;
    let watchdog: NodeJS.Timeout | undefined;
    const forget = onAbort(signal, () => {
      this.#link?.send({ kind: { case: "drain", value: {} } });
      // A daemon that does not answer must not keep a host that has nothing left to do.
      watchdog = setInterval(() => {
        if (this.#done()) this.#giveUp.abort();
      }, confirmationMs);
    });
    try {
      for (const outage = this.connection.outage(); !this.#done();) {
        try {
          await this.#stream(outage);
        } catch (error) {
          if (this.#done()) return;
          if (!isTransient(error) || (signal?.aborted && outage.isLong(error))) throw error;
          await outage.pause(error, signal?.aborted ? undefined : signal);
        }
      }
    } finally {
      forget();
      clearInterval(watchdog);
      for (const key of this.#calls.keys()) this.#close(key);
    }
  }

  #done(): boolean {
    return this.toolset.signal?.aborted === true && this.#calls.size === 0;
  }

  /** Serves one stream, and throws what ended it. */
  async #stream(outage: Outage): Promise<never> {
    const link = await this.connection.open(
      api.ToolService.method.host,
      { kind: { case: "register", value: this.#register } },
      { signal: this.#giveUp.signal },
    );
    this.#link = link;
    for (const call of this.#calls.values()) this.#deliver(call);
    if (this.toolset.signal?.aborted) link.send({ kind: { case: "drain", value: {} } });

    for await (const { kind } of link) {
      outage.end();
      switch (kind.case) {
        case "registered":
          if (!this.#registered) this.toolset.onReady?.();
          this.#registered = true;
          break;
        case "toolCall":
          void this.#run(kind.value);
          break;
        case "withdrawn":
        case "answerRecorded":
        case "answerIgnored":
          this.#close(keyOf(kind.value));
          break;
      }
    }
    throw unavailable("the daemon ended the stream");
  }

  async #run(call: api.ToolCall): Promise<void> {
    const key = keyOf(call);
    if (this.#calls.has(key) || this.#closed.has(key)) return;
    const hosted: HostedCall = { withdrawal: new AbortController() };
    this.#calls.set(key, hosted);

    // The daemon's word that the call has timed out may be lost.
    const timeoutMs = Math.min(call.timeout ? durationMs(call.timeout) + graceMs : Infinity, maxTimerMs);
    const timer = setTimeout(() => this.#close(key), timeoutMs).unref();
    const { result } = await attempt(this.#definition.tools.get(call.tool), call, hosted.withdrawal.signal);
    clearTimeout(timer);
    hosted.result = result;
    if (this.#calls.has(key)) this.#deliver(hosted);
  }

  #deliver({ result }: HostedCall): void {
    if (result) this.#link?.send({ kind: { case: "toolResult", value: result } });
  }

  #close(key: string): void {
    const call = this.#calls.get(key);
    if (!call?.result) call?.withdrawal.abort();
    this.#calls.delete(key);
    this.#closed.add(key);
  }
}
