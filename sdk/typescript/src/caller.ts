import { randomUUID } from "node:crypto";

import type { MessageInitShape } from "@bufbuild/protobuf";
import { status } from "@grpc/grpc-js";

import * as api from "./api.js";
import type { CallOptions, Connection, Stream } from "./connection.js";
import { type Approver, ask, deny, nobody, type Refusal, verdictOf } from "./decision.js";
import type { Definition } from "./definition.js";
import { cancelled, isPutOff, isTransient, KediError, messageOf, unavailable } from "./errors.js";
import { callHook } from "./hook.js";
import { prose } from "./json.js";
import { confirmationMs, graceMs, type Outage } from "./outage.js";
import { onAbort } from "./signals.js";
import { attempt } from "./tool.js";

export interface AttachOptions extends CallOptions {
  /** Answers when a policy asks. An error cancels the run. */
  approver?: Approver;
  /** Cancels the run, unless `detach` is set. */
  signal?: AbortSignal;
  /**
   * Lets the run go on when the signal aborts. Tools and hooks that are at work first finish, and the
   * error then has the reason "DETACHED" and the name of the `run`.
   */
  detach?: boolean;
  /** Adds events for the model's text as it is written. */
  textDeltas?: boolean;
}

type Link = Stream<typeof api.RunRequestSchema, typeof api.EventSchema>;
type Answer = MessageInitShape<typeof api.RunRequestSchema>;

const requestKinds = new Set<api.Event["kind"]["case"]>(["toolCall", "approvalRequest", "hookRequest"]);

/**
 * Something that the daemon has asked of this process. A new stream asks again for what is still
 * open, and so an answer is sent once to each stream that asks.
 */
interface Request {
  withdrawal: AbortController;
  link: Link;
  answer?: Answer;
  /** Whether it is being worked on, or its answer has yet to be sent. */
  owed: boolean;
  isApproval: boolean;
}

/** The caller's side of one run, over all its streams. */
export class Caller {
  /** The run's name, once it is known. */
  name: string | undefined;

  /** New for each caller, as it vouches for what is in #called. */
  readonly #process = randomUUID();
  readonly #called = new Set<string>();
  readonly #requests = new Map<string, Request>();
  /** By approval request, which is withdrawn before it comes back with the reason for refusing the last. */
  readonly #edits = new Map<string, Refusal[]>();
  readonly #start: api.Start | undefined;
  /** Aborts when the run is to be cancelled. */
  readonly #cancel = new AbortController();
  /** Aborts when the daemon has had its time to confirm that. */
  readonly #giveUp = new AbortController();
  /** What tools and hooks threw, in case it fails the run. */
  readonly #thrown: unknown[] = [];
  #unsent: unknown;
  #link: Link | undefined;
  #reached = false;
  #sequence = 0n;

  constructor(
    private readonly connection: Connection,
    private readonly definition: Definition,
    target: api.Start | string,
    private readonly options: AttachOptions,
    private readonly observe: (event: api.Event) => void,
  ) {
    if (typeof target === "string") this.name = target;
    else this.#start = { ...target, processId: this.#process };
  }

  /** Serves the run until it ends, and returns its result in JSON text. */
  async play(): Promise<string> {
    const { signal, detach } = this.options;
    if (signal?.aborted) throw cancelled(signal.reason, "the run was cancelled");
    let watchdog: NodeJS.Timeout | undefined;
    onAbort(this.#cancel.signal, () => {
      this.#link?.send({ kind: { case: "cancel", value: {} } });
      this.#closeAll();
      watchdog = setTimeout(() => this.#giveUp.abort(), confirmationMs);
    });
    const forget = onAbort(signal, () => (detach ? this.#leave() : this.#cancel.abort(signal?.reason)));
    try {
      return await this.#follow();
    } finally {
      forget();
      clearTimeout(watchdog);
      this.#closeAll();
    }
  }

  /** Opens one stream after another until the run ends, or the caller is done with it. */
  async #follow(): Promise<string> {
    for (let outage = this.connection.outage(), unstarted = !this.name; ;) {
      let last, broken;
      try {
        last = await this.#stream(outage);
      } catch (error) {
        broken = error;
      }
      if (last?.case === "result") return last.value.value;
      if (last?.case === "failure") throw this.#explain(last.value);
      if (this.#giveUp.signal.aborted) {
        throw cancelled(this.#cancel.signal.reason, "the run was cancelled, which the daemon has not confirmed");
      }
      if (broken !== undefined && !this.#canResume(broken, outage)) throw broken as Error;
      if (this.#leaving && (this.#settled || outage.isLong())) {
        const cause: unknown = this.options.signal?.reason;
        const message = `left the run to go on: ${messageOf(cause)}`;
        throw new KediError({ code: status.CANCELLED, reason: "DETACHED", message }, { cause });
      }
      // While every start has been put off there is no run to cancel, and none must be started for that.
      unstarted &&= isPutOff(broken) && !this.name;
      const signal = unstarted ? this.options.signal : this.#giveUp.signal;
      if (isTransient(broken)) await outage.pause(broken, signal);
      if (unstarted && signal?.aborted) throw cancelled(signal.reason, "the run was cancelled");
    }
  }

  #canResume(cause: unknown, outage: Outage): boolean {
    if (!this.#reached || !isTransient(cause)) return false;
    if (this.#start?.ephemeral && (this.name || !isPutOff(cause))) return false;
    return this.name !== undefined || !outage.isLong(cause);
  }

  /** Returns the run's last event, or nothing if this side hung up. */
  async #stream(outage: Outage): Promise<api.Event["kind"] | undefined> {
    const link = await this.connection.open(api.RunService.method.run, this.#opening(), {
      signal: this.#giveUp.signal,
      traceContext: this.options.traceContext,
    });
    this.#link = link;
    this.#reached ||= link.reached;
    if (this.#cancel.signal.aborted) link.send({ kind: { case: "cancel", value: {} } });
    this.#depart();

    let last;
    try {
      for await (const event of link) {
        this.#reached = true;
        if (event.sequence !== 0n && event.sequence <= this.#sequence) continue;
        const { kind } = event;
        // Another replica may take the run. The status will say the same.
        if (kind.case === "failure" && !this.name && isTransient(new KediError(kind.value))) continue;
        outage.end();
        this.#receive(link, event);
        if (kind.case === "result" || kind.case === "failure") last = kind;
      }
    } catch (error) {
      if (!last) throw error;
    }
    if (!last && !this.#leaving) throw unavailable("the daemon ended the stream too soon");
    return last;
  }

  /** Repeats the start, which its request ID makes safe, until the run's name is known. */
  #opening(): Answer {
    if (this.#start && !this.name) return { kind: { case: "start", value: this.#start } };
    const { textDeltas } = this.options;
    const attach = { run: this.name, afterSequence: this.#sequence, processId: this.#process, textDeltas };
    return { kind: { case: "attach", value: attach } };
  }

  #receive(link: Link, event: api.Event): void {
    if (event.sequence > this.#sequence) this.#sequence = event.sequence;
    const { kind } = event;
    // A request with no number repeats one that has been seen.
    if (event.sequence > 0n || !requestKinds.has(kind.case)) this.observe(event);
    if (event.observeOnly) return;

    switch (kind.case) {
      case "started":
        this.name = kind.value.run;
        this.#depart();
        break;
      case "toolCall": {
        const key = keyOf(kind.value);
        if (this.#called.has(key) && !this.#requests.has(key)) break;
        this.#called.add(key);
        this.#serve(link, key, (signal) => this.#callTool(kind.value, signal));
        break;
      }
      case "hookRequest":
        this.#serve(link, keyOf({ id: kind.value.id }), (signal) => this.#callHook(kind.value, signal));
        break;
      case "approvalRequest":
        this.#consider(link, kind.value);
        break;
      case "withdrawn":
        this.#close(keyOf(kind.value));
        break;
      case "toolOutcome":
        for (let call = { id: kind.value.toolCallId, attempt: 1 }; this.#called.has(keyOf(call)); call.attempt++) {
          this.#close(keyOf(call));
        }
        break;
    }
  }

  /** Answers a request in the background, unless it is withdrawn first. */
  #serve(
    link: Link,
    key: string,
    work: (signal: AbortSignal) => Promise<Answer | undefined>,
    isApproval = false,
  ): void {
    const known = this.#requests.get(key);
    if (known) {
      if (known.link === link) return;
      known.link = link;
      if (known.answer) this.#deliver(known);
    } else if (!this.#cancel.signal.aborted) {
      const request: Request = { withdrawal: new AbortController(), link, owed: true, isApproval };
      this.#requests.set(key, request);
      void work(request.withdrawal.signal).then((answer) => {
        request.answer = answer;
        if (!request.withdrawal.signal.aborted) this.#deliver(request);
      });
    }
  }

  #deliver(request: Request): void {
    request.owed = request.answer !== undefined && !request.link.send(request.answer);
    this.#depart();
  }

  /** Forgets a request, and stops the work on it. */
  #close(key: string): void {
    const request = this.#requests.get(key);
    this.#requests.delete(key);
    if (request?.answer === undefined) request?.withdrawal.abort();
    this.#depart();
  }

  #closeAll(): void {
    this.#link = undefined;
    for (const key of this.#requests.keys()) this.#close(key);
  }

  async #callTool(call: api.ToolCall, signal: AbortSignal): Promise<Answer> {
    const { result, cause } = await attempt(this.definition.tools.get(call.tool), call, signal);
    if (result.outcome.case === "error") this.#thrown.push(cause);
    else this.#unsent ??= cause;
    return { kind: { case: "toolResult", value: result } };
  }

  async #callHook(request: api.HookRequest, signal: AbortSignal): Promise<Answer> {
    const hook = this.definition.hooks.get(request.hook);
    const decision = await callHook(hook, request, signal).catch((error: unknown) => {
      this.#thrown.push(error);
      return { id: request.id, action: api.HookDecision_Action.FAIL, reason: prose(messageOf(error)) };
    });
    return { kind: { case: "hookDecision", value: decision } };
  }

  #consider(link: Link, request: api.ApprovalRequest): void {
    if (this.#leaving) return;
    const key = keyOf(request);
    const known = this.#requests.get(key);
    // An edit that comes back on its own stream was refused. On a later one it may have been lost.
    if (request.editError && known?.link === link && known.answer) this.#close(key);
    this.#serve(link, key, (signal) => this.#approve(request, signal), true);
  }

  async #approve(request: api.ApprovalRequest, signal: AbortSignal): Promise<Answer | undefined> {
    const { approver } = this.options;
    const edits = (request.editError ? this.#edits.get(request.id) : undefined) ?? [];
    const refusals = edits.map((edit, i) => (i === edits.length - 1 ? { ...edit, reason: request.editError } : edit));
    try {
      const verdict = approver && (await ask(approver, request, refusals, signal));
      if (!verdict && approver && request.name) return undefined; // A reviewer may decide.
      if (verdict?.arguments) this.#edits.set(request.id, [...refusals, { edit: verdict.arguments, reason: "" }]);
      return { kind: { case: "approvalDecision", value: { id: request.id, ...(verdict ?? verdictOf(deny(nobody))) } } };
    } catch (error) {
      if (!signal.aborted) this.#cancel.abort(error);
      return undefined;
    }
  }

  /** Whether the caller wants to go, and to let the run go on. */
  get #leaving(): boolean {
    return this.options.detach === true && this.options.signal?.aborted === true && !this.#cancel.signal.aborted;
  }

  /** Whether no callback is at work, and no answer is unsent. */
  get #settled(): boolean {
    return ![...this.#requests.values()].some((request) => request.owed);
  }

  /** A caller that detaches does not wait for a person. */
  #leave(): void {
    for (const [key, request] of this.#requests) {
      if (request.isApproval && !request.answer) this.#close(key);
    }
    this.#depart();
  }

  #depart(): void {
    const link = this.#link;
    if (!link || !this.name || !this.#leaving || !this.#settled) return;
    // After a half-close the daemon gives this process no more calls. One may be on its way.
    this.#link = undefined;
    link.end();
    setTimeout(() => link.hangUp(), graceMs).unref();
  }

  /** Adds to a failure what only this side knows of its cause. */
  #explain(failure: api.Failure): KediError {
    if (this.#cancel.signal.aborted && failure.reason === "CANCELLED") {
      const error = cancelled(this.#cancel.signal.reason, "the run was cancelled");
      error.failure.usage = failure.usage;
      return error;
    }
    if (this.#unsent && failure.reason === "INVALID_TOOL_RESULT") {
      return new KediError({ ...failure, message: messageOf(this.#unsent) }, { cause: this.#unsent });
    }
    const cause = this.#thrown.findLast((e) => messageOf(e) !== "" && failure.message.endsWith(prose(messageOf(e))));
    return new KediError(failure, cause === undefined ? undefined : { cause });
  }
}

/** Names an attempt at a tool call, or with no attempt a hook's or an approval's request. */
export function keyOf({ id, attempt = 0 }: { id: string; attempt?: number }): string {
  return `${attempt}:${id}`;
}
