import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createConnection, createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";
import { abstain, allow, edit, fromToolset, query } from "kedid";
import * as api from "kedid/api";

import { all, connect, defer, deferred, failure, folder, listen, startDaemon } from "./daemon.js";
import { pay42, till, using } from "./shop.js";

const { address, client, model } = await startDaemon();

/** A proxy that breaks its connection at the nth DATA frame in either direction, and loses that frame. */
const cutter = { left: 0 };
const unsteady = await listen(
  createServer((near) => {
    const far = createConnection(Number(address.split(":")[1]), "127.0.0.1");
    const prefaceBytes = 24;
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      let [pending, preface] = [Buffer.alloc(0), from === near];
      from
        .setNoDelay()
        .on("error", () => undefined)
        .on("close", () => to.destroy());
      from.on("data", (chunk) => {
        for (pending = Buffer.concat([pending, chunk]); pending.length >= 9; preface = false) {
          const length = preface ? prefaceBytes : 9 + pending.readUIntBE(0, 3);
          if (pending.length < length) return;
          if (!preface && pending[3] === 0 && --cutter.left === 0) return void from.destroy();
          to.write(pending.subarray(0, length));
          pending = pending.subarray(length);
        }
      });
    }
  }),
);

/** Plays a run once for each message that could be lost. */
async function atEveryCut(play: () => Promise<void>) {
  let cuts = 0;
  do {
    cutter.left = ++cuts;
    model.script(pay42, "Paid.");
    await play();
  } while (cutter.left <= 0);
  cutter.left = 0;
  assert.ok(cuts > 4, `only ${cuts} messages passed`);
}

test("whichever message is lost, a caller is asked once, pays once and sees each event once", async () => {
  await atEveryCut(async () => {
    const { pay, paid } = till();
    let asked = 0;
    const run = connect({ server: unsteady }).run(using(pay), {}, { approver: () => (asked++, edit({ cents: 40 })) });
    const events = (await all(run)).filter(({ kind }) => kind.case !== "answerIgnored");
    const sequences = events.map((event) => Number(event.sequence));
    assert.deepEqual([await run, asked, paid], ["Paid.", 1, [40]]);
    assert.deepEqual(
      sequences,
      sequences.map((_, i) => i + 1),
    );
  });
});

test("whichever message is lost, a reviewer is asked once and a host pays once", async () => {
  await atEveryCut(async () => {
    const { pay, paid } = till();
    const [service, ready, stop] = [connect({ server: unsteady }), deferred(), new AbortController()];
    let asked = 0;
    const serving = [
      service.host({ name: "shop", tools: [pay], onReady: ready.resolve, signal: stop.signal }),
      service.review({ approver: () => (asked++, allow()), signal: stop.signal }),
    ];
    await ready;
    const reply = await client.run(using(fromToolset("shop", "pay")), {}, { approver: abstain });
    assert.deepEqual([reply, asked, paid], ["Paid.", 1, [42]]);
    const { left } = cutter;
    cutter.left = 0;
    stop.abort();
    await Promise.all(serving);
    cutter.left = left;
  });
});

test("an ephemeral run ends with its stream", async () => {
  const { pay, paid } = till();
  model.script(pay42);
  const approver = () => ((cutter.left = 1), allow());
  await failure(connect({ server: unsteady }).run(using(pay), {}, { ephemeral: true, approver }), "UNAVAILABLE");
  assert.deepEqual(paid, []);
});

test("a replica that is away is passed over", async () => {
  const away = await listen(createServer((socket) => socket.destroy()));
  const both = connect({ server: `${away}, ${address}` });
  for (let i = 0; i < 3; i++) await failure(both.getRun("none"), "NOT_FOUND");
  await failure(connect({ server: away }).getRun("none"), "UNAVAILABLE");
});

type Stream = grpc.ServerDuplexStream<api.RunRequest, MessageInitShape<typeof api.EventSchema>>;

/** Connects to a server whose Run does what the test says. */
async function wayward(run: (stream: Stream) => void) {
  const server = new grpc.Server();
  server.register(
    "/kedi.v1.RunService/Run",
    (stream: Stream) => stream.once("data", () => run(stream)),
    (event: MessageInitShape<typeof api.EventSchema>) =>
      Buffer.from(toBinary(api.EventSchema, create(api.EventSchema, event))),
    (bytes) => fromBinary(api.RunRequestSchema, bytes),
    "bidi",
  );
  defer(() => server.forceShutdown());
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  return connect({ server: `127.0.0.1:${port}` });
}

const result = { kind: { case: "result", value: { value: '"Paid."' } } } as const;

test("an attempt that is sent again does not run again", async () => {
  const { pay, paid } = till();
  const repeater = await wayward((stream) => {
    const send = (attempt: number) =>
      stream.write({
        kind: { case: "toolCall", value: { id: "c", attempt, tool: "pay", arguments: `{"cents": ${attempt}}` } },
      });
    [1, 1].forEach(send);
    stream.once("data", () => {
      stream.write({ kind: { case: "withdrawn", value: { id: "c", attempt: 1 } } });
      [1, 2, 2].forEach(send);
      stream.once("data", () => stream.write(result, () => stream.end()));
    });
  });
  await repeater.run(using(pay), {});
  assert.deepEqual(paid, [1, 2]);
});

test("a call that is put off is made again, unless the delay is long", async () => {
  const hello = query({ name: "hello", source: "= hello" });
  const limitedTo = async (rate: number) => {
    const quotas = join(folder(), "quotas.toml");
    writeFileSync(quotas, `[default]\nrate = ${rate}\nburst = 1`);
    return (await startDaemon("--quotas", quotas)).client;
  };
  const busy = await limitedTo(5);
  const runs = [false, false, true, true].map((ephemeral) => busy.run(hello, {}, { ephemeral }));
  await Promise.all([busy.compile(hello), busy.start(hello, {}), busy.compile(hello), busy.start(hello, {}), ...runs]);

  const spent = await limitedTo(0.001);
  await spent.run(hello, {});
  for (const call of [() => spent.run(hello, {}), () => spent.start(hello, {}), () => spent.compile(hello)]) {
    assert.ok(((await failure(call(), "QUOTA_EXCEEDED")).retryDelayMs ?? 0) > 30_000);
  }
});

test("a stream that has aged is replaced, and that is no disconnection", async () => {
  const aging = await startDaemon("--max-connection-age", "1s");
  const causes: string[] = [];
  let streams = 0;
  const third = deferred();
  const token = () => {
    if (++streams === 3) third.resolve();
    return "any";
  };
  const { pay, paid } = till();
  aging.model.script(pay42, "Paid.");
  const caller = connect({ server: aging.address, token, onDisconnect: ({ reason }) => causes.push(reason) });
  await caller.run(using(pay), {}, { approver: () => third.then(() => allow()) });
  assert.deepEqual([paid, causes], [[42], []]);
});
