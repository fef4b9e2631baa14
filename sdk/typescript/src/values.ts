// Values on their way between JSON text and Zod.

import * as z from "zod/v4/core";

import { decode, encode } from "./json.js";

export function defOf(schema: z.$ZodType): z.$ZodTypes["_zod"]["def"] {
  return (schema as z.$ZodTypes)._zod.def;
}

/** Returns JSON text as the input of a schema: with bigints, Dates, Sets and missing fields where it has those. */
export function read<Schema extends z.$ZodType>(schema: Schema, text: string): z.input<Schema> {
  const value = decode(text);
  const revived = revive(schema, value);
  return (revived === misfit ? value : revived) as z.input<Schema>;
}

/** Parses a value of this process with a schema, and returns the JSON text to send. A refusal is a $ZodError. */
export async function write(schema: z.$ZodType, value: unknown, name: string): Promise<string> {
  const parsed = await z.parseAsync(schema, value);
  // The daemon knows the schema's input, to which there is no way back from a transform.
  return encode(await z.encodeAsync(schema, parsed).catch(() => value), name);
}

/** Stands for a value of another shape than its schema's, which tells the members of a union apart. */
const misfit = Symbol("misfit");

function revive(schema: z.$ZodType, value: unknown): unknown {
  const def = defOf(schema);
  switch (def.type) {
    case "string":
    case "number":
    case "boolean":
      return typeof value === def.type ? value : misfit;
    case "template_literal":
      return typeof value === "string" ? value : misfit;
    case "bigint":
      return typeof value === "bigint" || Number.isSafeInteger(value) ? BigInt(value as number) : misfit;
    case "date":
      return typeof value === "string" ? date(value) : misfit;
    case "null":
      return value === null ? null : misfit;
    case "undefined":
    case "void":
      return value === null || value === undefined ? undefined : misfit;
    case "enum":
    case "literal": {
      const forms = [value, Number.isSafeInteger(value) ? BigInt(value as number) : value, value ?? undefined];
      const found = forms.findIndex((form) => schema._zod.values?.has(form as z.util.Primitive));
      return found < 0 ? misfit : forms[found];
    }
    case "array":
      return items(def.element, value);
    case "set": {
      const members = items(def.valueType, value);
      return members === misfit ? misfit : new Set(members);
    }
    case "object":
      return isObject(value)
        ? object(Object.entries(def.shape).map(([key, field]) => member(field, value, key)))
        : misfit;
    case "record":
      return isObject(value) ? object(Object.keys(value).map((key) => member(def.valueType, value, key))) : misfit;
    case "union":
      return union(def.options, value);
    case "nullable":
      return value === null ? null : revive(def.innerType, value);
    case "optional":
    case "default":
    case "prefault": {
      const revived = value === undefined ? value : revive(def.innerType, value);
      return revived === misfit && value === null ? undefined : revived;
    }
    case "catch":
    case "nonoptional":
    case "readonly":
      return revive(def.innerType, value);
    case "pipe":
      return revive(defOf(def.in).type === "transform" ? def.out : def.in, value);
    case "lazy":
      return revive((schema as z.$ZodLazy)._zod.innerType, value);
    default:
      return value;
  }
}

/** Of the members that fit, takes the first that loses no key. */
function union(options: readonly z.$ZodType[], value: unknown): unknown {
  const fits = options.map((option) => revive(option, value)).filter((revived) => revived !== misfit);
  const size = (revived: unknown): number => (isObject(revived) ? Object.keys(revived).length : 0);
  return fits.length === 0 ? misfit : fits.reduce((best, next) => (size(next) > size(best) ? next : best));
}

function items(schema: z.$ZodType, value: unknown): unknown[] | typeof misfit {
  const revived = Array.isArray(value) ? value.map((item) => revive(schema, item)) : [misfit];
  return revived.includes(misfit) ? misfit : revived;
}

function member(schema: z.$ZodType, parent: Record<string, unknown>, key: string): [string, unknown] {
  return [key, revive(schema, Object.hasOwn(parent, key) ? parent[key] : undefined)];
}

function object(members: [string, unknown][]): unknown {
  if (members.some(([, value]) => value === misfit)) return misfit;
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A time with no zone is in UTC, so that every process reads it alike. */
function date(text: string): Date | typeof misfit {
  const match = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)?$/.exec(text);
  return match ? new Date(match[1] ? text : `${text}Z`) : misfit;
}
