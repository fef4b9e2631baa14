import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";

import { type Access, access, type Credentials, isLoopback, setting } from "./credentials.js";
import { cancelled, isPutOff, type KediError, statusError, unavailable } from "./errors.js";
import { maxMessageBytes } from "./json.js";
import { firstDelayMs, maxDelayMs, Outage } from "./outage.js";
import { onAbort } from "./signals.js";

export interface ClientOptions extends Credentials {
  /**
   * The daemon, as "host:port". For replicas, give a DNS name that has several addresses, or several
   * addresses with commas between. Default: KEDI_SERVER, or else "127.0.0.1:7450".
   */
  server?: string;
  /** Is told why a call has begun to reconnect. */
  onDisconnect?: (cause: KediError) => void;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** The W3C "traceparent" and "tracestate" of the work that the call is part of. */
  traceContext?: Readonly<Record<string, string>>;
}

type Method<In extends DescMessage, Out extends DescMessage> = DescMethod & { input: In; output: Out };

/** A call in progress. Iterating gives the daemon's messages, and throws a KediError if the call fails. */
export interface Stream<In extends DescMessage, Out extends DescMessage> extends AsyncIterable<MessageShape<Out>> {
  /** Whether there was a connection to make the call on. */
  readonly reached: boolean;
  /** Returns false if the stream takes no more. */
  send(message: MessageInitShape<In>): boolean;
  /** Half-closes. */
  end(): void;
  /** Ends the call, and the iteration without an error. */
  hangUp(): void;
}

/** The channels to a daemon's replicas, and the credentials for each call. */
export class Connection {
  readonly #replicas: grpc.Client[];
  readonly #access: Access;
  readonly #onDisconnect: ClientOptions["onDisconnect"];
  readonly #closing = new AbortController();
  #turn = 0;

  constructor(options: ClientOptions) {
    const addresses = (options.server ?? setting("KEDI_SERVER") ?? "127.0.0.1:7450").split(",").map((a) => a.trim());
    this.#access = access(options, addresses);
    this.#onDisconnect = options.onDisconnect;
    this.#replicas = addresses.map(
      (address) =>
        new grpc.Client(address, this.#access.channel, {
          "grpc.service_config": '{"loadBalancingConfig": [{"round_robin": {}}]}',
          "grpc.max_receive_message_length": maxMessageBytes,
          "grpc.max_send_message_length": maxMessageBytes,
          "grpc.initial_reconnect_backoff_ms": firstDelayMs,
          "grpc.max_reconnect_backoff_ms": maxDelayMs,
          // A stream may be silent for days, so only a ping shows that its daemon has frozen.
          "grpc.keepalive_time_ms": 10_000,
          "grpc.keepalive_timeout_ms": 10_000,
          "grpc.enable_http_proxy": isLoopback(address) ? 0 : 1,
          "grpc.use_local_subchannel_pool": 1,
        }),
    );
  }

  outage(): Outage {
    return new Outage(this.#onDisconnect);
  }

  close(): void {
    this.#closing.abort(new Error("the client is closed"));
    for (const replica of this.#replicas) replica.close();
  }

  /** Makes a call of any kind, since on the wire every call is a pair of streams, and sends its first message. */
  async open<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    first: MessageInitShape<In>,
    { signal, traceContext }: CallOptions = {},
  ): Promise<Stream<In, Out>> {
    const signals = [signal, this.#closing.signal];
    const check = (): void => {
      const aborted = signals.find((s) => s?.aborted);
      if (aborted) throw cancelled(aborted.reason);
    };
    const ready = await this.#pick(check);
    const metadata = new grpc.Metadata();
    for (const key of ["traceparent", "tracestate"]) {
      if (traceContext?.[key]) metadata.set(key, traceContext[key]);
    }
    if (this.#access.token) metadata.set("authorization", `Bearer ${await this.#access.token()}`);
    check();

    const serialize = (message: MessageInitShape<In>): Buffer =>
      Buffer.from(toBinary<In>(method.input, create<In>(method.input, message)));
    const request = serialize(first);
    // A call on a channel that has failed says why it has.
    const call = (ready ?? this.#next(this.#replicas)).makeBidiStreamRequest(
      `/${method.parent.typeName}/${method.name}`,
      (bytes: Buffer) => bytes,
      (bytes) => fromBinary<Out>(method.output, bytes),
      metadata,
    );
    let over = false;
    let hungUp = false;
    const hangUp = (): void => {
      hungUp = true;
      call.cancel();
    };
    const listeners = signals.map((s) => onAbort(s, hangUp));
    call.on("error", () => undefined); // Only an iteration that still goes on needs to hear of it.
    call.on("status", () => {
      over = true;
      for (const remove of listeners) remove();
    });
    call.write(request);
    if (method.methodKind !== "bidi_streaming") call.end();

    return {
      reached: ready !== undefined,
      send(message) {
        if (over || hungUp || !call.writable) return false;
        call.write(serialize(message));
        return true;
      },
      end: () => call.end(),
      hangUp,
      async *[Symbol.asyncIterator]() {
        try {
          yield* call as AsyncIterable<MessageShape<Out>>;
        } catch (error) {
          check();
          if (!hungUp) throw statusError(error as grpc.ServiceError);
        } finally {
          call.cancel();
        }
      },
    };
  }

  /** Makes a unary call, and makes it again if the daemon puts it off. */
  async call<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    request: MessageInitShape<In>,
    options?: CallOptions,
  ): Promise<MessageShape<Out>> {
    for (const outage = new Outage(); ;) {
      try {
        return await only(await this.open(method, request, options));
      } catch (error) {
        if (!isPutOff(error) || outage.isLong(error)) throw error;
        await outage.pause(error, options?.signal);
      }
    }
  }

  /** Returns a replica that is connected, or nothing once all have failed to connect. */
  async #pick(check: () => void): Promise<grpc.Client | undefined> {
    const { READY, TRANSIENT_FAILURE } = grpc.connectivityState;
    for (;;) {
      check();
      const state = (replica: grpc.Client): grpc.connectivityState => replica.getChannel().getConnectivityState(true);
      const hopeful = this.#replicas.filter((replica) => state(replica) !== TRANSIENT_FAILURE);
      const ready = hopeful.filter((replica) => state(replica) === READY);
      if (ready.length > 0) return this.#next(ready);
      if (hopeful.length === 0) return undefined;
      await new Promise((changed) => {
        for (const replica of hopeful) {
          replica.getChannel().watchConnectivityState(state(replica), Date.now() + firstDelayMs, changed);
        }
      });
    }
  }

  #next(replicas: grpc.Client[]): grpc.Client {
    // eslint-disable-next-line @typescript-eslint/no-non-null-assertion -- There is always one.
    return replicas[this.#turn++ % replicas.length]!;
  }
}

/** Returns the response of a unary call. */
export async function only<T>(stream: AsyncIterable<T>): Promise<T> {
  let response: T | undefined;
  for await (response of stream);
  if (response === undefined) throw unavailable("the daemon sent no response");
  return response;
}

/** Puts a name in its collection, unless it is there or is empty. */
export function qualify(collection: string, name = ""): string {
  return name === "" || name.startsWith(collection) ? name : collection + name;
}
