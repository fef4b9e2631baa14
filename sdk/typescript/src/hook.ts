import { create } from "@bufbuild/protobuf";

import type { Decision } from "./decision.js";
import * as api from "./gen/kedi/v1/hook_pb.js";
import { decode, encode, prose, sendable } from "./json.js";

/** A prompt as `content`, or a `tool` with its `arguments` and perhaps its `result`. */
export interface HookRequest extends Readonly<Omit<api.HookRequest, "$typeName" | "arguments" | "result">> {
  readonly arguments: Record<string, unknown>;
  readonly result: unknown;
  /** Aborts when the hook times out or the run ends. */
  readonly signal: AbortSignal;
}

/** Functions that a model call waits for, and that source cannot switch off. An error fails the call. */
export interface Hooks {
  /** May edit or deny a prompt before it is sent. */
  userPromptSubmit?: (request: HookRequest) => Decision | Promise<Decision>;
  /** May edit or deny a tool call. To allow it is not to approve it: that comes next. */
  preToolUse?: (request: HookRequest) => Decision | Promise<Decision>;
  postToolUse?: (request: HookRequest) => unknown;
  postToolUseFailure?: (request: HookRequest) => unknown;
  postToolResultFailure?: (request: HookRequest) => unknown;
  /** Bounds each of them. Default: five minutes. */
  timeoutMs?: number;
}

export type Hook = (request: HookRequest) => unknown;

export const hookPoints = [
  ["userPromptSubmit", api.HookPoint.USER_PROMPT_SUBMIT],
  ["preToolUse", api.HookPoint.PRE_TOOL_USE],
  ["postToolUse", api.HookPoint.POST_TOOL_USE],
  ["postToolUseFailure", api.HookPoint.POST_TOOL_USE_FAILURE],
  ["postToolResultFailure", api.HookPoint.POST_TOOL_RESULT_FAILURE],
] as const;

/** Runs a hook, and throws if it does. */
export async function callHook(
  hook: Hook | undefined,
  request: api.HookRequest,
  signal: AbortSignal,
): Promise<api.HookDecision> {
  if (!hook) throw new Error(`the client has no hook ${request.hook}`);
  const decision = (await hook({
    ...request,
    arguments: decode(request.arguments || "{}") as Record<string, unknown>,
    result: request.result ? decode(request.result) : undefined,
    signal,
  })) as Decision | undefined;

  const { CONTINUE, DENY, EDIT } = api.HookDecision_Action;
  const answer = create(api.HookDecisionSchema, { id: request.id, action: CONTINUE });
  const isPrompt = request.point === api.HookPoint.USER_PROMPT_SUBMIT;
  if (decision?.action === "allow" || (!isPrompt && request.point !== api.HookPoint.PRE_TOOL_USE)) return answer;
  if (decision?.action !== "edit") return { ...answer, action: DENY, reason: prose(decision?.reason) };
  if (!isPrompt) return { ...answer, action: EDIT, arguments: encode(decision.value, "the edit") };
  if (typeof decision.value !== "string") throw new TypeError("the edit of a prompt must be a string");
  return { ...answer, action: EDIT, content: sendable(decision.value.toWellFormed(), "the edit") };
}
