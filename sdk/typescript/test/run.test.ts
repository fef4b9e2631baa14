import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { abstain, allow, type Approval, DecidedError, deny, edit, fromToolset, query } from "kedid";
import { Approval_State, Run_State } from "kedid/api";
import * as z from "zod";

import { all, connect, deferred, failure, startDaemon } from "./daemon.js";
import { pay42, till, using } from "./shop.js";

const { address, client, model } = await startDaemon();
const greet = query({
  name: "greet",
  parameters: z.object({ who: z.string() }),
  returns: z.string(),
  source: "> show: hello\n= Hi, <who>.",
});

test("a run is an iterator of its events, which watch repeats", async () => {
  const run = client.run(greet, { who: "Ada" });
  assert.equal(await run, "Hi, Ada.");
  const events = await all(run);
  assert.deepEqual(
    events.map((e) => [e.sequence, e.kind.case]),
    [
      [1n, "started"],
      [2n, "shown"],
      [3n, "result"],
    ],
  );
  assert.ok(events[0]?.kind.case === "started");
  assert.deepEqual(await all(client.watch(events[0].kind.value.run, { after: 1n })), events.slice(1));
});

test("the iterator throws after the last event, and to leave it ends nothing", async () => {
  const broken = query({ name: "broken", source: "\n    = <topc>" });
  const error = await failure(all(client.run(broken, {})), "INVALID_PROGRAM", /topc/);
  assert.equal(error.diagnostics[0]?.code, "unknown-name");
  await failure(client.compile(broken), "INVALID_PROGRAM", /topc/);

  model.script(pay42, "Paid.");
  const run = client.run(using(till().pay), {}, { approval: "allow" });
  for await (const { kind } of run) if (kind.case === "started") break;
  assert.equal(await run, "Paid.");
});

test("a signal cancels the run, and its tools", async () => {
  const stop = new AbortController();
  const stopped = deferred();
  const { pay } = till({
    run: (_, { signal }) => (
      setImmediate(() => stop.abort("enough")),
      once(signal, "abort").then(() => stopped.resolve())
    ),
  });
  model.script(pay42);
  const error = await failure(
    client.run(using(pay), {}, { approval: "allow", signal: stop.signal }),
    "CANCELLED",
    /enough/,
  );
  await stopped;
  assert.equal((await client.getRun(error.run ?? "")).state, Run_State.CANCELLED);

  const early = await failure(client.run(greet, { who: "" }, { signal: stop.signal }), "CANCELLED");
  assert.equal(early.run, undefined);
  const signal = AbortSignal.timeout(1);
  await once(signal, "abort");
  await failure(client.listRuns({}, { signal })[Symbol.asyncIterator]().next(), "DEADLINE_EXCEEDED");
});

test("a caller detaches once its tool has answered, and another attaches", async () => {
  const stop = new AbortController();
  const first = till({ run: () => stop.abort() });
  model.script(pay42, ["pay", '{"cents": 7}'], "Paid.");
  const options = { approver: () => (stop.signal.aborted ? abstain() : allow()), detach: true, signal: stop.signal };
  const { run = "" } = await failure(client.run(using(first.pay), {}, options), "DETACHED");

  const { pay, paid } = till();
  assert.equal(await client.attach(run, using(pay), { approver: () => allow() }), "Paid.");
  assert.deepEqual(paid, [7]);
  assert.equal(await client.wait(run, using(pay)), "Paid.");
});

test("stored programs, request IDs and lists", async () => {
  assert.equal((await client.createProgram("greeter", [greet])).revision, 1);
  const stored = query({ name: "greet", stored: "greeter@1", parameters: greet.parameters, returns: greet.returns });
  const options = { requestId: "once", subject: "lists" };
  const name = await client.start(stored, { who: "Bo" }, options);
  assert.equal(await client.start(stored, { who: "Bo" }, options), name);
  await failure(client.start(stored, { who: "Cy" }, options), "REQUEST_ID_REUSED");
  assert.equal(await client.wait(name, stored), "Hi, Bo.");

  await Promise.all(Array.from({ length: 55 }, () => client.run(stored, { who: "" }, { subject: "lists" })));
  await client.deleteRun(name);
  assert.equal((await all(client.listRuns({ subject: "lists" }))).length, 55);
  await client.deleteProgram("greeter");
  await failure(client.getProgram("greeter"), "NOT_FOUND");
});

test("a conversation remembers", async () => {
  const chat = query({
    name: "chat",
    parameters: z.object({ text: z.string() }),
    source: "[reply] << <text>\n= <reply>",
  });
  model.script("Noted.", "Ada.");
  await client.run(chat, { text: "I am Ada." }, { conversation: "c1" });
  await client.run(chat, { text: "Who am I?" }, { conversation: "c1" });
  assert.match(model.heard, /I am Ada.*Noted.*Who am I/);
});

test("the first decision wins, and a reviewer that lost is told", async () => {
  const { pay, paid } = till();
  const [asked, closed, stop] = [deferred<string>(), deferred<Approval>(), new AbortController()];
  const review = client.review({
    subject: "race",
    approver: ({ name, signal }) => (asked.resolve(name), once(signal, "abort").then(() => allow())),
    onClosed: closed.resolve,
    signal: stop.signal,
  });
  model.script(pay42, "Paid.");
  const run = client.run(using(pay), {}, { subject: "race", approver: abstain });
  const name = await asked;
  assert.deepEqual(
    (await all(client.listApprovals({ subject: "race" }))).map((approval) => approval.name),
    [name],
  );

  await client.decide(name, { ...edit({ cents: 5 }, "enough"), decider: "grace" });
  const late = await failure(client.decide(name, deny()), "ALREADY_DECIDED");
  assert.ok(late instanceof DecidedError);
  assert.deepEqual([late.approval.decider, late.approval.reason], ["grace", "enough"]);
  assert.equal((await closed).state, Approval_State.EDITED);
  await run;
  assert.deepEqual(paid, [5]);
  const counts = [{ since: new Date(0) }, { before: new Date(1000) }].map(
    async (time) => (await all(client.listApprovals({ subject: "race", closed: true, ...time }))).length,
  );
  assert.deepEqual(await Promise.all(counts), [1, 0]);
  stop.abort();
  await review;
});

test("a reviewer's error ends the review, and leaves the request pending", async () => {
  model.script(pay42);
  const run = await client.start(using(till().pay), {}, { approval: "ask" });
  await assert.rejects(client.review({ run, approver: () => Promise.reject(new Error("no rates")) }), /no rates/);
  assert.equal((await all(client.listApprovals({ run }))).length, 1);
  await client.cancelRun(run);
  await failure(client.wait(run, greet), "CANCELLED");
});

test("a host that is stopped finishes its calls", async () => {
  const [ready, stop] = [deferred(), new AbortController()];
  const { pay } = till({ run: () => (stop.abort(), new Promise((resolve) => setTimeout(resolve, 100, "receipt 9"))) });
  const host = client.host({ name: "shop", tools: [pay], onReady: ready.resolve, signal: stop.signal });
  await ready;
  model.script(pay42, "Paid.");
  await client.run(using(fromToolset("shop", "pay")), {}, { approval: "allow" });
  assert.match(model.heard, /receipt 9/);
  await host;
  await failure(client.host({ name: "no good", tools: [pay] }), "INVALID_REQUEST");
});

test("closing a client ends its calls, and not their runs", async () => {
  const other = connect({ server: address });
  model.script(pay42);
  const { run = "" } = await failure(
    other.run(using(till().pay), {}, { approver: () => (other.close(), abstain()) }),
    "CANCELLED",
    /closed/,
  );
  assert.equal((await all(client.listApprovals({ run }))).length, 1);
  await failure(other.getRun(run), "CANCELLED", /closed/);
});
