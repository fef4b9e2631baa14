import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv4 } from "node:net";

import { type ChannelCredentials, credentials, status } from "@grpc/grpc-js";

import { KediError, messageOf } from "./errors.js";

/** Who the client is, and whom it trusts. What is left out comes from the environment. */
export interface Credentials {
  /** An API key or a JWT, or a function that is asked for one before each call. Default: KEDI_TOKEN. */
  token?: string | (() => string | Promise<string>);
  /** A file that holds the token, and is read before each call. Default: KEDI_TOKEN_FILE. */
  tokenFile?: string;
  /** Uses TLS, with the system's roots. `ca` and `cert` imply it. Default: KEDI_TLS. */
  tls?: boolean;
  /** The PEM file of the authority that signed the daemon's certificate. Default: KEDI_CA. */
  ca?: string;
  /** The PEM file of a client certificate. Default: KEDI_CERT. */
  cert?: string;
  /** The PEM file of that certificate's key. Default: KEDI_KEY. */
  key?: string;
  /** Permits a token to go without TLS to an address that is not loopback. Default: KEDI_PLAINTEXT. */
  plaintext?: boolean;
}

/** What a connection needs of its credentials. */
export interface Access {
  channel: ChannelCredentials;
  token?: () => Promise<string>;
}

/** Settles the credentials for a list of addresses, and throws a TypeError if they make no sense. */
export function access(options: Credentials, addresses: string[]): Access {
  const { ca = setting("KEDI_CA"), cert = setting("KEDI_CERT"), key = setting("KEDI_KEY") } = options;
  if (!cert !== !key) throw new TypeError("a client certificate and its key go together");
  const tls = (options.tls ?? flag("KEDI_TLS")) || Boolean(ca) || Boolean(cert);
  const token = tokenSource(options);

  const remote = addresses.find((address) => !isLoopback(address));
  if (token && remote && !tls && !(options.plaintext ?? flag("KEDI_PLAINTEXT"))) {
    throw new TypeError(`a token would go to ${remote} in clear: set KEDI_TLS or KEDI_CA, or else KEDI_PLAINTEXT`);
  }
  const read = (path?: string): Buffer | null => (path ? readFileSync(path) : null);
  return {
    channel: tls ? credentials.createSsl(read(ca), read(key), read(cert)) : credentials.createInsecure(),
    token,
  };
}

function tokenSource(options: Credentials): Access["token"] {
  const { token, tokenFile } =
    options.token === undefined && options.tokenFile === undefined
      ? { token: setting("KEDI_TOKEN"), tokenFile: setting("KEDI_TOKEN_FILE") }
      : options;
  if (token && tokenFile) throw new TypeError("give a token or a token file, not both");
  const source = tokenFile ? () => readFile(tokenFile, "utf8") : token;
  if (!source) return undefined;

  return async () => {
    try {
      const text = (typeof source === "string" ? source : await source()).trim();
      // The transport's own complaint would quote the token.
      if (!/^[!-~]+$/.test(text)) throw new Error("it is empty, or is not one word of ASCII");
      return text;
    } catch (cause) {
      const message = `the token cannot be used: ${messageOf(cause)}`;
      throw new KediError({ code: status.UNAUTHENTICATED, reason: "UNAUTHENTICATED", message }, { cause });
    }
  };
}

export function isLoopback(address: string): boolean {
  const host = address.replace(/:\d+$/, "");
  return host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
}

/** Returns a variable of the environment, unless it is empty. */
export function setting(name: string): string | undefined {
  return process.env[name] === "" ? undefined : process.env[name];
}

function flag(name: string): boolean {
  const text = setting(name) ?? "false";
  if (/^(1|true|yes|on)$/i.test(text)) return true;
  if (/^(0|false|no|off)$/i.test(text)) return false;
  throw new TypeError(`${name} must be true or false, not ${JSON.stringify(text)}`);
}
