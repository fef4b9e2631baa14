// The workload on the Vercel AI SDK, in the batches that bench asks for.

import { deepStrictEqual } from "node:assert";
import { performance } from "node:perf_hooks";
import { argv, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, isStepCount, Output, tool } from "ai";
import { z } from "zod";

const model = createOpenAICompatible({ name: "bench", baseURL: argv.at(-1), supportsStructuredOutputs: true })("instant");
const output = Output.object({ schema: z.object({ order: z.string(), cents: z.int().min(0) }) });
const tools = {
  order_total: tool({
    description: "The total of an order, in cents.",
    inputSchema: z.object({ order: z.string() }),
    execute: ({ order }) => 100 * Number(order.slice("A-".length)),
  }),
};

for await (const line of createInterface(stdin)) {
  const { runs, concurrency } = JSON.parse(line);
  const seconds = [];
  let next = 1;
  const work = async () => {
    for (let n = next++; n <= runs; n = next++) {
      const start = performance.now();
      const prompt = `Find the total of order A-${n}.`;
      const result = await generateText({ model, tools, output, prompt, stopWhen: isStepCount(5) });
      deepStrictEqual(result.output, { order: `A-${n}`, cents: 100 * n });
      seconds.push((performance.now() - start) / 1000);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  stdout.write(`${JSON.stringify(seconds)}\n`);
}
