// Settles a customer's ticket. The shop's tools run in shop.py, and a person decides each refund.

import { abstain, Client, fromToolset, KediError, query } from "kedid";
import * as z from "zod";

const Resolution = z.object({
  refunded: z.boolean().describe("Whether any money was paid back."),
  reply: z.string().max(500).describe("What to tell the customer."),
});

const settle = query({
  name: "settle",
  parameters: z.object({ ticket: z.string() }),
  returns: Resolution,
  types: { Resolution },
  tools: [fromToolset("shop", "lookup_order"), fromToolset("shop", "refund")],
  instructions: "You work in a shop's support. Look an order up before you refund it, and refund only what was paid.",
  source: `
    > use: lookup_order
    > use: refund
    >> A customer writes: <ticket> Once that is settled, the result is [resolution: Resolution].
    = \`resolution\``,
});

const [customer, ticket] = process.argv.slice(2);
if (!customer || !ticket) {
  console.error("usage: node dist/caller.js CUSTOMER TICKET");
  process.exit(2);
}

const stop = new AbortController();
process.once("SIGINT", () => stop.abort("interrupted"));

const client = new Client();
try {
  // This process decides nothing, so each request waits for a reviewer.
  const run = client.run(settle, { ticket }, { subject: customer, approver: abstain, signal: stop.signal });
  for await (const { kind } of run) {
    if (kind.case === "approvalRequest") console.log(`waiting for ${kind.value.name}`);
  }
  // As JSON, a model's text cannot steer the terminal.
  console.log(JSON.stringify(await run));
} catch (error) {
  if (!(error instanceof KediError)) throw error;
  console.error(`${error.reason}: ${error.message}`);
  process.exitCode = 1;
} finally {
  client.close();
}
