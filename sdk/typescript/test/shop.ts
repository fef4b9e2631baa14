import { type Options, query, tool, type Tool, type ToolsetTool } from "kedid";
import * as z from "zod";

export const Payment = z.object({ cents: z.int().min(1) });

/** Returns a risky tool, and the payments that it has made. */
export function till(more?: Partial<Tool<typeof Payment>>) {
  const paid: number[] = [];
  return { paid, pay: tool({ name: "pay", parameters: Payment, run: ({ cents }) => paid.push(cents), ...more }) };
}

/** Returns a query that offers the model a tool. */
export function using(offered: Tool | ToolsetTool, options?: Options) {
  const source = `> use: ${offered.name}\n[reply] << Settle up.\n= <reply>`;
  return query({ name: "settle", returns: z.string(), tools: [offered], source, ...options });
}

export const pay42: [string, string] = ["pay", '{"cents": 42}'];
