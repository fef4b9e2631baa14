import { create } from "@bufbuild/protobuf";

import * as api from "./api.js";
import { type CallOptions, type Connection, qualify } from "./connection.js";
import { type Approver, ask, type Refusal, type Verdict } from "./decision.js";
import { DecidedError, isTransient, KediError, unavailable } from "./errors.js";
import { Outage } from "./outage.js";
import { Recent } from "./recent.js";
import { onAbort } from "./signals.js";

/** Selects the approvals whose run meets every condition that is given. */
export interface ApprovalFilter {
  run?: string;
  subject?: string;
  labels?: Record<string, string>;
}

/** Decides the approval requests of other callers' runs. */
export interface Reviewer extends ApprovalFilter {
  /** Is called for all pending requests at once. An error ends the review, and leaves the request pending. */
  approver: Approver;
  /** Is told what became of each request, whoever decided it. */
  onClosed?: (approval: api.Approval) => void;
  /** Is told of a decision that the operator's rules do not let this reviewer make. The request stays pending. */
  onRefused?: (approval: api.Approval, error: KediError) => void;
  /** Ends the review. */
  signal?: AbortSignal;
}

/** An approval that has been put to the approver. */
interface Question {
  withdrawal: AbortController;
  /**
   * Is set once the approver has made an edit. An approval reads as edited until its run has judged
   * that, so from then on only the answer to a decision says whether it stands.
   */
  editing: boolean;
}

/** One reviewer, over all its streams. */
export class Review {
  readonly #open = new Map<string, Question>();
  readonly #decided = new Recent();
  readonly #end = new AbortController();

  constructor(
    private readonly connection: Connection,
    private readonly reviewer: Reviewer,
  ) {}

  async serve(): Promise<void> {
    const { signal } = this.#end;
    const forget = onAbort(this.reviewer.signal, () => this.#end.abort());
    try {
      for (const outage = this.connection.outage(); !signal.aborted;) {
        await this.#stream(outage).catch((error: unknown) =>
          isTransient(error) ? outage.pause(error, signal) : this.#end.abort(error),
        );
      }
    } finally {
      forget();
      for (const question of this.#open.values()) question.withdrawal.abort();
    }
    if (!this.reviewer.signal?.aborted) signal.throwIfAborted();
  }

  /** Follows one stream, and throws what ended it. */
  async #stream(outage: Outage): Promise<never> {
    const { run, subject, labels } = this.reviewer;
    const link = await this.connection.open(
      api.ApprovalService.method.review,
      { kind: { case: "start", value: { run: qualify("runs/", run), subject, labels } } },
      { signal: this.#end.signal },
    );
    const missing = new Set(this.#open.keys());
    for await (const { kind } of link) {
      outage.end();
      switch (kind.case) {
        case "pending":
          missing.delete(kind.value.name);
          this.#serve(kind.value);
          break;
        case "closed":
          this.#close(kind.value, false);
          break;
        case "caughtUp":
          // These were closed between streams.
          for (const name of missing) {
            const found = this.connection.call(
              api.ApprovalService.method.getApproval,
              { name },
              { signal: this.#end.signal },
            );
            this.#close(await found.catch((error: unknown) => gone(name, error)), false);
          }
          break;
      }
    }
    throw unavailable("the daemon ended the stream");
  }

  #serve(approval: api.Approval): void {
    if (this.#open.has(approval.name) || this.#decided.has(approval.name)) return;
    const question = { withdrawal: new AbortController(), editing: false };
    this.#open.set(approval.name, question);
    this.#settle(approval, question).catch((error: unknown) => {
      if (!question.withdrawal.signal.aborted) this.#end.abort(error);
    });
  }

  /** Ends the question about an approval. A record that answered a decision is final. */
  #close(approval: api.Approval, final: boolean): void {
    if (final) this.#decided.add(approval.name);
    const question = this.#open.get(approval.name);
    if (!question || approval.state === api.Approval_State.PENDING) return;
    if (approval.state === api.Approval_State.EDITED && question.editing && !final) return;
    this.#open.delete(approval.name);
    this.reviewer.onClosed?.(approval);
    question.withdrawal.abort();
  }

  /** Asks the approver until its decision counts, or no longer can. */
  async #settle(approval: api.Approval, question: Question): Promise<void> {
    const { signal } = question.withdrawal;
    for (let refusals: Refusal[] = []; approval.request;) {
      const verdict = await ask(this.reviewer.approver, approval.request, refusals, signal);
      question.editing = verdict?.action === api.ApprovalDecision_Action.EDIT;
      if (!verdict || signal.aborted) return;

      const outcome = await this.#deliver(approval.name, verdict, signal);
      if (!(outcome instanceof KediError)) {
        this.#close(outcome, true);
        return;
      }
      if (outcome.reason === "PERMISSION_DENIED") {
        question.editing = false;
        this.reviewer.onRefused?.(approval, outcome);
        return;
      }
      refusals = [...refusals, { edit: verdict.arguments, reason: outcome.message }];
    }
  }

  /** Returns the record of the decision that won, or why this one did not count. To repeat it does no harm. */
  async #deliver(name: string, verdict: Verdict, signal: AbortSignal): Promise<api.Approval | KediError> {
    for (const outage = new Outage(); ;) {
      try {
        return await decide(this.connection, name, verdict, { signal });
      } catch (error) {
        if (error instanceof DecidedError) return error.approval;
        if (error instanceof KediError && ["INVALID_EDIT", "PERMISSION_DENIED"].includes(error.reason)) return error;
        if (!isTransient(error)) return gone(name, error);
        await outage.pause(error, signal);
      }
    }
  }
}

/** Decides an approval, and returns its record. */
export async function decide(
  connection: Connection,
  name: string,
  verdict: Verdict,
  options?: CallOptions,
): Promise<api.Approval> {
  const { decideApproval, getApproval } = api.ApprovalService.method;
  try {
    return await connection.call(decideApproval, { name, ...verdict }, options);
  } catch (error) {
    if (!(error instanceof DecidedError)) throw error;
    // The status has no room for the arguments, so the whole record is better if it can be had.
    throw new DecidedError(
      error.failure,
      await connection.call(getApproval, { name }, options).catch(() => error.approval),
    );
  }
}

/** Stands for an approval whose run has been deleted, or throws if the error says something else. */
function gone(name: string, error: unknown): api.Approval {
  if (!(error instanceof KediError) || error.reason !== "NOT_FOUND") throw error;
  return create(api.ApprovalSchema, { name, state: api.Approval_State.WITHDRAWN });
}
