import { create, type MessageInitShape as Init } from "@bufbuild/protobuf";
import { type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import * as z from "zod/v4/core";

import * as api from "./api.js";
import { qualify } from "./connection.js";
import { invalidProgram, messageOf } from "./errors.js";
import { type Hook, hookPoints, type Hooks } from "./hook.js";
import { encode } from "./json.js";
import type { Capability, Options, Policy, Profile, Query } from "./program.js";
import type { Tool, ToolsetTool } from "./tool.js";
import { Types } from "./types.js";

const policies = { allow: api.Policy.ALLOW, ask: api.Policy.ASK, deny: api.Policy.DENY };
const risks = { read_only: api.Risk.READ_ONLY, mutating: api.Risk.MUTATING, sensitive: api.Risk.SENSITIVE };

/**
 * Queries and tools as the daemon takes them, and the functions that stay behind.
 * The same definitions always give the same message, so that the daemon finds it in its cache.
 */
export class Definition {
  readonly program = create(api.ProgramSchema);
  readonly tools = new Map<string, Tool>();
  readonly hooks = new Map<string, Hook>();
  readonly #types: Types;
  readonly #seen = new Map<string, object>();

  constructor(queries: readonly Query[], tools: readonly Tool[] = []) {
    this.#types = new Types(queries.flatMap((query) => Object.entries(query.types ?? {})));
    for (const query of queries) this.#query(query);
    for (const tool of tools) this.#tool(tool);
    this.program.types = this.#types.messages.map((type) => create(api.TypeSchema, type));
  }

  #query(query: Query): void {
    const { name, description, parameters, returns, file, source = "" } = query;
    for (const [path, content] of Object.entries(query.files ?? {})) {
      const data = Buffer.from(content);
      const known = this.program.files[path]?.content;
      if (known?.case === "data" && !data.equals(known.value))
        throw invalidProgram(`two different files are named ${path}`);
      this.program.files[path] = create(api.FileSchema, { content: { case: "data", value: data } });
    }
    const message = create(api.QuerySchema, {
      name,
      description,
      body: file ? { case: "file", value: file } : { case: "source", value: dedent(source) },
      parameters: parameters && this.#types.fields(parameters, name),
      returns: returns && this.#types.annotation(returns, `${name}.result`),
      options: this.#options(query, `queries/${name}`),
      env: Object.fromEntries(Object.entries(query.env ?? {}).map(([key, value]) => [key, this.#binding(key, value)])),
    });
    this.program.queries.push(message);
  }

  #options(options: Options, owner: string): Init<typeof api.OptionsSchema> {
    const { model, adapter, effort, instructions, settings, requires, mcpServers, skills, artifacts } = options;
    return {
      ...{ model, adapter, effort, instructions, requires, mcpServers, skills, artifacts },
      settings: settings && json(settings, "settings"),
      tools: options.tools?.map((tool) => this.#tool(tool)),
      approval: policy(options.approval),
      hooks: this.#hooks(options.hooks, owner),
    };
  }

  #binding(name: string, value: unknown): Init<typeof api.BindingSchema> {
    if (value instanceof z.$ZodType) return { target: { case: "type", value: this.#types.name(value, name) } };
    switch ((value as Partial<Tool | Capability | Profile> | undefined)?.[Symbol.toStringTag]) {
      case "Tool":
        return { target: { case: "tool", value: this.#tool(value as Tool) } };
      case "Capability":
        return { target: { case: "capability", value: this.#capability(value as Capability) } };
      case "Profile":
        return { target: { case: "profile", value: this.#profile(value as Profile) } };
      default:
        return { target: { case: "value", value: json(value, `env.${name}`) } };
    }
  }

  /** Reports whether a definition is met for the first time. */
  #first(kind: string, definition: { name: string }): boolean {
    const key = `${kind} are named ${definition.name}`;
    const seen = this.#seen.get(key);
    if (seen && seen !== definition) throw invalidProgram(`two different ${key}`);
    this.#seen.set(key, definition);
    return !seen;
  }

  /** Adds a definition to the program, once, and returns its name. So do the next two. */
  #tool(tool: Tool | ToolsetTool): string {
    const { name, description, alwaysAsk, retries, retryOn, sequential } = tool;
    if (!this.#first("tools", tool)) return name;
    const common = {
      ...{ name, description, alwaysAsk, retries, sequential },
      risk: lookUp(risks, tool.risk, "risk"),
      approval: policy(tool.approval),
      retryOn: retryOn && { classes: retryOn.map((error) => (typeof error === "string" ? error : className(error))) },
      timeout: duration(tool.timeoutMs),
    };
    if ("toolset" in tool) {
      this.program.tools.push(create(api.ToolSchema, { ...common, toolset: qualify("toolsets/", tool.toolset) }));
      return name;
    }
    const message = create(api.ToolSchema, {
      ...common,
      parameters: tool.parameters && this.#types.fields(tool.parameters, name),
      returns: tool.returns && this.#types.annotation(tool.returns, `${name}.result`),
      idempotent: tool.idempotent,
    });
    this.program.tools.push(message);
    this.tools.set(name, tool);
    return name;
  }

  #capability(capability: Capability): string {
    const { name, identity, description, instructions, mcpServers, requires, defer } = capability;
    if (!this.#first("capabilities", capability)) return name;
    const message = create(api.CapabilitySchema, {
      ...{ name, identity, description, instructions, mcpServers, requires, defer },
      tools: capability.tools?.map((tool) => this.#tool(tool)),
      capabilities: capability.capabilities?.map((nested) => this.#capability(nested)),
      subagents: capability.subagents?.map((profile) => this.#profile(profile)),
      approval: policy(capability.approval),
      hooks: this.#hooks(capability.hooks, `capabilities/${name}`),
    });
    this.program.capabilities.push(message);
    return name;
  }

  #profile(profile: Profile): string {
    const { name, description, maxAgents, workflow, output } = profile;
    if (!this.#first("profiles", profile)) return name;
    const message = create(api.ProfileSchema, {
      ...{ name, description, maxAgents, workflow },
      options: this.#options(profile, `profiles/${name}`),
      capabilities: profile.capabilities?.map((capability) => this.#capability(capability)),
      subagents: profile.subagents?.map((subagent) => this.#profile(subagent)),
      output: output && this.#types.annotation(output, `${name}.output`),
    });
    this.program.profiles.push(message);
    return name;
  }

  /** A hook is named after its owner, so that any process with the same definitions can answer for it. */
  #hooks(hooks: Hooks = {}, owner: string): Init<typeof api.HookSchema>[] {
    return hookPoints.flatMap(([key, point]) => {
      const hook = hooks[key];
      if (!hook) return [];
      this.hooks.set(`${owner}/${key}`, hook);
      return { name: `${owner}/${key}`, point, timeout: duration(hooks.timeoutMs) };
    });
  }
}

export function policy(name: Policy | undefined): api.Policy | undefined {
  return lookUp(policies, name, "policy");
}

export function duration(ms: number | undefined): Duration | undefined {
  return ms === undefined ? undefined : durationFromMs(Math.ceil(ms));
}

/** Refuses a misspelling, which would otherwise leave a weaker default in force. */
function lookUp<T>(table: Record<string, T>, name: string | undefined, what: string): T | undefined {
  if (name === undefined || Object.hasOwn(table, name)) return table[name ?? ""];
  throw invalidProgram(`a ${what} is one of ${Object.keys(table).join(", ")}, not ${JSON.stringify(name)}`);
}

/** The daemon knows the class of all errors by Python's name. */
function className(error: { name: string }): string {
  return error === Error ? "Exception" : error.name;
}

function json(value: unknown, name: string): string {
  try {
    return encode(value, name);
  } catch (error) {
    throw invalidProgram(messageOf(error));
  }
}

/** Lets source in a template literal be indented with the code around it. */
function dedent(source: string): string {
  const lines = source.replace(/^[ \t]*\r?\n/, "").split("\n");
  const margin = lines.reduce((least, line) => (line.trim() ? Math.min(least, line.search(/\S/)) : least), Infinity);
  return lines.map((line) => line.slice(margin)).join("\n");
}
