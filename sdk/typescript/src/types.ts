// Zod schemas as Kedi's types. What travels is a schema's input, since Zod parses it on arrival.

import type { MessageInitShape } from "@bufbuild/protobuf";
import * as z from "zod/v4/core";

import { checksOf, type Constraints, constraintsOf, isInteger } from "./constraints.js";
import { invalidProgram } from "./errors.js";
import type { FieldSchema, TypeSchema } from "./gen/kedi/v1/type_pb.js";
import { encode } from "./json.js";
import { defOf } from "./values.js";

type Field = MessageInitShape<typeof FieldSchema>;
type Type = Exclude<MessageInitShape<typeof TypeSchema>, { $typeName: string }>;

/** An annotation, and what narrows it. */
interface Narrowed {
  type: string;
  constraints?: Constraints;
}

/** Formats that Kedi has a type for. */
const formats: Partial<Record<string, string>> = { email: "Email", date: "date" };

const substitutes: Partial<Record<string, string>> = {
  tuple: "z.object() or z.array()",
  map: "z.record()",
  intersection: "extend()",
  custom: "z.unknown().refine()",
};

/** Names that a derived name must not take from the built-in types. */
const reserved =
  "Any None Regex Email HttpUrl FileUrl Decimal UUID List Set FrozenSet Dict Union Optional Literal Annotated Callable Type";

/** The types of one program. Each `path` says where a schema stands, for errors and for derived names. */
export class Types {
  readonly messages: Type[] = [];
  readonly #declared = new Map<z.$ZodType, string>();
  readonly #defined = new Map<z.$ZodType, string>();
  readonly #taken = new Set(reserved.split(" "));
  #unfolding = new Set<z.$ZodType>();

  /** Makes schemas visible to source, under their keys. This comes before any other use of them. */
  constructor(named: [string, z.$ZodType][]) {
    const unique = new Map<string, z.$ZodType>();
    for (const [name, schema] of named) {
      if ((unique.get(name) ?? schema) !== schema) throw invalidProgram(`two different types are named ${name}`);
      unique.set(name, schema);
      this.#taken.add(name);
      if (!this.#declared.has(identity(schema))) this.#declared.set(identity(schema), name);
    }
    for (const [name, schema] of unique) {
      const alias = this.annotation(schema, name);
      if (alias !== name) this.messages.push({ name, alias });
    }
  }

  /** Returns a schema in Kedi's type syntax, and defines the types that this names. */
  annotation(schema: z.$ZodType, path: string): string {
    if (this.#declared.has(identity(schema))) return this.name(schema, path);
    const { type, constraints } = this.#convert(schema, path);
    return constraints ? this.name(schema, path) : type;
  }

  /** Returns the name of the type that a schema is, and defines that type if it is new. */
  name(schema: z.$ZodType, path: string): string {
    const known = this.#defined.get(identity(schema));
    if (known) return known;
    const declared = this.#declared.get(identity(schema));
    const { id, description } = z.globalRegistry.get(identity(schema)) ?? {};
    const name = declared ?? this.#derive(id ?? path);
    this.#defined.set(identity(schema), name);

    const message: Type = { name, description: description ?? descriptionOf(schema), inject: declared !== undefined };
    if (defOf(schema).type === "object") {
      const outer = this.#unfolding;
      this.#unfolding = new Set();
      message.fields = this.fields(schema, declared ?? path);
      this.#unfolding = outer;
    } else {
      const { type, constraints } = this.#convert(schema, path);
      Object.assign(message, { alias: type, constraints });
    }
    this.messages.push(message);
    return name;
  }

  /** Returns the fields of an object, or the parameters that it stands for. */
  fields(schema: z.$ZodType, path: string): Field[] {
    const def = defOf(schema);
    if (def.type !== "object") throw invalidProgram(`${path} must be a z.object(), not z.${def.type}()`);
    if (def.catchall && defOf(def.catchall).type !== "never") {
      throw invalidProgram(`${path}: an object that keeps unknown keys cannot travel; use z.record()`);
    }
    return Object.entries(def.shape).map(([name, field]) => {
      const where = `${path}.${name}`;
      let { type, constraints } = this.#narrowed(field, where);
      let defaultValue = defaultOf(field, where);
      // Kedi has no missing values, so None stands for one.
      if (defaultValue === undefined && field._zod.optin && defOf(field).type !== "catch") {
        ({ type, constraints } = nullable({ type, constraints }));
        defaultValue = "null";
      }
      return { name, description: descriptionOf(field), type, constraints, defaultValue };
    });
  }

  #narrowed(schema: z.$ZodType, path: string): Narrowed {
    return this.#declared.has(identity(schema)) ? { type: this.name(schema, path) } : this.#convert(schema, path);
  }

  #convert(schema: z.$ZodType, path: string): Narrowed {
    const def = defOf(schema);
    const checks = checksOf(schema);
    const checked = (type: string, more?: Constraints): Narrowed => {
      const constraints = { ...constraintsOf(checks), ...more };
      return Object.values(constraints).some((value) => value !== undefined) ? { type, constraints } : { type };
    };

    switch (def.type) {
      case "string": {
        const [only] = checks;
        const type = checks.length === 1 && only?.check === "string_format" && formats[only.format];
        return type ? { type } : checked("str");
      }
      case "template_literal":
        return { type: "str" };
      case "number":
        return isInteger(checks) ? checked("int") : checked("float", { allowInfNan: false });
      case "bigint":
        return checked("int");
      case "boolean":
        return { type: "bool" };
      case "date":
        return checked("datetime");
      case "null":
      case "undefined":
      case "void":
        return { type: "None" };
      case "any":
      case "unknown":
      case "transform":
        return { type: "Any" };
      case "enum":
      case "literal":
        return { type: `Literal[${Array.from(schema._zod.values ?? [], (v) => literal(v, path)).join(", ")}]` };
      case "object":
        return { type: this.name(schema, path) };
      case "array":
        return checked(`list[${this.annotation(def.element, `${path}.item`)}]`);
      case "set":
        return checked(`set[${this.annotation(def.valueType, `${path}.item`)}]`);
      case "record": {
        const key = this.annotation(def.keyType, `${path}.key`);
        return { type: `dict[${key}, ${this.annotation(def.valueType, `${path}.value`)}]` };
      }
      case "union":
        return { type: def.options.map((option, i) => this.annotation(option, `${path}.${i + 1}`)).join(" | ") };
      case "optional":
      case "nullable":
        return nullable(this.#narrowed(def.innerType, path));
      case "default":
      case "prefault":
      case "catch":
      case "nonoptional":
      case "readonly":
        return this.#narrowed(def.innerType, path);
      case "pipe":
        // Ahead of z.preprocess() anything may come, but the model does best with what follows it.
        return this.#narrowed(defOf(def.in).type === "transform" ? def.out : def.in, path);
      case "lazy": {
        // Only a record may contain itself. Any other cycle, as in z.json(), is Zod's to check.
        if (this.#unfolding.has(schema)) return { type: "Any" };
        this.#unfolding.add(schema);
        const inner = this.#convert((schema as z.$ZodLazy)._zod.innerType, path);
        this.#unfolding.delete(schema);
        return inner;
      }
      default: {
        const substitute = substitutes[def.type];
        throw invalidProgram(`${path}: z.${def.type}() cannot travel${substitute ? `; use ${substitute}` : ""}`);
      }
    }
  }

  #derive(path: string): string {
    const words = path.split(/[^A-Za-z0-9]+/).map((word) => word.charAt(0).toUpperCase() + word.slice(1));
    const base = words.join("").replace(/^(?![A-Z])/, "Type");
    let name = base;
    for (let n = 2; this.#taken.has(name); n++) name = `${base}_${n}`;
    this.#taken.add(name);
    return name;
  }
}

/** An object stays the same record when it is described or refined, though Zod makes a copy. */
function identity(schema: z.$ZodType): z.$ZodType {
  const { def, parent } = schema._zod;
  return def.type === "object" && parent ? identity(parent) : schema;
}

function nullable({ type, constraints }: Narrowed): Narrowed {
  return { type: /(^Any|(^|\| )None)$/.test(type) ? type : `${type} | None`, constraints };
}

function inner(schema: z.$ZodType): z.$ZodType | undefined {
  const def = defOf(schema);
  return "innerType" in def ? def.innerType : def.type === "pipe" ? def.in : undefined;
}

function descriptionOf(schema?: z.$ZodType): string | undefined {
  return schema && (z.globalRegistry.get(schema)?.description ?? descriptionOf(inner(schema)));
}

/** Returns a default in JSON text, so that the daemon fills it in, and an approver sees it. */
function defaultOf(schema: z.$ZodType | undefined, path: string): string | undefined {
  if (!schema) return undefined;
  const def = defOf(schema);
  if (def.type !== "default" && def.type !== "prefault") return defaultOf(inner(schema), path);

  const [value, again] = [def.defaultValue, def.defaultValue];
  let text;
  try {
    text = encode(def.type === "default" ? z.encode(def.innerType, value) : value, path);
  } catch {
    return undefined; // It is no valid input, as after a transform, so Zod must fill it in.
  }
  if (encode(value, path) !== encode(again, path)) {
    throw invalidProgram(`${path}: a default that differs each time cannot travel; use optional()`);
  }
  return text;
}

function literal(value: unknown, path: string): string {
  if (value === null || value === undefined) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "number" && !Number.isSafeInteger(value)) {
    throw invalidProgram(`${path}: the literal ${value} cannot travel, as it is not an integer`);
  }
  return encode(value, path);
}
