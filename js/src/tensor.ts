// Tensors: on the host, in the caller's buffers, or in ours.
import { byteLength, dtypeOf, fromBytes, type HostArray, kindOf, storedLength, toBytes } from "./arrays.js";
import type { Engine } from "./engine.js";
import { invalid } from "./errors.js";
import { DTYPES, type Dtype } from "./generated/catalog.js";
import { Storage } from "./pool.js";
import { Resource } from "./resource.js";

/** Dense values on the host, in row-major order. */
export interface HostTensor {
  readonly data: HostArray;
  readonly dtype: Dtype;
  readonly shape: readonly number[];
}

/** The dtype defaults to the array's, and the shape to one axis. */
export type HostData = HostArray | (Pick<HostTensor, "data"> & Partial<HostTensor>);

/** Dense values in a buffer of yours, which needs the usage STORAGE. `offset` counts bytes. */
export interface BufferTensor {
  readonly buffer: GPUBuffer;
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  readonly offset?: number;
}

function checkDtype(dtype: unknown, name: string): Dtype {
  if (typeof dtype === "string" && Object.hasOwn(DTYPES, dtype)) return dtype as Dtype;
  throw invalid(`${name} has dtype ${String(dtype)}, but needs one of ${Object.keys(DTYPES).join(", ")}`);
}

function checkShape(shape: unknown, name: string): readonly number[] {
  const isSize = (size: unknown) => typeof size === "number" && size === size >>> 0;
  if (Array.isArray(shape) && Array.from(shape).every(isSize)) return Object.freeze([...(shape as number[])]);
  throw invalid(`${name} has shape [${String(shape)}], but needs an array of whole numbers below 2^32`);
}

/** In Node, GPUBuffer is no global. */
export function isBuffer(value: unknown): value is GPUBuffer {
  return typeof (value as Partial<GPUBuffer> | null | undefined)?.mapAsync === "function";
}

/** Checks and completes host data. `name` opens the sentence of a refusal. */
export function describeHost(value: HostData, name: string): HostTensor {
  const given = ArrayBuffer.isView(value) ? { data: value } : value;
  if (kindOf(given) !== "Object" || !("data" in given)) {
    const forms = "a typed array, { data, shape }, { buffer, dtype, shape } or a Tensor";
    throw invalid(`${name} is of type ${isBuffer(given) ? "GPUBuffer" : kindOf(given)}, but must be ${forms}`);
  }
  const { data } = given;
  const dtype = dtypeOf(data, given.dtype === undefined ? undefined : checkDtype(given.dtype, name), name);
  const stored = storedLength(data, dtype);
  const count = Math.floor((8 * stored) / DTYPES[dtype].bits);
  const shape = checkShape(given.shape ?? [count], name);
  if (byteLength(dtype, shape) === stored) return { data, dtype, shape };
  throw invalid(`${name} has shape [${shape.join(", ")}], but its data has ${count} values of ${dtype}`);
}

/** A tensor that stays on the GPU. */
export class Tensor extends Resource implements BufferTensor {
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  readonly offset: number;
  readonly #engine: Engine;
  readonly #storage: Storage;

  /** Takes over a reference to `storage`. @internal */
  constructor(engine: Engine, storage: Storage, { dtype, shape, offset = 0 }: Omit<BufferTensor, "buffer">) {
    super("tensor", engine.owner);
    this.dtype = dtype;
    this.shape = shape;
    this.offset = offset;
    this.#engine = engine;
    this.#storage = storage;
  }

  /** A new tensor that may hold old values. @internal */
  static allocate(engine: Engine, layout: Pick<HostTensor, "dtype" | "shape">, name: string): Tensor {
    const dtype = checkDtype(layout.dtype, name);
    const shape = checkShape(layout.shape, name);
    return new Tensor(engine, engine.pool.take(byteLength(dtype, shape), name), { dtype, shape });
  }

  /** A view of the caller's buffer, or the tensor itself. @internal */
  static borrow(engine: Engine, given: BufferTensor, name: string): Tensor {
    if (given instanceof Tensor) {
      if (given.disposed) throw invalid(`${name} was disposed`);
      if (given.#engine !== engine) throw invalid(`${name} is another context's`);
      return given;
    }
    const { buffer, offset = 0 } = given;
    if (!isBuffer(buffer)) throw invalid(`${name} has a buffer of type ${kindOf(buffer)}, but needs a GPUBuffer`);
    if (!Number.isSafeInteger(offset) || offset < 0) {
      throw invalid(`${name} has offset ${String(offset)}, but needs a whole number of bytes`);
    }
    const layout = { dtype: checkDtype(given.dtype, name), shape: checkShape(given.shape, name), offset };
    return new Tensor(engine, new Storage(buffer), layout);
  }

  /** @internal */
  get storage(): Storage {
    this.assertUsable();
    return this.#storage;
  }

  /** Yours to bind and copy until the tensor is disposed, after which another tensor may get it. */
  get buffer(): GPUBuffer {
    return this.storage.buffer;
  }

  /** The same values under another shape. Both tensors must be disposed. */
  reshape(shape: readonly number[]): Tensor {
    const checked = checkShape(shape, "reshape: the result");
    if (byteLength("f32", checked) !== byteLength("f32", this.shape)) {
      throw invalid(`reshape: [${this.shape.join(", ")}] and [${checked.join(", ")}] differ in size`);
    }
    return new Tensor(this.#engine, this.storage.retain(), { dtype: this.dtype, shape: checked, offset: this.offset });
  }

  /** The values after all earlier calls. 16-bit floats come in a Float32Array. */
  async read(): Promise<HostArray> {
    const bytes = await this.readBytes();
    return fromBytes(this.#engine.module, bytes.buffer, this.dtype);
  }

  /** The values as they are stored. */
  async readBytes(): Promise<Uint8Array<ArrayBuffer>> {
    const engine = this.#engine;
    const { storage, offset } = this;
    const length = byteLength(this.dtype, this.shape);
    return new Uint8Array(await engine.inTurn([storage], undefined, () => engine.download(storage.buffer, offset, length)));
  }

  /** Replaces the values, after all earlier calls. `data` is copied at once. */
  async write(data: HostArray): Promise<void> {
    const engine = this.#engine;
    const { storage, dtype, shape, offset } = this;
    engine.assertUsable();
    const bytes = toBytes(engine.module, describeHost({ data, dtype, shape }, "write: the tensor").data, dtype).slice();
    if (!storage.pool && (offset % 4 !== 0 || bytes.length % 4 !== 0)) {
      throw invalid(`write: offset is ${offset} and size ${bytes.length}, but WebGPU writes whole words of 4 bytes`);
    }
    await engine.inTurn([storage], undefined, () => {
      engine.upload(storage.buffer, offset, bytes);
    });
  }

  protected release(): void {
    this.#storage.release();
  }
}
