// Plays the TypeScript client's part in the scenarios. See sdk/scenarios/README.md.

import { createInterface } from "node:readline";

import { abstain, allow, type Approver, Client, deny, edit, fromToolset, KediError, query, tool } from "kedid";
import type { Tool, ToolsetTool } from "kedid";
import * as z from "zod";

const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/** Returns the first word of a question's answer, and the rest. */
async function ask(question: string) {
  console.log(question);
  const [word, ...rest] = String((await answers.next()).value).split(" ");
  return [word, rest.join(" ")] as const;
}

class RuntimeError extends Error {}

const Outcome = z.object({ cents: z.bigint().min(0n), reply: z.string() });

const refund = tool({
  name: "refund",
  parameters: z.object({ order: z.string(), cents: z.bigint().min(1n) }),
  returns: z.bigint(),
  async run({ order, cents }, { subject }) {
    const [word, message] = await ask(`call ${order} ${cents} ${subject}`);
    if (word === "return") return cents;
    throw word === "fail" ? new Error(message) : new RuntimeError(message);
  },
});

const approver: Approver = async (request) => {
  const { order, cents } = request.argumentsOf(refund) ?? {};
  const [word, rest] = await ask(`ask ${request.tool} ${order} ${cents}`);
  return word === "allow" ? allow() : word === "edit" ? edit({ order, cents: BigInt(rest) }) : deny(rest);
};

const client = new Client();
const stop = new AbortController();
const { signal } = stop;
process.once("SIGTERM", () => stop.abort());
const [mode, ticket = "", limit = ""] = process.argv.slice(2);

async function settle(refund: Tool | ToolsetTool, approver: Approver) {
  const settle = query({
    name: "settle",
    parameters: z.object({ ticket: z.string(), limit: z.bigint() }),
    returns: Outcome,
    types: { Outcome },
    tools: [refund],
    source: `
      > use: refund
      >> Settle <ticket>, up to <limit> cents. The outcome is [outcome: Outcome].
      = \`outcome\``,
  });
  const outcome = await client.run(settle, { ticket, limit: BigInt(limit) }, { subject: "ada", approver, signal });
  console.log(`result ${outcome.cents} ${outcome.reply}`);
}

try {
  if (mode === "run") await settle(refund, approver);
  else if (mode === "start") await settle(fromToolset("shop", "refund"), abstain);
  else if (mode === "broken") await client.run(query({ name: "broken", source: ">> Sum up <topc>." }), {});
  else if (mode === "host")
    await client.host({ name: "shop", tools: [refund], onReady: () => console.log("ready"), signal });
  else if (mode === "review") await client.review({ approver, signal });
  else throw new Error(`no such mode: ${mode}`);
} catch (error) {
  if (!(error instanceof KediError)) throw error;
  console.log(["error", error.reason, ...error.diagnostics.slice(0, 1).map((d) => d.code)].join(" "));
} finally {
  // The process must now end by itself, which shows that the client leaves nothing behind.
  client.close();
  process.stdin.destroy();
}
