import type { MessageInitShape } from "@bufbuild/protobuf";
import type * as z from "zod/v4/core";

import type { McpServerSchema } from "./gen/kedi/v1/tool_pb.js";
import type { Hooks } from "./hook.js";
import type { Tool, ToolsetTool } from "./tool.js";

/**
 * What becomes of a risky call. The policy that applies is the first that is set of the tool's, its
 * capability's, the source's, the query's and the run's.
 */
export type Policy = "allow" | "ask" | "deny";

/** What a query, a profile and a capability may each bring. */
interface Equipment {
  tools?: readonly (Tool | ToolsetTool)[];
  /** Servers whose tools are offered. One with only a `name` is the operator's server of that name. */
  mcpServers?: MessageInitShape<typeof McpServerSchema>[];
  approval?: Policy;
  hooks?: Hooks;
  /** As `> requires:`. */
  requires?: string[];
}

/** The configuration that source starts from. */
export interface Options extends Equipment {
  /** "provider:name", or one of the daemon's aliases. */
  model?: string;
  adapter?: string;
  effort?: "minimal" | "low" | "medium" | "high" | "xhigh";
  instructions?: string;
  /** Has the keys of `> settings:`. */
  settings?: Record<string, unknown>;
  skills?: boolean;
  artifacts?: boolean;
}

/** Where a query's source is. */
type Body =
  | {
      /** Statements, as in the body of a procedure. */
      source: string;
      file?: never;
      stored?: never;
    }
  | {
      /** The one of `files` that runs, as a whole program. */
      file: string;
      source?: never;
      stored?: never;
    }
  | {
      /** A stored program that has the query, as "triage" or "triage@3". The rest then only supplies types and functions. */
      stored: string;
      source?: never;
      file?: never;
    };

export type QueryDefinition<Parameters extends z.$ZodObject, Returns extends z.$ZodType> = Options &
  Body & {
    name: string;
    description?: string;
    parameters?: Parameters;
    /** What the result must meet. Default: anything. */
    returns?: Returns;
    /** The types that source may name. */
    types?: Record<string, z.$ZodType>;
    /** More names for source: each a tool, a capability, a profile, or a value that has a JSON form. */
    env?: Record<string, unknown>;
    /** Modules and data, by relative path with forward slashes. */
    files?: Record<string, string | Uint8Array>;
  };

/** Kedi source with typed parameters and a typed result. Its `tools` are registered: source offers them with `> use:`. */
export type Query<Parameters extends z.$ZodObject = z.$ZodObject, Returns extends z.$ZodType = z.$ZodType> = Readonly<
  QueryDefinition<Parameters, Returns>
> & { readonly [Symbol.toStringTag]: "Query" };

export interface CapabilityDefinition extends Equipment {
  name: string;
  identity?: string;
  /** What the model reads when it decides whether to load a deferred capability. */
  description?: string;
  instructions?: string;
  capabilities?: readonly Capability[];
  subagents?: readonly Profile[];
  /** Holds all this back until the model loads the capability. */
  defer?: boolean;
}

/** A bundle of guidance, tools, and the policy and hooks for those tools alone. */
export interface Capability extends Readonly<CapabilityDefinition> {
  readonly [Symbol.toStringTag]: "Capability";
}

export interface ProfileDefinition extends Options {
  name: string;
  /** Tells a parent's model what the subagent is for. */
  description?: string;
  capabilities?: readonly Capability[];
  subagents?: readonly Profile[];
  maxAgents?: number;
  workflow?: string;
  /** The type of a subagent's result. */
  output?: z.$ZodType;
}

/** A named configuration, for `> use:` to apply or for a subagent to have. Its `tools` are offered. */
export interface Profile extends Readonly<ProfileDefinition> {
  readonly [Symbol.toStringTag]: "Profile";
}

/** Defines a query. */
export function query<Parameters extends z.$ZodObject, Returns extends z.$ZodType>(
  definition: QueryDefinition<Parameters, Returns>,
): Query<Parameters, Returns> {
  return { ...definition, [Symbol.toStringTag]: "Query" };
}

/** Defines a capability. Name it in a query's `env`, and apply it with `> use:`. */
export function capability(definition: CapabilityDefinition): Capability {
  return { ...definition, [Symbol.toStringTag]: "Capability" };
}

/** Defines a profile. Name it in a query's `env`, or among a capability's `subagents`. */
export function profile(definition: ProfileDefinition): Profile {
  return { ...definition, [Symbol.toStringTag]: "Profile" };
}
