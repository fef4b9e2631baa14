// Zod's checks as Constraints, so that the model is told of them and the daemon corrects it.
// Zod still runs them all here, so one that has no such form is simply left behind.

import type { MessageInitShape } from "@bufbuild/protobuf";
import type * as z from "zod/v4/core";

import type { ConstraintsSchema } from "./gen/kedi/v1/type_pb.js";
import { encode } from "./json.js";

export type Constraints = Exclude<MessageInitShape<typeof ConstraintsSchema>, { $typeName: string }>;

type Check = z.$ZodChecks["_zod"]["def"];
type Bound = number | bigint | Date;

const integerRanges: Partial<Record<string, [Bound, Bound]>> = {
  safeint: [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
  int64: [-(2n ** 63n), 2n ** 63n - 1n],
  uint64: [0n, 2n ** 64n - 1n],
};

/** Zod checks other formats, such as ipv6, in code, and accepts strings that their patterns do not. */
const checkedByPattern = new Set(
  "regex starts_with ends_with lowercase uppercase email guid uuid ulid e164 ipv4 datetime date time".split(" "),
);

/** Returns the checks that see a value as it travels: those ahead of any that rewrites it, as trim does. */
export function checksOf(schema: z.$ZodType): Check[] {
  const { def } = schema._zod;
  const checks = [...("check" in def ? [def] : []), ...(def.checks ?? []).map((check) => check._zod.def)] as Check[];
  const rewrite = checks.findIndex(({ check }) => check === "overwrite");
  return rewrite < 0 ? checks : checks.slice(0, rewrite);
}

export function isInteger(checks: Check[]): boolean {
  return checks.some((def) => def.check === "number_format" && def.format in integerRanges);
}

export function constraintsOf(checks: Check[]): Constraints {
  const constraints: Constraints = {};
  const lows: [Bound, "ge" | "gt"][] = [];
  const highs: [Bound, "le" | "lt"][] = [];
  const length = (min?: number, max?: number): void => {
    if (min !== undefined) constraints.minLength = Math.max(min, constraints.minLength ?? 0);
    if (max !== undefined) constraints.maxLength = Math.min(max, constraints.maxLength ?? 2 ** 31 - 1);
  };

  for (const def of checks) {
    switch (def.check) {
      case "greater_than":
        lows.push([def.value, def.inclusive ? "ge" : "gt"]);
        break;
      case "less_than":
        highs.push([def.value, def.inclusive ? "le" : "lt"]);
        break;
      case "number_format":
      case "bigint_format": {
        const range = integerRanges[def.format];
        if (range) {
          lows.push([range[0], "ge"]);
          highs.push([range[1], "le"]);
        }
        break;
      }
      case "multiple_of":
        constraints.multipleOf ??= encode(def.value, "multipleOf");
        break;
      case "min_length":
      case "min_size":
        length(def.minimum);
        break;
      case "max_length":
      case "max_size":
        length(undefined, def.maximum);
        break;
      case "length_equals":
        length(def.length, def.length);
        break;
      case "size_equals":
        length(def.size, def.size);
        break;
      case "string_format":
        if (def.pattern && checkedByPattern.has(def.format)) constraints.pattern ??= portable(def.pattern);
        break;
    }
  }

  // Of two equal bounds, the exclusive one is the tighter.
  const [low] = lows.sort(([a, relation], [b]) => compare(b, a) || (relation === "gt" ? -1 : 1));
  const [high] = highs.sort(([a, relation], [b]) => compare(a, b) || (relation === "lt" ? -1 : 1));
  for (const [bound, relation] of [low, high].filter((limit) => limit !== undefined)) {
    if (bound !== Infinity && bound !== -Infinity) constraints[relation] = encode(bound, relation);
  }
  return constraints;
}

function compare(a: Bound, b: Bound): number {
  return a < b ? -1 : Number(a > b);
}

/** Lookaround, backreferences and what else the daemon's linear-time engine lacks, or reads otherwise. */
const foreign = /\(\?<?[=!]|\\[0-9kcpP]|\\u[dD][89a-fA-F]|\[\^?\]|\d{4}(,\d*)?\}/;

function portable({ source, flags }: RegExp): string | undefined {
  if (foreign.test(source) || /[vy]/.test(flags) || source.length > 4000) return undefined;
  const inline = flags.replace(/[^ims]/g, "");
  return inline ? `(?${inline})${source}` : source;
}
