// Typed arrays to and from the bytes of tensors.
import { invalid } from "./errors.js";
import { DTYPES, type Dtype } from "./generated/catalog.js";
import { bytesOf } from "./memory.js";
import type { Module } from "./module.js";

// With Float16Array only where the caller's TypeScript library has it.
type FloatArray = typeof globalThis extends { Float16Array: { prototype: infer Half } }
  ? Float32Array | Half
  : Float32Array;

export type HostArray =
  | FloatArray
  | Int32Array
  | Uint32Array
  | Int16Array
  | Uint16Array
  | Int8Array
  | Uint8Array;

type ArrayType = new (buffer: ArrayBuffer) => HostArray;

// What each kind of array holds unless it is told. A dtype is read into the first that holds it.
const NATURAL: Readonly<Record<string, Dtype>> = {
  Float32Array: "f32",
  Int32Array: "i32",
  Uint32Array: "i32",
  Int16Array: "i16",
  Uint16Array: "u16",
  Int8Array: "i8",
  Uint8Array: "u8",
  Float16Array: "f16",
};

// Converting in pieces keeps the module's memory, which never shrinks, small.
const PIECE = 1 << 16;

/** The tag, unlike `instanceof`, also knows Node's Buffer and the arrays of other frames. */
export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function byteLength(dtype: Dtype, shape: readonly number[]): number {
  return Math.ceil((shape.reduce((count, size) => count * size, 1) * DTYPES[dtype].bits) / 8);
}

function isHalf(dtype: Dtype): boolean {
  return dtype === "f16" || dtype === "bf16";
}

/** The dtype of `data`, which may be `stated` if the array can hold that. */
export function dtypeOf(data: unknown, stated: Dtype | undefined, name: string): Dtype {
  const kind = kindOf(data);
  const natural = NATURAL[kind];
  if (!natural) throw invalid(`${name} has data of type ${kind}, but needs one of ${Object.keys(NATURAL).join(", ")}`);
  if (stated === undefined || stated === natural || natural === "u8") return stated ?? natural;
  if (isHalf(stated) && (natural === "f32" || natural === "u16")) return stated;
  throw invalid(`${name} is ${stated}, which a ${kind} cannot hold`);
}

/** How many bytes `data` will have on the GPU. */
export function storedLength(data: HostArray, dtype: Dtype): number {
  return isHalf(dtype) && kindOf(data) === "Float32Array" ? data.byteLength / 2 : data.byteLength;
}

function convert(module: Module, name: string, dtype: Dtype, from: HostArray, to: HostArray): void {
  module.withMemory(4 * PIECE, (address) => {
    for (let start = 0; start < from.length; start += PIECE) {
      const piece = from.subarray(start, start + PIECE);
      const target = bytesOf(to.subarray(start, start + PIECE));
      module.memory.bytes(address, piece.byteLength).set(bytesOf(piece));
      module.call(name, address, piece.length, DTYPES[dtype].number);
      target.set(module.memory.bytes(address, target.length));
    }
  });
}

/** Rounds floats if `dtype` has 16 bits; otherwise gives the array's own bytes. */
export function toBytes(module: Module, data: HostArray, dtype: Dtype): Uint8Array {
  if (storedLength(data, dtype) === data.byteLength) return bytesOf(data);
  const bits = new Uint16Array(data.length);
  convert(module, "web_narrow", dtype, data, bits);
  return bytesOf(bits);
}

/** 16-bit floats come in the kind of array that `like` is, or else widened. Types with no array come as bytes. */
export function fromBytes(module: Module, bytes: ArrayBuffer, dtype: Dtype, like?: HostArray): HostArray {
  const natural = Object.keys(NATURAL).find((kind) => NATURAL[kind] === dtype) ?? "Uint8Array";
  const kind = isHalf(dtype) ? kindOf(like ?? new Float32Array()) : natural;
  if (!isHalf(dtype) || kind !== "Float32Array") return new (Reflect.get(globalThis, kind) as ArrayType)(bytes);
  const floats = new Float32Array(bytes.byteLength / 2);
  convert(module, "web_widen", dtype, new Uint16Array(bytes), floats);
  return floats;
}
