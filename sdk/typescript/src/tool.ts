import { isDeepStrictEqual } from "node:util";

import { create } from "@bufbuild/protobuf";
import * as z from "zod/v4/core";

import { messageOf, ToolError } from "./errors.js";
import * as approval from "./gen/kedi/v1/approval_pb.js";
import * as api from "./gen/kedi/v1/tool_pb.js";
import { decode, encode, prose } from "./json.js";
import type { Policy } from "./program.js";
import { read, write } from "./values.js";

/** What a tool can do. A call that is not "read_only" runs only if a policy lets it. */
export type Risk = "read_only" | "mutating" | "sensitive";

/** What a program may say of any tool, its own or a toolset's. */
export interface ToolOptions {
  /** Tells the model what the tool is for. */
  description?: string;
  /** Default: "mutating". */
  risk?: Risk;
  /** The tool's own policy, which comes before any other. */
  approval?: Policy;
  /** Puts every call to a person, even one that a policy allows. */
  alwaysAsk?: boolean;
  /** How many more attempts the daemon makes after a failed one. */
  retries?: number;
  /** Limits retries to errors of these classes, or of classes with these names. Default: all errors. */
  retryOn?: readonly (string | (abstract new (...args: never[]) => Error))[];
  /** Bounds one attempt. Default: five minutes. */
  timeoutMs?: number;
  /** Keeps a call from overlapping the others that the model made with it. */
  sequential?: boolean;
}

export interface ToolDefinition<Parameters extends z.$ZodObject, Returns extends z.$ZodType> extends ToolOptions {
  name: string;
  parameters?: Parameters;
  /** What the result must meet. Default: any value that has a JSON form. */
  returns?: Returns;
  /** Lets a risky call that timed out be made again. */
  idempotent?: boolean;
  /** Is given arguments that have been validated and approved. Calls may overlap. */
  run(args: z.output<Parameters>, call: ToolCall): NoInfer<z.input<Returns> | Promise<z.input<Returns>>>;
}

/** A function of this process that a program, or its model, may call. */
export interface Tool<
  Parameters extends z.$ZodObject = z.$ZodObject,
  Returns extends z.$ZodType = z.$ZodType,
> extends Readonly<ToolDefinition<Parameters, Returns>> {
  readonly [Symbol.toStringTag]: "Tool";
}

/** A tool that the hosts of a toolset serve. */
export interface ToolsetTool extends Readonly<ToolOptions> {
  readonly [Symbol.toStringTag]: "Tool";
  readonly toolset: string;
  readonly name: string;
}

/** One attempt at a call of a tool. */
export interface ToolCall {
  /** The same for every attempt, and so an idempotency key. */
  readonly id: string;
  /** Counts from 1. */
  readonly attempt: number;
  readonly run: string;
  /** Names whoever started the run, as the daemon's credentials do. */
  readonly caller: string;
  /** Whom the run is for. Neither program nor model can alter this, or the labels. */
  readonly subject: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The W3C "traceparent" and "tracestate" under which to trace the tool's work. */
  readonly traceContext: Readonly<Record<string, string>>;
  /** Aborts when the call times out or the run ends. */
  readonly signal: AbortSignal;
}

/** Defines a tool. */
export function tool<Parameters extends z.$ZodObject, Returns extends z.$ZodType>(
  definition: ToolDefinition<Parameters, Returns>,
): Tool<Parameters, Returns> {
  return { ...definition, [Symbol.toStringTag]: "Tool" };
}

/** Refers to a tool of a toolset, whose parameters and result come from its host. */
export function fromToolset(toolset: string, name: string, options?: ToolOptions): ToolsetTool {
  return { ...options, toolset, name, [Symbol.toStringTag]: "Tool" };
}

/** The answer to an attempt, and the error behind it if it failed. */
export interface Attempted {
  result: api.ToolResult;
  cause?: unknown;
}

/** Makes one attempt at a call. It never throws. */
export async function attempt(tool: Tool | undefined, call: api.ToolCall, signal: AbortSignal): Promise<Attempted> {
  const { id, attempt, run, caller, subject, labels, traceContext } = call;
  const result = create(api.ToolResultSchema, { id, attempt });
  let value;
  try {
    if (!tool) throw new Error(`the client has no tool ${call.tool}`);
    const args = await argumentsOf(tool, call);
    signal.throwIfAborted();
    value = await tool.run(args, { id, attempt, run, caller, subject, labels, traceContext, signal });
  } catch (cause) {
    const [className, ...ancestors] = classesOf(cause);
    const error = create(api.ToolErrorSchema, { message: prose(messageOf(cause)), className, ancestors });
    error.argumentsRefused = cause instanceof RefusedError;
    result.outcome = { case: "error", value: error };
    return { result, cause };
  }
  try {
    const text = tool.returns ? await write(tool.returns, value, "it") : encode(value, "it");
    result.outcome = { case: "value", value: text };
    return { result };
  } catch (cause) {
    // The body ran, so this is no error to retry or to show the model. An answer with no outcome fails the call.
    const why = cause instanceof z.$ZodError ? `\n${z.prettifyError(cause)}` : ` ${messageOf(cause)}`;
    return { result, cause: new TypeError(`the result of ${tool.name} cannot be sent:${why}`, { cause }) };
  }
}

/** A call that did not reach its body. The model is told, and it is not retried. */
class RefusedError extends Error {}

/** Runs what the daemon could not: refinements and transforms. */
async function argumentsOf(tool: Tool, call: api.ToolCall): Promise<Record<string, unknown>> {
  if (!tool.parameters) return {};
  const parsed = await z.safeParseAsync(tool.parameters, read(tool.parameters, call.arguments));
  if (!parsed.success) throw new RefusedError(`invalid arguments:\n${z.prettifyError(parsed.error)}`);

  if (call.risk !== approval.Risk.READ_ONLY || tool.alwaysAsk) {
    const approved = read(tool.parameters, call.arguments); // A transform may have changed its input in place.
    const changed = Object.keys({ ...approved, ...parsed.data }).filter(
      (key) => !same(approved[key], parsed.data[key]),
    );
    if (changed.length > 0) {
      throw new RefusedError(
        `${tool.name} was not run, as parsing would change its approved arguments: ${changed.join(", ")}`,
      );
    }
  }
  return parsed.data;
}

/** Compares JSON forms, so that wrapping a value in a class does not count as changing it. */
function same(a: unknown, b: unknown): boolean {
  try {
    return isDeepStrictEqual(decode(encode(a, "a")), decode(encode(b, "b")));
  } catch {
    return false;
  }
}

/** Names an error's classes, nearest first. A plain Error has none, and so goes back to the model. */
function classesOf(thrown: unknown): string[] {
  const names = [];
  let prototype: unknown = thrown instanceof Error && Object.getPrototypeOf(thrown);
  for (; prototype instanceof Error; prototype = Object.getPrototypeOf(prototype)) {
    names.push(prototype.constructor.name || "Error");
  }
  // That is the class which the daemon lets a model recover from.
  return thrown instanceof ToolError ? [...names, "ValueError"] : names;
}
