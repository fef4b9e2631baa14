import { PassThrough } from "node:stream";

import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import { status } from "@grpc/grpc-js";
import type * as z from "zod/v4/core";

import * as api from "./api.js";
import { type AttachOptions, Caller } from "./caller.js";
import { type CallOptions, type ClientOptions, Connection, only, qualify } from "./connection.js";
import { abstain, type Decision, verdictOf } from "./decision.js";
import { Definition } from "./definition.js";
import { isTransient, KediError, unavailable } from "./errors.js";
import { Host, type Toolset } from "./host.js";
import type { Query } from "./program.js";
import { type ApprovalFilter, decide, Review, type Reviewer } from "./review.js";
import { resultOf, type RunOptions, startOf } from "./start.js";

/**
 * The promise of a run's result, and an iterator of its events, which wait until they are read.
 * The iterator throws if the run fails. To stop iterating does not end the run.
 */
export type Run<Result> = Promise<Result> & AsyncIterable<api.Event>;

/** Selects the runs that meet every condition that is given. */
export interface RunFilter {
  states?: api.Run_State[];
  subject?: string;
  labels?: Record<string, string>;
}

const runs = api.RunService.method;
const programs = api.ProgramService.method;
const approvals = api.ApprovalService.method;

/**
 * A connection to a daemon, which is made when it is first used. Failures are KediErrors.
 * A name may be given without its collection: "triage" is "programs/triage".
 */
export class Client {
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    this.#connection = new Connection(options);
  }

  /** Ends every call. Durable runs go on. */
  close(): void {
    this.#connection.close();
  }

  /**
   * Runs a query to its end. Once it has reached the daemon it reconnects for as long as it takes.
   * Callbacks run on meanwhile, and no attempt at a tool call runs twice.
   */
  run<Parameters extends z.$ZodObject, Returns extends z.$ZodType>(
    query: Query<Parameters, Returns>,
    args: NoInfer<z.input<Parameters>>,
    options: RunOptions = {},
  ): Run<z.output<Returns>> {
    return this.#play(query, options, (definition) => startOf(query, definition, args, options));
  }

  /**
   * Becomes the caller of a run that has begun, and goes on as `run` does. With no approver, requests
   * are left to a reviewer. A call that was given to an earlier caller is not run again.
   */
  attach<Returns extends z.$ZodType>(
    run: string,
    query: Query<z.$ZodObject, Returns>,
    options: AttachOptions = {},
  ): Run<z.output<Returns>> {
    return this.#play(query, { ...options, approver: options.approver ?? abstain }, () => qualify("runs/", run));
  }

  #play<Returns extends z.$ZodType>(
    query: Query<z.$ZodObject, Returns>,
    options: AttachOptions,
    target: (definition: Definition) => Promise<api.Start> | string,
  ): Run<z.output<Returns>> {
    const events = new PassThrough({ objectMode: true });
    let caller: Caller | undefined;
    const result = (async () => {
      try {
        const definition = new Definition([query]);
        caller = new Caller(this.#connection, definition, await target(definition), options, (e) => events.write(e));
        return await resultOf(query, await caller.play());
      } catch (error) {
        if (error instanceof KediError) error.run = caller?.name;
        throw error;
      } finally {
        events.end();
      }
    })();
    return Object.assign(result, {
      async *[Symbol.asyncIterator]() {
        result.catch(() => undefined); // It is thrown below, after the events that led to it.
        yield* events as AsyncIterable<api.Event>;
        await result;
      },
    });
  }

  /**
   * Starts a durable run, and returns its name once it is stored. The query's own tools and hooks
   * wait for `attach`; its approval requests, for that or a reviewer.
   */
  async start<Parameters extends z.$ZodObject>(
    query: Query<Parameters>,
    args: NoInfer<z.input<Parameters>>,
    options: Omit<RunOptions, "approver" | "detach" | "ephemeral"> = {},
  ): Promise<string> {
    const start = await startOf(query, new Definition([query]), args, options);
    for (let outage = this.#connection.outage(), reached = false; ;) {
      try {
        const call = await this.#connection.open(runs.startRun, { start }, options);
        reached ||= call.reached;
        return (await only(call)).name;
      } catch (error) {
        if (!reached || !isTransient(error) || outage.isLong(error)) throw error;
        await outage.pause(error, options.signal);
      }
    }
  }

  /** Waits for a run of a query to end. It answers no request, and if the signal aborts the run goes on. */
  async wait<Returns extends z.$ZodType>(
    run: string,
    query: Query<z.$ZodObject, Returns>,
    options?: CallOptions,
  ): Promise<z.output<Returns>> {
    const { name, lastSequence } = await this.getRun(run, options);
    try {
      // If the run has ended, its latest event says how.
      for await (const { kind } of this.watch(name, {
        ...options,
        after: lastSequence > 0n ? lastSequence - 1n : 0n,
      })) {
        if (kind.case === "result") return await resultOf(query, kind.value.value);
        if (kind.case === "failure") throw new KediError(kind.value);
      }
      throw unavailable("the daemon ended the stream too soon");
    } catch (error) {
      if (error instanceof KediError) error.run = name;
      throw error;
    }
  }

  /** Yields a run's events `after` a sequence, up to its result or failure. It resumes with no gap or repeat. */
  async *watch(run: string, options: CallOptions & { after?: bigint } = {}): AsyncGenerator<api.Event, void> {
    const request = { name: qualify("runs/", run), afterSequence: options.after ?? 0n, textDeltas: true };
    for (let outage = this.#connection.outage(), reached = false; ;) {
      try {
        const stream = await this.#connection.open(runs.watchRun, request, options);
        reached ||= stream.reached;
        for await (const event of stream) {
          outage.end();
          if (event.sequence > request.afterSequence) request.afterSequence = event.sequence;
          yield event;
          if (event.kind.case === "result" || event.kind.case === "failure") return;
        }
        return;
      } catch (error) {
        if (!reached || !isTransient(error)) throw error;
        await outage.pause(error, options.signal);
      }
    }
  }

  /** Returns a run, with what it waits for. */
  getRun(run: string, options?: CallOptions): Promise<api.Run> {
    return this.#connection.call(runs.getRun, { name: qualify("runs/", run) }, options);
  }

  /** Yields runs, newest first and without their values. */
  listRuns({ states, subject, labels }: RunFilter = {}, options?: CallOptions): AsyncIterable<api.Run> {
    return pages(
      (pageToken) => this.#connection.call(runs.listRuns, { pageToken, states, subject, labels }, options),
      (page) => page.runs,
    );
  }

  /** Ends a run, and returns it. One that has ended stays as it is. */
  cancelRun(run: string, reason?: string, options?: CallOptions): Promise<api.Run> {
    return this.#connection.call(runs.cancelRun, { name: qualify("runs/", run), reason }, options);
  }

  /** Resumes a run that has stalled, repeating nothing. */
  retryRun(run: string, options?: CallOptions): Promise<api.Run> {
    return this.#connection.call(runs.retryRun, { name: qualify("runs/", run) }, options);
  }

  /** Deletes a run that has ended, with its events and approvals. */
  async deleteRun(run: string, options?: CallOptions): Promise<void> {
    await this.#connection.call(runs.deleteRun, { name: qualify("runs/", run) }, options);
  }

  /** Returns a conversation with its turns. */
  getConversation(name: string, options?: CallOptions): Promise<api.Conversation> {
    return this.#connection.call(runs.getConversation, { name: qualify("conversations/", name) }, options);
  }

  /** Deletes a conversation that has no open turn. */
  async deleteConversation(name: string, options?: CallOptions): Promise<void> {
    await this.#connection.call(runs.deleteConversation, { name: qualify("conversations/", name) }, options);
  }

  /** Checks a query, and runs nothing in it. Mistakes come as an error with `diagnostics`. */
  async compile(query: Query, options?: CallOptions & { explain?: boolean }): Promise<api.CompileResponse> {
    const { program } = new Definition([query]);
    const explain = options?.explain ? query.name : undefined;
    const response = await this.#connection.call(programs.compile, { program, explain }, options);
    if (response.ok) return response;
    const { diagnostics } = response;
    const { message, position, sourceLine } =
      diagnostics.find((d) => d.severity === api.Diagnostic_Severity.ERROR) ?? {};
    throw new KediError({
      code: status.INVALID_ARGUMENT,
      reason: "INVALID_PROGRAM",
      message,
      position,
      sourceLine,
      diagnostics,
    });
  }

  /** Stores queries as the next revision of a program, unless they are the same as the latest. */
  async createProgram(name: string, queries: readonly Query[], options?: CallOptions): Promise<api.StoredProgram> {
    const request = { programId: name.replace(/^programs\//, ""), program: new Definition(queries).program };
    return this.#connection.call(programs.createProgram, request, options);
  }

  /** Returns the latest revision of a stored program, or the one that "name@3" names. */
  getProgram(name: string, options?: CallOptions): Promise<api.StoredProgram> {
    return this.#connection.call(programs.getProgram, { name: qualify("programs/", name) }, options);
  }

  /** Yields the latest revision of each stored program, without its content. */
  listPrograms(options?: CallOptions): AsyncIterable<api.StoredProgram> {
    return pages(
      (pageToken) => this.#connection.call(programs.listPrograms, { pageToken }, options),
      (page) => page.programs,
    );
  }

  /** Deletes a stored program with all its revisions. Runs that have begun go on. */
  async deleteProgram(name: string, options?: CallOptions): Promise<void> {
    await this.#connection.call(programs.deleteProgram, { name: qualify("programs/", name) }, options);
  }

  /** Serves a toolset until its signal aborts. It waits for a daemon that is away, and its calls run on meanwhile. */
  async host(toolset: Toolset): Promise<void> {
    await new Host(this.#connection, toolset).serve();
  }

  /** Yields the toolsets that have been registered, with their hosts. */
  listToolsets(options?: CallOptions): AsyncIterable<api.Toolset> {
    const { listToolsets } = api.ToolService.method;
    return pages(
      (pageToken) => this.#connection.call(listToolsets, { pageToken }, options),
      (page) => page.toolsets,
    );
  }

  /** Puts each pending request to a reviewer, and each new one, until its signal aborts. It waits for a daemon that is away. */
  review(reviewer: Reviewer): Promise<void> {
    return new Review(this.#connection, reviewer).serve();
  }

  /**
   * Decides an approval, and returns its record. If it is no longer pending the error is a DecidedError.
   * An edit that is refused fails with "INVALID_EDIT", and leaves it pending.
   */
  async decide(name: string, decision: Decision, options?: CallOptions): Promise<api.Approval> {
    if (decision.action === "abstain") return this.getApproval(name, options);
    return decide(this.#connection, qualify("runs/", name), verdictOf(decision), options);
  }

  /** Returns the record of an approval request. */
  getApproval(name: string, options?: CallOptions): Promise<api.Approval> {
    return this.#connection.call(approvals.getApproval, { name: qualify("runs/", name) }, options);
  }

  /**
   * Yields pending approvals, oldest first, and with `closed` the others too. With that, `since` and
   * `before` keep to those that were closed in that time.
   */
  listApprovals(
    {
      run,
      subject,
      labels,
      closed,
      since,
      before,
    }: ApprovalFilter & { closed?: boolean; since?: Date; before?: Date } = {},
    options?: CallOptions,
  ): AsyncIterable<api.Approval> {
    const request = {
      run: qualify("runs/", run),
      subject,
      labels,
      showClosed: closed,
      closedSince: since && timestampFromDate(since),
      closedBefore: before && timestampFromDate(before),
    };
    return pages(
      (pageToken) => this.#connection.call(approvals.listApprovals, { ...request, pageToken }, options),
      (page) => page.approvals,
    );
  }
}

/** Yields the items of a list, and fetches each page when it is needed. */
async function* pages<Page extends { nextPageToken: string }, Item>(
  fetch: (token: string) => Promise<Page>,
  items: (page: Page) => Item[],
): AsyncIterable<Item> {
  let token = "";
  do {
    const page = await fetch(token);
    yield* items(page);
    token = page.nextPageToken;
  } while (token !== "");
}
