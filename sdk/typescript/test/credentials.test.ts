import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { allow, Client, type KediError, query } from "kedid";

import { connect, deferred, failure, folder, startDaemon } from "./daemon.js";
import { pay42, till, using } from "./shop.js";

const dir = folder();
const [cert, key, credentials, tokenFile] = ["cert", "key", "credentials", "token"].map((name) => join(dir, name)) as [
  string,
  string,
  string,
  string,
];

// One self-signed certificate is the daemon's, the client's and their authority.
const request =
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop -addext subjectAltName=IP:127.0.0.1";
execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });

function admit(token: string) {
  const grant = 'tenant = "shop"\nroles = ["author", "runner"]';
  const hash = createHash("sha256").update(token).digest("hex");
  writeFileSync(
    `${credentials}.new`,
    `[[key]]\nname = "ada"\nhash = "sha256:${hash}"\n${grant}\n[[certificate]]\ncommon_name = "shop"\n${grant}`,
  );
  renameSync(`${credentials}.new`, credentials);
}
admit("kedi_first");

const { address, model } = await startDaemon(
  "--credentials",
  credentials,
  "--tls-cert",
  cert,
  "--tls-key",
  key,
  "--tls-client-ca",
  cert,
);
const hello = query({ name: "hello", source: "= hello" });

test("a key or a certificate gets in over TLS, and nothing else does", async () => {
  for (const identity of [{ token: "kedi_first" }, { token: () => Promise.resolve("kedi_first") }, { cert, key }]) {
    assert.equal(await connect({ server: address, ca: cert, ...identity }).run(hello, {}), "hello");
  }
  await failure(connect({ server: address, ca: cert }).run(hello, {}), "UNAUTHENTICATED");
  await failure(
    connect({ server: address, tls: true, token: "kedi_first" }).run(hello, {}),
    "UNAVAILABLE",
    /self-signed/,
  );
  const error = await failure(
    connect({ server: address, ca: cert, token: "two\nsecrets" }).run(hello, {}),
    "UNAUTHENTICATED",
  );
  assert.doesNotMatch(error.message, /secrets/);
});

test("settings that make no sense are refused before any call", () => {
  assert.throws(() => new Client({ server: "kedid.invalid:7450", token: "t" }), /in clear/);
  assert.throws(() => new Client({ server: address, token: "t", tokenFile }), /not both/);
  assert.throws(() => new Client({ server: address, cert }), /go together/);
});

test("a run outlives its key, with a new one from the file that the environment names", async () => {
  writeFileSync(tokenFile, "\ufeffkedi_first\r\n");
  Object.assign(process.env, { KEDI_SERVER: address, KEDI_CA: cert, KEDI_TOKEN_FILE: tokenFile });
  const cut = deferred<KediError>();
  const { pay, paid } = till();
  model.script(pay42, "Paid.");
  await connect({ onDisconnect: cut.resolve }).run(
    using(pay),
    {},
    {
      async approver() {
        writeFileSync(tokenFile, "kedi_second\n");
        admit("kedi_second");
        await cut;
        return allow();
      },
    },
  );
  assert.deepEqual([(await cut).reason, paid], ["CREDENTIALS_EXPIRED", [42]]);
});
