// Values travel as JSON text. JSON.parse would round large integers, and JSON.stringify would
// quietly drop or change what has no JSON form.

import { isInteger, parse } from "lossless-json";

/** The daemon's limit too. */
export const maxMessageBytes = 16 << 20;

/** Parses JSON text. An integer that a number cannot hold becomes a bigint. */
export function decode(text: string): unknown {
  return parse(text, null, (digits) => {
    const number = Number(digits);
    return isInteger(digits) && !Number.isSafeInteger(number) ? BigInt(digits) : number;
  });
}

/** Returns a value's JSON text, or throws a TypeError that says which part of `name` has none. */
export function encode(value: unknown, name: string): string {
  return sendable(write(value, name, new Set()), name);
}

function write(value: unknown, path: string, parents: Set<object>): string {
  if (value === null || value === undefined) return "null";
  switch (typeof value) {
    case "string":
      return JSON.stringify(value.toWellFormed());
    case "boolean":
    case "bigint":
      return String(value);
    case "number":
      if (!Number.isFinite(value)) throw new TypeError(`${path} is ${value}, which has no JSON form`);
      // Such a number may have been rounded, so it must not pass for an exact integer.
      return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
    case "object": {
      if (parents.has(value)) throw new TypeError(`${path} contains itself`);
      parents.add(value);
      const text = writeObject(value, path, parents);
      parents.delete(value);
      return text;
    }
    default:
      throw new TypeError(`${path} is a ${typeof value}, which has no JSON form`);
  }
}

function writeObject(value: object, path: string, parents: Set<object>): string {
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new TypeError(`${path} is an invalid Date`);
    return `"${value.toISOString()}"`;
  }
  if ("toJSON" in value && typeof value.toJSON === "function") {
    return write((value as { toJSON(): unknown }).toJSON(), path, parents);
  }
  if (Array.isArray(value) || value instanceof Set) {
    return `[${Array.from(value, (item, i) => write(item, `${path}[${i}]`, parents)).join()}]`;
  }
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object") throw new TypeError(`${path} is a ${kind}, which has no JSON form`);
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .map(([key, member]) => `${JSON.stringify(key.toWellFormed())}:${write(member, `${path}.${key}`, parents)}`);
  return `{${members.join()}}`;
}

/** Keeps from a stream the text that would break it. */
export function sendable(text: string, name: string): string {
  const envelope = 1 << 10;
  const bytes = Buffer.byteLength(text);
  if (bytes > maxMessageBytes - envelope) {
    throw new TypeError(`${name} is ${bytes} bytes, which do not fit in a message of ${maxMessageBytes >> 20} MiB`);
  }
  return text;
}

/** Makes a reason or an error's message fit any field that takes one. */
export function prose(text = ""): string {
  return text.slice(0, 16 << 10).toWellFormed();
}
