// A real kedid, and a scripted model behind it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo, Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after } from "node:test";

import { Client, type ClientOptions, KediError } from "kedid";

for (const name of Object.keys(process.env)) {
  if (name.startsWith("KEDI_")) Reflect.deleteProperty(process.env, name);
}

export function required(name: string) {
  return process.env[name] ?? assert.fail(`${name} is not set: use \`make test-typescript\``);
}

const cleanups: (() => unknown)[] = [];
after(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

/** Puts work off until the file's tests have ended. */
export function defer(cleanup: () => unknown) {
  cleanups.push(cleanup);
}

export function folder() {
  const path = mkdtempSync(join(tmpdir(), "kedid-"));
  defer(() => rmSync(path, { recursive: true }));
  return path;
}

export async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function connect(options: ClientOptions) {
  const client = new Client(options);
  defer(() => client.close());
  return client;
}

/** A plain reply, or a tool's name and its arguments in JSON text. */
type Turn = string | [string, string];

class Model {
  #turns: Turn[] = [];
  #requests: string[] = [];

  readonly server = createServer((request, response) => {
    void text(request).then((body) => {
      const id = `call_${this.#requests.push(body)}`;
      const turn = this.#turns.shift();
      if (turn === undefined) return response.writeHead(400).end();
      const message =
        typeof turn === "string"
          ? { content: turn }
          : { tool_calls: [{ id, type: "function", function: { name: turn[0], arguments: turn[1] } }] };
      const choices = [
        { message: { role: "assistant", ...message }, finish_reason: message.tool_calls ? "tool_calls" : "stop" },
      ];
      return response.setHeader("content-type", "application/json").end(JSON.stringify({ choices }));
    });
  });

  script(...turns: Turn[]) {
    this.#turns = turns;
    this.#requests = [];
  }

  /** The body of the latest request. */
  get heard() {
    return this.#requests.at(-1) ?? "";
  }
}

export async function startDaemon(...flags: string[]) {
  const model = new Model();
  const daemon = spawn(required("KEDID"), flags, {
    stdio: ["ignore", "inherit", "pipe"],
    env: {
      KEDI_LISTEN: "127.0.0.1:0",
      KEDI_CONSOLE: "off",
      KEDI_METRICS: "off",
      KEDI_DATA: folder(),
      KEDI_MODEL: "openai-chat:scripted",
      OPENAI_BASE_URL: `http://${await listen(model.server)}/v1`,
      OPENAI_API_KEY: "scripted",
    },
  });
  const exited = once(daemon, "exit");
  defer(() => (daemon.kill("SIGKILL"), exited));

  let log = "";
  for await (const line of createInterface({ input: daemon.stderr })) {
    const address = /"serving".*?"(127\.0\.0\.1:\d+)"/.exec(line)?.[1];
    if (address) {
      setImmediate(() => daemon.stderr.resume());
      return { address, model, client: connect({ server: address }) };
    }
    log += `${line}\n`;
  }
  assert.fail(`kedid has ended:\n${log}`);
}

/** Returns the error of a call that must fail for a reason. */
export async function failure(call: Promise<unknown>, reason: string, message = /./) {
  const error = await call.then(
    () => assert.fail(`want ${reason}, and the call succeeded`),
    (error: unknown) => error,
  );
  assert.ok(error instanceof KediError, error as Error);
  assert.equal(error.reason, reason, error);
  assert.match(error.message, message);
  return error;
}

export function deferred<T = undefined>() {
  let resolve!: (value?: T) => void;
  const promise = new Promise<T>((r) => (resolve = r as typeof resolve));
  return Object.assign(promise, { resolve });
}

export async function all<T>(items: AsyncIterable<T>) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}
