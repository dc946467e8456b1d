// The safetensors format, read as a stream, so that each byte is copied once: from its chunk to its tensor's place.
import { blame, invalid } from "./failures.js";
import type { JsonObject } from "./json.js";
import { asList, asObject, asText, decodeText, isCount, isObject, parseJson, refuse } from "./json.js";

const PREFIX_BYTES = 8;
const MAX_HEADER_BYTES = 100_000_000; // the format's own limit

export interface StoredTensor {
  readonly name: string;
  /** As safetensors spells it: "F32", "BF16". */
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly bytes: number;
}

type Sink = (piece: Uint8Array, offset: number) => void;

/** Makes room for a tensor, and gives the function that fills it. */
export type Place = (tensor: StoredTensor) => Sink;

/** Hands out a stream's bytes by count. */
class Cursor {
  position = 0;
  private rest: Uint8Array = new Uint8Array();

  constructor(private readonly chunks: AsyncIterator<Uint8Array> | Iterator<Uint8Array>) {}

  /** False if the stream ends first. */
  async pour(count: number, sink?: Sink): Promise<boolean> {
    for (let done = 0; done < count; ) {
      if (this.rest.length === 0) {
        const next = await this.chunks.next();
        if (next.done) return false;
        this.rest = next.value;
      }
      const piece = this.rest.subarray(0, Math.min(count - done, this.rest.length));
      sink?.(piece, done);
      this.rest = this.rest.subarray(piece.length);
      this.position += piece.length;
      done += piece.length;
    }
    return true;
  }

  async take(count: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(count);
    if (await this.pour(count, (piece, offset) => bytes.set(piece, offset))) return bytes;
    throw invalid(`not a whole safetensors file: it ends after ${this.position} bytes, within its header`);
  }
}

async function readHeader(cursor: Cursor): Promise<JsonObject> {
  const prefix = await cursor.take(PREFIX_BYTES);
  if (String.fromCharCode(...prefix) === "version ")
    throw invalid("this is a Git LFS pointer; `git lfs pull` fetches the file itself");
  const length = new DataView(prefix.buffer).getBigUint64(0, true);
  if (length > MAX_HEADER_BYTES) throw invalid(`not a safetensors file: it states a header of ${length} bytes`);
  const text = await cursor.take(Number(length));
  try {
    return asObject(parseJson(decodeText(text)));
  } catch (error) {
    throw blame("the header", error);
  }
}

function readEntry(name: string, json: unknown): StoredTensor & { start: number } {
  const entry = asObject(json, "its entry");
  const dtype = asText(entry.dtype, "dtype");
  const shape = asList(entry.shape, "shape");
  if (!shape.every(isCount)) refuse("shape", shape, "a list of sizes");
  const [start, end] = asList(entry.data_offsets, "data_offsets");
  if (!isCount(start) || !isCount(end) || start > end) refuse("data_offsets", entry.data_offsets, "a start and an end");
  const bits = Number(/\d+/.exec(dtype)?.[0] ?? 8); // every type but BOOL has them in its name
  const bytes = Math.ceil(shape.reduce((product, size) => product * size, bits) / 8);
  if (end - start !== bytes) throw invalid(`data_offsets span ${end - start} bytes, but its shape needs ${bytes}`);
  return { name, dtype, shape, bytes, start };
}

/** Reads to the end of the stream, and gives the file's metadata. */
export async function readSafetensors(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  place: Place,
): Promise<JsonObject> {
  const stream = Symbol.asyncIterator in chunks ? chunks[Symbol.asyncIterator]() : chunks[Symbol.iterator]();
  try {
    const cursor = new Cursor(stream);
    const { __metadata__: metadata, ...entries } = await readHeader(cursor);
    const tensors = Object.entries(entries).map(([name, entry]) => {
      try {
        return readEntry(name, entry);
      } catch (error) {
        throw blame(`tensor "${name.slice(0, 200)}"`, error);
      }
    });
    const origin = cursor.position;
    for (const tensor of tensors.sort((a, b) => a.start - b.start || a.bytes - b.bytes)) {
      const gap = origin + tensor.start - cursor.position;
      if (gap < 0 && tensor.bytes > 0) throw invalid(`tensor "${tensor.name}" overlaps another`);
      const end = origin + tensor.start + tensor.bytes;
      const isWhole = (await cursor.pour(gap)) && (await cursor.pour(tensor.bytes, place(tensor)));
      if (!isWhole) throw invalid(`the file is cut short: tensor "${tensor.name}" should end at byte ${end}`);
    }
    await cursor.pour(Infinity);
    return isObject(metadata) ? metadata : {};
  } finally {
    await stream.return?.();
  }
}

/** Lays out a file. Gives its bytes with the header written, and each tensor's part of them, to be filled. */
export function layOutSafetensors(tensors: readonly StoredTensor[], metadata: Record<string, string>) {
  let end = 0;
  const entries = tensors.map(({ name, dtype, shape, bytes }) => {
    return [name, { dtype, shape, data_offsets: [end, (end += bytes)] }] as const;
  });
  const header = new TextEncoder().encode(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  const origin = PREFIX_BYTES + Math.ceil(header.length / 8) * 8; // padded with spaces, to align the data
  const file = new Uint8Array(origin + end).fill(0x20, PREFIX_BYTES, origin);
  new DataView(file.buffer).setBigUint64(0, BigInt(origin - PREFIX_BYTES), true);
  file.set(header, PREFIX_BYTES);
  return { file, parts: entries.map(([, entry]) => file.subarray(origin).subarray(...entry.data_offsets)) };
}
