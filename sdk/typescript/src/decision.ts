import { timestampDate } from "@bufbuild/protobuf/wkt";
import type * as z from "zod/v4/core";

import * as api from "./gen/kedi/v1/approval_pb.js";
import { decode, encode, prose } from "./json.js";
import type { Risk, Tool } from "./tool.js";
import { read } from "./values.js";

/** The answer of an approver or a hook. Anything else denies. */
export interface Decision {
  readonly action: "allow" | "deny" | "edit" | "abstain";
  /** For an edit, all the arguments, or the text of a prompt. */
  readonly value?: unknown;
  /** Is told to the model, and kept in the approval's record. */
  readonly reason?: string;
  /** Who decides, for the record. A daemon that checks credentials records the name that they give instead. */
  readonly decider?: string;
}

/** Lets a call go on as it is. */
export function allow(reason?: string): Decision {
  return { action: "allow", reason };
}

/** Stops a call, and tells the model why. */
export function deny(reason?: string): Decision {
  return { action: "deny", reason };
}

/** Lets a call go on with `value` in place of all its arguments. For a prompt, `value` is a string. */
export function edit(value: object | string, reason?: string): Decision {
  return { action: "edit", value, reason };
}

/**
 * Leaves an approval request open for someone else, and so is also the approver that leaves them all
 * to a reviewer. Where nobody else can answer, as in a hook or an ephemeral run, it denies.
 */
export function abstain(): Decision {
  return { action: "abstain", reason: nobody };
}

export const nobody = "there is nobody to ask";

/** Decides a risky call. Calls may overlap. */
export type Approver = (request: ApprovalRequest) => Decision | Promise<Decision>;

/** A call that waits for a decision. */
export interface ApprovalRequest extends Readonly<
  Omit<api.ApprovalRequest, "$typeName" | "arguments" | "risk" | "editError" | "expireTime">
> {
  /** Exactly what the tool gets if the call is allowed. */
  readonly arguments: Record<string, unknown>;
  readonly risk: Risk;
  /** When the request becomes a denial. */
  readonly expireTime?: Date;
  /** The approver's earlier edits of this call. To repeat one is an error. */
  readonly refusals: readonly Refusal[];
  /** Aborts when the request is withdrawn, or someone else decides it. */
  readonly signal: AbortSignal;
  /** Returns the arguments with their types, if the call is of this tool. */
  argumentsOf<Parameters extends z.$ZodObject>(
    tool: Pick<Tool<Parameters>, "name" | "parameters">,
  ): z.input<Parameters> | undefined;
}

/** An edit, in JSON text, that the daemon did not accept. */
export interface Refusal {
  readonly edit: string;
  readonly reason: string;
}

/** A decision as the API takes it. */
export type Verdict = Pick<api.ApprovalDecision, "action" | "arguments" | "reason" | "decider">;

export function verdictOf(decision: Decision | undefined): Verdict {
  const { ALLOW, DENY, EDIT } = api.ApprovalDecision_Action;
  const record = { reason: prose(decision?.reason), decider: prose(decision?.decider?.slice(0, 256)) };
  if (decision?.action === "edit") return { ...record, action: EDIT, arguments: encode(decision.value, "the edit") };
  return { ...record, action: decision?.action === "allow" ? ALLOW : DENY, arguments: "" };
}

const risks: Partial<Record<api.Risk, Risk>> = { [api.Risk.READ_ONLY]: "read_only", [api.Risk.SENSITIVE]: "sensitive" };

/** Returns an approver's decision, or nothing if it abstains. */
export async function ask(
  approver: (request: ApprovalRequest) => Decision | undefined | Promise<Decision | undefined>,
  request: api.ApprovalRequest,
  refusals: readonly Refusal[],
  signal: AbortSignal,
): Promise<Verdict | undefined> {
  const decision = await approver({
    ...request,
    arguments: decode(request.arguments) as Record<string, unknown>,
    risk: risks[request.risk] ?? "mutating",
    expireTime: request.expireTime && timestampDate(request.expireTime),
    refusals,
    signal,
    argumentsOf: ({ name, parameters }) =>
      name === request.tool && parameters ? read(parameters, request.arguments) : undefined,
  });
  if (decision?.action === "abstain") return undefined;
  const verdict = verdictOf(decision);
  const repeated = refusals.find((refusal) => refusal.edit === verdict.arguments);
  if (repeated) throw new Error(`the approver repeated an edit that was refused: ${repeated.reason}`);
  return verdict;
}
