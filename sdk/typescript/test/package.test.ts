import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { folder, required, startDaemon } from "./daemon.js";

const sdk = join(import.meta.dirname, "..");
const dir = folder();

function run(command: string, args: string[], env?: object) {
  const { status, stdout, stderr } = spawnSync(command, args, {
    cwd: dir,
    encoding: "utf8",
    env: { ...process.env, ...env },
  });
  assert.equal(status, 0, `${command}: ${stdout}${stderr}`);
  return stdout;
}

/** Returns the first block in a language of the README that was installed. */
function block(language: string) {
  const readme = readFileSync(join(dir, "node_modules/kedid/README.md"), "utf8");
  return new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(readme)?.[1] ?? assert.fail(`no ${language} block`);
}

/** Follows the example. It compiles only if each type is inferred, and is not any. */
const inferences = `
export async function inferences(): Promise<{ cents: number; reply: string }> {
  // @ts-expect-error
  await client.run(settle, { ticket: 17 });
  // @ts-expect-error
  (await client.run(settle, { ticket: "" })).refunded;
  // @ts-expect-error
  tool({ name: "t", parameters: z.object({ n: z.bigint() }), returns: z.number(), run: ({ n }) => n });
  return client.run(settle, { ticket: "" });
}`;

test("the tarball, installed in an empty folder, runs its README's example", async () => {
  const { devDependencies } = JSON.parse(readFileSync(join(sdk, "package.json"), "utf8")) as {
    devDependencies: { zod: string };
  };
  const quietly = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"];
  run("npm", ["install", "--prefix", dir, ...quietly, required("KEDID_TARBALL"), `zod@${devDependencies.zod}`]);
  writeFileSync(join(dir, "settle.mts"), block("ts") + inferences);
  writeFileSync(join(dir, "replies.toml"), block("toml"));
  run(join(sdk, "node_modules/.bin/tsc"), [
    "--strict",
    "--module",
    "nodenext",
    "--skipLibCheck",
    "--types",
    "node",
    "settle.mts",
  ]);

  const { address } = await startDaemon("--script", `shop=${join(dir, "replies.toml")}`, "--model", "scripted:shop");
  assert.equal(run(process.execPath, ["settle.mjs"], { KEDI_SERVER: address }), block("text"));
});
