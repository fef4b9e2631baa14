import { create, fromBinary, type MessageInitShape } from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { AnySchema, anyUnpack, durationMs } from "@bufbuild/protobuf/wkt";
import { type ServiceError, status } from "@grpc/grpc-js";
import * as z from "zod/v4/core";

import { type Approval, ApprovalSchema } from "./gen/kedi/v1/approval_pb.js";
import { type Diagnostic, Diagnostic_Severity, type Failure, FailureSchema } from "./gen/kedi/v1/failure_pb.js";

/** A program that was refused, a run that failed, or a daemon that was out of reach. */
export class KediError extends Error {
  override name = "KediError";
  /** The kind of failure, such as "INVALID_PROGRAM" or "UNAVAILABLE". */
  readonly reason: string;
  /** The gRPC status code. */
  readonly code: status;
  /** The mistakes of an invalid program. */
  readonly diagnostics: Diagnostic[];
  /** How long to wait, if the call was refused for now and did nothing. */
  readonly retryDelayMs?: number;
  /** All that the daemon said: the position, the Kedi stack, the limit and the usage. */
  readonly failure: Failure;
  /** The name of the run, if one had begun. */
  run?: string;

  constructor(init: MessageInitShape<typeof FailureSchema>, options?: ErrorOptions) {
    const failure = create(FailureSchema, init);
    super(describe(failure), options);
    this.reason = failure.reason;
    // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- The API has it as a number.
    this.code = failure.code;
    this.diagnostics = failure.diagnostics;
    this.retryDelayMs = failure.retryDelay && durationMs(failure.retryDelay);
    this.failure = failure;
  }
}

/** A query's arguments, or its result, that Zod refused in this process. */
export class ValidationError extends KediError {
  override name = "ValidationError";
  readonly issues: z.$ZodIssue[];

  constructor(reason: "INVALID_ARGUMENTS" | "INVALID_VALUE", what: string, error: z.$ZodError) {
    const code = reason === "INVALID_VALUE" ? status.ABORTED : status.INVALID_ARGUMENT;
    super({ code, reason, message: `${what}:\n${z.prettifyError(error)}` }, { cause: error });
    this.issues = error.issues;
  }
}

/** A decision that came too late. */
export class DecidedError extends KediError {
  override name = "DecidedError";

  /** @param approval What was decided, by whom, when and why. */
  constructor(
    failure: Failure,
    readonly approval: Approval,
  ) {
    super(failure);
  }
}

/** The base of a tool's own error classes, if the model is to hear of them and go on. */
export class ToolError extends Error {
  override name = "ToolError";
}

function describe({ diagnostics, position, message }: Failure): string {
  const mistakes = diagnostics.filter((d) => d.severity === Diagnostic_Severity.ERROR).map((d) => d.rendered);
  if (mistakes.length > 0) return mistakes.join("\n");
  if (position?.line) return `${position.file}:${position.line}:${Math.max(position.column, 1)}: ${message}`;
  return position?.file ? `${position.file}: ${message}` : message;
}

/** Returns the message of whatever was thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The error for a definition that cannot be sent. */
export function invalidProgram(message: string): KediError {
  return new KediError({ code: status.INVALID_ARGUMENT, reason: "INVALID_PROGRAM", message });
}

/** The error for work that ended because a signal did, for the given cause. */
export function cancelled(cause: unknown, message = "the call was cancelled"): KediError {
  const code = cause instanceof Error && cause.name === "TimeoutError" ? status.DEADLINE_EXCEEDED : status.CANCELLED;
  return new KediError({ code, reason: status[code], message: `${message}: ${messageOf(cause)}` }, { cause });
}

/** The error for a daemon that has gone away. */
export function unavailable(message: string): KediError {
  return new KediError({ code: status.UNAVAILABLE, reason: "UNAVAILABLE", message });
}

/** Converts the error of a call that this side did not cancel. One that the daemon did not give has its code for a reason. */
export function statusError({ code, details: message, metadata }: ServiceError): KediError {
  const [encoded] = metadata.get("grpc-status-details-bin");
  const details = encoded instanceof Buffer ? field(encoded, 3).map((bytes) => fromBinary(AnySchema, bytes)) : [];
  const failure = details.map((detail) => anyUnpack(detail, FailureSchema)).find(Boolean);
  const approval = details.map((detail) => anyUnpack(detail, ApprovalSchema)).find(Boolean);
  if (failure) return approval ? new DecidedError(failure, approval) : new KediError(failure);

  // These are how grpc-js reports a connection that broke, or a stream that a proxy reset.
  if (code === status.CANCELLED || (code === status.INTERNAL && message.includes("RST_STREAM"))) {
    return unavailable(message);
  }
  return new KediError({ code, reason: status[code], message });
}

/** Returns the values of a message's field. It saves carrying google.rpc.Status for its `details`. */
function field(message: Uint8Array, number: number): Uint8Array[] {
  const values = [];
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const [found, wireType] = reader.tag();
    if (found === number) values.push(reader.bytes());
    else reader.skip(wireType, found);
  }
  return values;
}

/** Reports whether an error is about the way to the daemon or its store, and not about the request. */
export function isTransient(error: unknown): error is KediError {
  if (!(error instanceof KediError)) return false;
  if (error.retryDelayMs !== undefined || error.reason === "CREDENTIALS_EXPIRED") return true;
  return error.code === status.UNAVAILABLE && error.reason !== "MODEL_UNAVAILABLE";
}

/** Reports whether a call did nothing, and may be made again after its `retryDelayMs`. */
export function isPutOff(error: unknown): error is KediError & { retryDelayMs: number } {
  return error instanceof KediError && error.retryDelayMs !== undefined;
}
