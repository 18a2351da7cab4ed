import type * as adk from "@google/adk";

import type { SaveRequest } from "../artifacts.js";
import { Client } from "../client.js";
import { Code, CtxstoreError, unless } from "../error.js";
import type * as pb from "../gen/ctxstore/artifact/v1/artifact_pb.js";
import { pages } from "../pages.js";
import type { ClientOptions } from "../settings.js";
import { encoding, keyOf } from "./wire.js";

export interface ArtifactServiceOptions extends ClientOptions {
  /** The policy category of artifacts that name none in `customMetadata.category`. */
  category?: string;
  /** How every artifact is kept. */
  save?: Pick<SaveRequest, "sensitive" | "retention" | "ttl" | "maxVersions">;
}

// ADK does not export these two.
type Part = adk.SaveArtifactRequest["artifact"];
type Version = NonNullable<Awaited<ReturnType<adk.BaseArtifactService["getArtifactVersion"]>>>;

const NOT_FOUND = "ARTIFACT_NOT_FOUND";

/** ADK's artifacts, kept in ctxstore. */
export class ArtifactService implements adk.BaseArtifactService {
  /** For the RPCs that ADK has no method for. */
  readonly client: Client;
  readonly #options: ArtifactServiceOptions;

  constructor(options: ArtifactServiceOptions = {}) {
    this.client = new Client(options);
    this.#options = options;
  }

  async saveArtifact(request: adk.SaveArtifactRequest): Promise<number> {
    const { customMetadata } = request;
    const { artifact } = await this.client.saveArtifact({
      ...this.#options.save,
      ...named(request),
      ...fromPart(request.artifact),
      metadataJson: customMetadata && JSON.stringify(customMetadata),
      category: customMetadata?.category ? undefined : this.#options.category,
    });
    return Number(artifact!.version);
  }

  async loadArtifact(request: adk.LoadArtifactRequest): Promise<Part | undefined> {
    const reply = await unless(NOT_FOUND, this.client.loadArtifact(versioned(request)));
    return reply && toPart(reply);
  }

  async getArtifactVersion(request: adk.LoadArtifactRequest): Promise<Version | undefined> {
    const found = await unless(NOT_FOUND, this.client.artifacts.getArtifactVersion(versioned(request)));
    return found && toVersion(found);
  }

  async listArtifactKeys(request: adk.ListArtifactKeysRequest): Promise<string[]> {
    const names = [];
    for await (const page of pages(this.client.artifacts.listArtifacts, { ...keyOf(request), namesOnly: true })) {
      names.push(...page.artifacts.map((artifact) => artifact.name));
    }
    // ADK sorts by UTF-16, and the server by UTF-8.
    return names.sort();
  }

  async listVersions(request: adk.ListVersionsRequest): Promise<number[]> {
    return (await this.#versions(request, true)).map((found) => Number(found.version));
  }

  async listArtifactVersions(request: adk.ListVersionsRequest): Promise<Version[]> {
    return (await this.#versions(request, false)).map(toVersion);
  }

  async deleteArtifact(request: adk.DeleteArtifactRequest): Promise<void> {
    await this.client.artifacts.deleteArtifact(named(request));
  }

  close(): void {
    this.client.close();
  }

  async #versions(request: adk.ListVersionsRequest, namesOnly: boolean): Promise<pb.ArtifactVersion[]> {
    const versions = [];
    for await (const page of pages(this.client.artifacts.listArtifactVersions, { ...named(request), namesOnly })) {
      versions.push(...page.versions);
    }
    return versions;
  }
}

function named(request: adk.ListVersionsRequest) {
  return { ...keyOf(request), name: request.filename, encoding };
}

function versioned(request: adk.LoadArtifactRequest) {
  // A version may come from a model's JSON, where null means none.
  return { ...named(request), version: request.version == null ? undefined : BigInt(request.version) };
}

function fromPart({ inlineData, text, fileData }: Part): Pick<SaveRequest, "content" | "mimeType" | "displayName"> {
  if (inlineData) {
    const { data = "", mimeType, displayName } = inlineData;
    // Node would skip what is not base64, and store other bytes than were meant.
    if (/[^\w\s+/=-]/.test(data)) {
      throw invalid("artifact.inlineData.data: must be base64");
    }
    return { content: { case: "data", value: Buffer.from(data, "base64") }, mimeType, displayName };
  }
  if (typeof text === "string") {
    const exact = text.isWellFormed();
    return { content: exact ? { case: "text", value: text } : { case: "textJson", value: JSON.stringify(text) } };
  }
  if (fileData) {
    const { fileUri = "", mimeType, displayName } = fileData;
    return { content: { case: "uri", value: fileUri }, mimeType, displayName };
  }
  throw invalid("artifact: must have inlineData, text or fileData");
}

function toPart({ artifact, content }: pb.LoadArtifactResponse): Part {
  const { mimeType, displayName } = artifact!;
  const described = { ...(mimeType && { mimeType }), ...(displayName && { displayName }) };
  switch (content.case) {
    case "data": {
      const { buffer, byteOffset, byteLength } = content.value;
      return { inlineData: { data: Buffer.from(buffer, byteOffset, byteLength).toString("base64"), ...described } };
    }
    case "uri":
      return { fileData: { fileUri: content.value, ...described } };
    case "textJson":
      return { text: JSON.parse(content.value) as string };
    default:
      return { text: content.value };
  }
}

function toVersion({ version, canonicalUri, metadataJson, mimeType }: pb.ArtifactVersion): Version {
  return {
    version: Number(version),
    canonicalUri,
    customMetadata: metadataJson ? (JSON.parse(metadataJson) as Record<string, unknown>) : undefined,
    mimeType: mimeType || undefined,
  };
}

function invalid(message: string): CtxstoreError {
  return new CtxstoreError(Code.INVALID_ARGUMENT, "INVALID_FIELD", message);
}
