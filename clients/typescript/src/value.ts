import { create } from "@bufbuild/protobuf";

import { type Value, ValueSchema } from "./gen/ctxstore/common/v1/value_pb.js";

/** Whatever `JSON.stringify` takes, or a bigint. `undefined` becomes null. */
export function toValue(value: unknown): Value {
  const json = typeof value === "bigint" ? value.toString() : (JSON.stringify(value) ?? "null");
  return create(ValueSchema, { kind: { case: "json", value: json } });
}

/** An integer that a number cannot hold exactly is a bigint, unless it is inside an array or object. */
export function fromValue({ kind }: Value): unknown {
  if (kind.case === "integer" || (kind.case === "json" && /^-?\d+$/.test(kind.value))) {
    return Number.isSafeInteger(Number(kind.value)) ? Number(kind.value) : BigInt(kind.value);
  }
  return kind.case === "json" ? JSON.parse(kind.value) : kind.value;
}

/** For state and metadata. */
export function toValues(values: Record<string, unknown>): Record<string, Value> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, toValue(value)]));
}

export function fromValues(values: Record<string, Value>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, fromValue(value)]));
}
