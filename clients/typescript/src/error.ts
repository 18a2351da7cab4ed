import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { AnySchema, DurationSchema, durationMs } from "@bufbuild/protobuf/wkt";
import { status as Code, type StatusObject } from "@grpc/grpc-js";

export { Code };

/** A call that failed. Match on `reason`; the message is for people. */
export class CtxstoreError extends Error {
  override readonly name = "CtxstoreError";

  constructor(
    /** The gRPC status code. */
    readonly code: Code,
    /** Such as "SESSION_NOT_FOUND". If no service answered, the code's name, such as "UNAVAILABLE". */
    readonly reason: string,
    message: string,
    /** Such as the `current_revision` of a STALE_REVISION. */
    readonly metadata: Record<string, string> = {},
    /** Set if the server says that waiting this long may help. */
    readonly retryAfterMs?: number,
  ) {
    super(`${reason}: ${message}`);
  }
}

/** Gives `undefined` in place of a failure with this reason. */
export async function unless<T>(reason: string, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof CtxstoreError && error.reason === reason) {
      return undefined;
    }
    throw error;
  }
}

/** Reads the ErrorInfo and RetryInfo of a google.rpc.Status. */
export function fromStatus({ code, details, metadata: trailers }: StatusObject): CtxstoreError {
  let reason = Code[code];
  let retryAfterMs: number | undefined;
  const metadata: Record<string, string> = {};
  const [status] = trailers.get("grpc-status-details-bin");
  for (const detail of status instanceof Buffer ? field(status, 3) : []) {
    const { typeUrl, value } = fromBinary(AnySchema, detail);
    if (typeUrl.endsWith("/google.rpc.ErrorInfo")) {
      reason = text(value, 1);
      for (const entry of field(value, 3)) {
        metadata[text(entry, 1)] = text(entry, 2);
      }
    } else if (typeUrl.endsWith("/google.rpc.RetryInfo")) {
      retryAfterMs = field(value, 1).map((delay) => durationMs(fromBinary(DurationSchema, delay)))[0];
    }
  }
  return new CtxstoreError(code, reason, details, metadata, retryAfterMs);
}

/** The values of one length-delimited field of a message. */
function field(message: Uint8Array, number: number): Uint8Array[] {
  const values = [];
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const [found, type] = reader.tag();
    if (found === number && type === WireType.LengthDelimited) {
      values.push(reader.bytes());
    } else {
      reader.skip(type);
    }
  }
  return values;
}

function text(message: Uint8Array, number: number): string {
  return Buffer.concat(field(message, number)).toString();
}
