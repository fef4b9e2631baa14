// A run's two ends: the Start that a query and its arguments make, and the result as the query's type.

import { randomUUID } from "node:crypto";

import { create } from "@bufbuild/protobuf";
import { status } from "@grpc/grpc-js";
import * as z from "zod/v4/core";

import * as api from "./api.js";
import type { AttachOptions } from "./caller.js";
import { qualify } from "./connection.js";
import { type Definition, duration, policy } from "./definition.js";
import { KediError, messageOf, ValidationError } from "./errors.js";
import { decode, encode } from "./json.js";
import type { Policy, Query } from "./program.js";
import { read, write } from "./values.js";

export interface RunOptions extends AttachOptions {
  /** "provider:name". The query's options and the source override it. */
  model?: string;
  /** The policy where the program sets none. Default: "ask" if there is an approver, and otherwise "deny". */
  approval?: Policy;
  /** The most that the run may do, whatever the program says. A risk that it leaves out is denied. */
  ceiling?: { mutating?: Policy; sensitive?: Policy; tools?: Record<string, Policy> };
  /** Bounds the run, waiting included. */
  timeoutMs?: number;
  /** Bounds each wait for an approval, which ends in a denial. Default: seven days. */
  approvalTimeoutMs?: number;
  /** Whom the run is for. It reaches every tool, hook and approval, as the labels do. */
  subject?: string;
  labels?: Record<string, string>;
  /** Makes the run the next turn of a stored chat, which is created if need be. */
  conversation?: string;
  /** The same ID gives the same run, from any process. Default: a random one, which covers the client's own retries. */
  requestId?: string;
  /** Stores nothing. The run is cheaper, but ends if its stream breaks. */
  ephemeral?: boolean;
}

export async function startOf(
  query: Query,
  definition: Definition,
  args: unknown,
  options: RunOptions,
): Promise<api.Start> {
  const { model, ceiling, subject, labels, textDeltas, ephemeral } = options;
  if (ephemeral && options.detach) throw new TypeError("an ephemeral run cannot be detached from");
  return create(api.StartSchema, {
    ...{ model, subject, labels, textDeltas, ephemeral },
    source: query.stored
      ? { case: "storedProgram", value: qualify("programs/", query.stored) }
      : { case: "program", value: definition.program },
    query: query.name,
    arguments: await argumentsOf(query, args),
    approval: policy(options.approval ?? (options.approver && "ask")),
    ceiling: ceiling && {
      mutating: policy(ceiling.mutating),
      sensitive: policy(ceiling.sensitive),
      tools: Object.fromEntries(
        Object.entries(ceiling.tools ?? {}).map(([tool, p]) => [tool, policy(p) ?? api.Policy.DENY]),
      ),
    },
    timeout: duration(options.timeoutMs),
    approvalTimeout: duration(options.approvalTimeoutMs),
    conversation: qualify("conversations/", options.conversation),
    requestId:
      options.requestId === undefined || options.requestId === "" ? (ephemeral ? "" : requestId()) : options.requestId,
  });
}

/** The daemon keeps these in an index, to whose end it is cheapest to add. */
function requestId(): string {
  return `${Date.now().toString(36)}-${randomUUID()}`;
}

async function argumentsOf({ name, parameters }: Query, args: unknown = {}): Promise<string> {
  try {
    return parameters ? await write(parameters, args, "arguments") : encode(args, "arguments");
  } catch (cause) {
    if (cause instanceof z.$ZodError)
      throw new ValidationError("INVALID_ARGUMENTS", `invalid arguments for ${name}`, cause);
    throw new KediError(
      { code: status.INVALID_ARGUMENT, reason: "INVALID_ARGUMENTS", message: messageOf(cause) },
      { cause },
    );
  }
}

export async function resultOf<Returns extends z.$ZodType>(
  { name, returns }: Query<z.$ZodObject, Returns>,
  text: string,
): Promise<z.output<Returns>> {
  if (!returns) return decode(text) as z.output<Returns>;
  const parsed = await z.safeParseAsync(returns, read(returns, text));
  if (!parsed.success) throw new ValidationError("INVALID_VALUE", `invalid result of ${name}`, parsed.error);
  return parsed.data;
}
