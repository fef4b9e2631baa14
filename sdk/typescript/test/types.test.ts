import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { query, ValidationError } from "kedid";
import * as z from "zod";
import * as mini from "zod/mini";

import { failure, startDaemon } from "./daemon.js";

const { client, model } = await startDaemon();

const echo = (schema: z.core.$ZodType, value: unknown) =>
  client.run(
    query({ name: "echo", parameters: z.object({ value: schema }), returns: schema, source: "= `value`" }),
    { value },
    { ephemeral: true },
  );

/** Gives the daemon a value that Zod has not seen. */
const judge = (schema: z.ZodType, value: unknown) =>
  client.run(query({ name: "judge", env: { value }, returns: schema, source: "= `value`" }), {}, { ephemeral: true });

const Tree = z.object({
  id: z.bigint(),
  get children() {
    return z.array(Tree);
  },
});
const Shape = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("dot"), size: z.number() }),
  z.object({ kind: z.literal("line"), size: z.bigint(), end: z.date().optional() }),
]);

test("values come back as they went", async () => {
  const cases: [z.core.$ZodType, ...unknown[]][] = [
    [z.string(), "", '"\\\n\0<x>[y]`z`', "茶🫖\u2028", "123"],
    [z.number(), 0, -1.5, 0.1, 1e21, 2 ** 53 + 2, 5e-324, Number.MAX_VALUE],
    [z.int(), Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER],
    [z.bigint(), 1n, -(2n ** 53n) - 1n, 10n ** 60n + 1n],
    [z.uint64(), 2n ** 64n - 1n],
    [z.boolean(), true, false],
    [z.date(), new Date("2031-02-03T04:05:06.789Z"), new Date(0)],
    [z.enum(["low", 'a "b"\n', "é"]), "low", 'a "b"\n', "é"],
    [z.literal([1, true, null, 5n]), 1, true, null, 5n],
    [z.email(), "ada@example.com"],
    [z.uuid(), "123e4567-e89b-42d3-a456-426614174000"],
    [z.url(), "https://example.com"],
    [z.iso.date(), "2028-02-29"],
    [z.iso.datetime(), "2031-02-03T04:05:06Z"],
    [z.iso.time(), "04:05:06"],
    [z.iso.duration(), "P3DT4H"],
    [z.ipv4(), "192.0.2.1"],
    [z.ipv6(), "2001:db8::1", "::ffff:192.0.2.1"],
    [z.cidrv6(), "2001:db8::/32"],
    [z.base64(), "aGk="],
    [z.base64url(), "aGk"],
    [z.hostname(), "example.com"],
    [z.emoji(), "🫖"],
    [z.e164(), "+14155552671"],
    [z.ulid(), "01ARZ3NDEKTSV4RRFFQ69G5FAV"],
    [z.string().includes("b", { position: 1 }), "aab", "\n\nb"],
    [z.string().startsWith("a."), "a.\nb"],
    [z.string().endsWith("$z"), "a\n$z"],
    [z.string().lowercase(), "abc"],
    [z.string().regex(/^(?!x)\w+$/), "abc"],
    [z.string().regex(/^A\/\u00e9$/i), "a/É"],
    [z.number().multipleOf(0.01), 0.07, 19.99],
    [z.array(z.bigint().nullable()), [], [1n, null]],
    [z.set(z.string()), new Set(["b", "a"])],
    [z.record(z.string(), z.bigint()), { "a b": 1n, constructor: 2n }],
    [z.record(z.enum(["a", "b"]), z.int()), { a: 1, b: 2 }],
    [z.union([z.string(), z.int()]), "1", 1],
    [z.union([z.object({ a: z.int() }), z.object({ a: z.int(), b: z.int() })]), { a: 1 }],
    [z.object({ a: z.string().optional(), b: z.string().nullable() }), { b: null }, { a: "x", b: "y" }],
    [z.object({ from: z.string(), class: z.int(), camelCase: z.boolean() }), { from: "a", class: 1, camelCase: true }],
    [z.object({}), {}],
    [Shape, { kind: "dot", size: 1 }, { kind: "line", size: 1n }, { kind: "line", size: 1n, end: new Date(0) }],
    [Tree, { id: 1n, children: [{ id: 2n ** 70n, children: [] }] }],
    [z.json(), { a: [1, "b", null] }],
    [z.unknown(), { n: 2n ** 64n }, JSON.parse('{"__proto__": {"admin": true}}')],
    [mini.object({ n: mini.int().check(mini.gte(1)) }), { n: 1 }],
  ];
  const faults = [];
  for (const [schema, ...values] of cases) {
    for (const value of values) {
      try {
        assert.deepEqual(await echo(schema, value), value);
      } catch (error) {
        faults.push(`${inspect(value)}: ${String(error)}`);
      }
    }
  }
  assert.deepEqual(faults, []);
});

test("the daemon enforces Zod's checks", async () => {
  const cases: [z.ZodType, unknown, unknown][] = [
    [z.number().gt(0).lte(1), 1, 0],
    [z.number().min(0).gt(0), 0.5, 0],
    [z.number().max(1).lt(1), 0.5, 1],
    [z.int().multipleOf(5), 10, 11],
    [z.int(), 2 ** 53 - 1, 2n ** 53n],
    [z.int32(), 2 ** 31 - 1, 2 ** 31],
    [z.bigint().max(2n ** 64n), 2n ** 64n, 2n ** 64n + 1n],
    [z.date().min(new Date(1000)), new Date(1000), new Date(999)],
    [z.string().min(2).max(3), "abc", "abcd"],
    [z.string().regex(/^a-\d+$/i), "A-17", "B-17"],
    [z.email(), "ada@example.com", "ada"],
    [z.array(z.int().positive()).nonempty(), [1], [0]],
    [z.array(z.int()).length(1), [1], []],
    [z.enum(["a"]), "a", "b"],
    [z.object({ n: z.int().min(1).optional() }), {}, { n: 0 }],
  ];
  for (const [schema, good, bad] of cases) {
    assert.deepEqual(await judge(schema, good), good);
    const error = await failure(judge(schema, bad), "INVALID_VALUE");
    assert.ok(!(error instanceof ValidationError), `only Zod refused ${inspect(bad)}`);
  }
});

test("the model is told of descriptions and constraints, and defaults are filled in", async () => {
  const Review = z.object({
    score: z.number().max(0.75).describe("How sound it is."),
    tags: z.array(z.string()).default(["new"]),
  });
  const review = query({
    name: "review",
    types: { Review },
    returns: Review,
    source: ">> It gets [r: Review].\n= `r`",
  });
  model.script('{"r": {"score": 2}}', '{"r": {"score": 0.5}}');
  assert.deepEqual(await client.run(review, {}), { score: 0.5, tags: ["new"] });
  assert.match(model.heard, /How sound it is\./);
  assert.match(model.heard, /at most 0\.75/);
});

test("a result goes through refinements and transforms", async () => {
  const even = z.object({ n: z.int().refine(async (n) => Promise.resolve(n % 2 === 0), "must be even") });
  assert.deepEqual(
    await judge(
      even.transform(({ n }) => [n]),
      { n: 2 },
    ),
    [2],
  );
  const error = await failure(judge(even, { n: 3 }), "INVALID_VALUE", /must be even/);
  assert.ok(error instanceof ValidationError);
  assert.deepEqual(error.issues[0]?.path, ["n"]);
  assert.match(error.run ?? "", /^runs\//);
});

test("arguments are refused before they are sent", async () => {
  assert.ok(
    (await failure(
      echo(
        z.string().refine(() => false),
        "a",
      ),
      "INVALID_ARGUMENTS",
    )) instanceof ValidationError,
  );
  await failure(echo(z.unknown(), { a: [NaN] }), "INVALID_ARGUMENTS", /arguments\.value\.a\[0\] is NaN/);
  await failure(echo(z.string(), "a".repeat(16 << 20)), "INVALID_ARGUMENTS", /16 MiB/);
});

test("what cannot travel is refused by name", async () => {
  const loop: unknown[] = [];
  loop.push(loop);
  await failure(
    judge(z.any(), () => 1),
    "INVALID_PROGRAM",
    /env\.value is a function/,
  );
  await failure(judge(z.any(), { m: new Map() }), "INVALID_PROGRAM", /env\.value\.m is a Map/);
  await failure(judge(z.any(), loop), "INVALID_PROGRAM", /env\.value\[0\] contains itself/);
  await failure(
    judge(z.object({ pair: z.tuple([z.int()]) }), 1),
    "INVALID_PROGRAM",
    /pair: z\.tuple\(\) cannot travel/,
  );
  await failure(judge(z.looseObject({}), 1), "INVALID_PROGRAM", /keeps unknown keys/);
  await failure(
    judge(z.object({ id: z.number().default(Math.random) }), 1),
    "INVALID_PROGRAM",
    /id: a default that differs/,
  );
});
