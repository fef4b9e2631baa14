import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { allow, capability, deny, edit, profile, query, tool, type ToolCall, ToolError } from "kedid";
import * as z from "zod";

import { failure, startDaemon } from "./daemon.js";
import { pay42, till, using } from "./shop.js";

const { client, model } = await startDaemon();
const allowed = { approval: "allow" } as const;

test("a risky call is denied unless someone allows it", async () => {
  const { pay, paid } = till();
  const options = [
    {},
    { approval: "ask" },
    { ...allowed, ceiling: { mutating: "deny" } },
    { approver: () => undefined as never },
  ] as const;
  for (const option of options) {
    model.script(pay42, "No.");
    assert.equal(await client.run(using(pay), {}, option), "No.");
  }
  assert.deepEqual(paid, []);
  await failure(client.run(using(till({ risk: "readonly" as never }).pay), {}), "INVALID_PROGRAM", /not "readonly"/);
});

test("a refinement that fails is a correction, and is not retried", async () => {
  const judged: number[] = [];
  const { pay, paid } = till({
    retries: 2,
    parameters: z.object({ cents: z.int().refine((n) => (judged.push(n), n % 5 === 0), "we have no pennies") }),
  });
  model.script(pay42, ["pay", '{"cents": 40}'], "Paid.");
  await client.run(using(pay), {}, allowed);
  assert.match(model.heard, /we have no pennies/);
  assert.deepEqual([judged, paid], [[42, 40], [40]]);
});

test("parsing may not change the approved arguments of a risky call", async () => {
  const cents = z.int();
  const changes = [
    z.object({ cents: cents.transform((n) => n * 100) }),
    z.object({ cents: cents.overwrite((n) => n * 100) }),
    z.object({ cents: cents.refine((n) => n > 1000).catch(4200) }),
    z.object({ cents }).refine((payment) => (payment.cents *= 100)),
  ];
  for (const parameters of changes) {
    const ran: number[] = [];
    const definition = { name: "pay", parameters, run: (payment: { cents: number }) => ran.push(payment.cents) };
    for (const guarded of [{}, { risk: "read_only", alwaysAsk: true }] as const) {
      model.script(pay42, "No.");
      await client.run(using(tool({ ...definition, ...guarded })), {}, { approver: () => allow() });
      assert.match(model.heard, /would change its approved arguments: cents/);
      assert.equal(ran.length, 0);
    }
    model.script(pay42, "Looked.");
    await client.run(using(tool({ ...definition, risk: "read_only" })), {});
    assert.deepEqual(ran, [4200]);
  }
});

test("an approver sees the defaults that the tool gets", async () => {
  const seen: unknown[] = [];
  const parameters = z.object({ cents: z.bigint(), note: z.string().trim().default("none"), at: z.date().optional() });
  const pay = tool({ name: "pay", parameters, run: (payment) => seen.push(payment) });
  model.script(pay42, "Paid.");
  await client.run(using(pay), {}, { approver: (request) => (seen.push(request.argumentsOf(pay)), allow()) });
  assert.deepEqual(seen, Array(2).fill({ cents: 42n, note: "none" }));
});

test("an approver hears why its edit was refused, and may not repeat it", async () => {
  const { pay, paid } = till();
  const reasons: string[] = [];
  model.script(pay42);
  const run = client.run(
    using(pay),
    {},
    { approver: ({ refusals }) => (reasons.push(...refusals.map((r) => r.reason)), edit({ cents: 0 })) },
  );
  await failure(run, "CANCELLED", /repeated an edit/);
  assert.match(reasons.join(), /at least 1/);
  assert.deepEqual(paid, []);
});

test("the daemon retries by class, under one ID", async () => {
  class Offline extends Error {}
  class Jammed extends Offline {}
  const calls: ToolCall[] = [];
  const { pay } = till({
    retries: 5,
    retryOn: [Offline],
    run(_, call) {
      throw calls.push(call) < 3 ? new Jammed("jammed") : new RangeError("a bug");
    },
  });
  model.script(pay42);
  const error = await failure(
    client.run(using(pay), {}, { ...allowed, subject: "ada", labels: { a: "b" } }),
    "TOOL_FAILED",
  );
  assert.ok(error.cause instanceof RangeError);
  assert.deepEqual(
    calls.map(({ id, attempt, run, caller, subject, labels }) => [id, attempt, run, caller, subject, labels]),
    [1, 2, 3].map((attempt) => [calls[0]?.id, attempt, error.run, "anonymous", "ada", { a: "b" }]),
  );
});

test("a ToolError goes back to the model", async () => {
  class Shut extends ToolError {}
  model.script(pay42, "Later.");
  await client.run(using(till({ run: () => Promise.reject(new Shut("the till is shut \ud800")) }).pay), {}, allowed);
  assert.match(model.heard, /the till is shut/);
});

test("a result that cannot be sent fails the run, and is not retried", async () => {
  for (const [returns, value, message] of [
    [undefined, Infinity, /is Infinity/],
    [z.int().refine(() => false, "never right"), 1, /never right/],
  ] as const) {
    let calls = 0;
    model.script(pay42);
    const { pay } = till({ retries: 2, returns, run: () => (calls++, value) });
    await failure(client.run(using(pay), {}, allowed), "INVALID_TOOL_RESULT", message);
    assert.equal(calls, 1);
  }
});

test("a risky call that times out is told to stop, and its outcome is unknown", async () => {
  let stopped: Promise<unknown> | undefined;
  const { pay } = till({ timeoutMs: 500, run: (_, { signal }) => (stopped = once(signal, "abort")) });
  model.script(pay42);
  await failure(client.run(using(pay), {}, { ...allowed, ephemeral: true }), "OUTCOME_UNKNOWN");
  await stopped;
});

test("a capability brings its tools, policy and hooks", async () => {
  const { pay, paid } = till();
  const results: unknown[] = [];
  const shop = capability({
    name: "shop",
    instructions: "Mind the pennies.",
    tools: [pay],
    approval: "allow",
    hooks: {
      preToolUse: (call) => (call.arguments.cents === 42 ? edit({ cents: 40 }) : deny("too odd")),
      postToolUse: ({ result }) => results.push(result),
    },
  });
  const clerk = profile({ name: "clerk", capabilities: [shop] });
  const hooks = { userPromptSubmit: () => edit("Settle up, please.") };
  model.script(["pay", '{"cents": 7}'], pay42, "Paid.");
  await client.run(
    query({ name: "q", env: { clerk }, hooks, source: "> use: clerk\n[reply] << Settle up.\n= <reply>" }),
    {},
  );
  assert.match(model.heard, /Mind the pennies.*Settle up, please.*too odd/);
  assert.deepEqual([paid, results], [[40], [1]]);
});

test("a hook's error fails the run, and is its cause", async () => {
  const cause = new Error("no audit log");
  const { pay, paid } = till();
  model.script(pay42);
  const error = await failure(
    client.run(using(pay, { hooks: { preToolUse: () => Promise.reject(cause) } }), {}, allowed),
    "PROGRAM_FAILED",
  );
  assert.equal(error.cause, cause);
  assert.deepEqual(paid, []);
});
