/** Artifacts of any size that fits in memory: one message where that is enough, and a stream otherwise. */

import { create, type MessageInitShape } from "@bufbuild/protobuf";

import { unless } from "./error.js";
import * as pb from "./gen/ctxstore/artifact/v1/artifact_pb.js";
import type { CallOptions, Stub } from "./rpc.js";

type Artifacts = Stub<typeof pb.ArtifactService>;
export type SaveRequest = Omit<MessageInitShape<typeof pb.SaveArtifactRequestSchema>, "$typeName">;
export type LoadRequest = Omit<MessageInitShape<typeof pb.LoadArtifactRequestSchema>, "$typeName">;

/** Just under a power of two, since the encoder doubles its buffer until the whole message fits. */
const PIECE_BYTES = (1 << 20) - 64;

export function save(stub: Artifacts, request: SaveRequest, options?: CallOptions): Promise<pb.SaveArtifactResponse> {
  const { content } = request;
  if (!content?.case || content.case === "uri" || content.value.length <= PIECE_BYTES) {
    return stub.saveArtifact(request, options);
  }
  const bytes = content.case === "data" ? content.value : Buffer.from(content.value);
  const empty = { ...content, value: content.value.slice(0, 0) } as typeof content;
  const messages: MessageInitShape<typeof pb.UploadArtifactRequestSchema>[] = [
    { save: { ...request, content: empty } },
  ];
  for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
    messages.push({ data: bytes.subarray(start, start + PIECE_BYTES), last: start + PIECE_BYTES >= bytes.length });
  }
  return stub.uploadArtifact(messages, options);
}

export async function load(
  stub: Artifacts,
  request: LoadRequest,
  options?: CallOptions,
): Promise<pb.LoadArtifactResponse> {
  const small = await unless("ARTIFACT_TOO_LARGE", stub.loadArtifact(request, options));
  if (small) {
    return small;
  }
  const reply = create(pb.LoadArtifactResponseSchema);
  const pieces = [];
  for await (const message of stub.downloadArtifact(request, options)) {
    reply.artifact ??= message.artifact;
    pieces.push(message.data);
  }
  const data = Buffer.concat(pieces);
  const isRange = Boolean(request.offset) || request.length !== undefined;
  const kind = isRange ? pb.Kind.BYTES : reply.artifact?.kind;
  if (kind === pb.Kind.POINTER) {
    // A newer version came between the two calls.
    reply.content = { case: "uri", value: reply.artifact!.uri };
  } else if (kind === pb.Kind.BYTES) {
    reply.content = { case: "data", value: data };
  } else {
    reply.content = { case: kind === pb.Kind.TEXT ? "text" : "textJson", value: data.toString() };
  }
  return reply;
}
