// An operator's tensors and options, checked by src/bridge and placed in buffers.
import { kindOf, toBytes } from "./arrays.js";
import type { Engine } from "./engine.js";
import { errorOf, invalid } from "./errors.js";
import { DTYPES, type Dtype } from "./generated/catalog.js";
import type { View } from "./lists.js";
import { allocated, type Module } from "./module.js";
import { type BufferTensor, describeHost, type HostData, type HostTensor, isBuffer, Tensor } from "./tensor.js";

export type Given = Readonly<Record<string, unknown>>;

/** An entry of `bridge_catalog`. */
export interface Operator {
  readonly name: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
}

/** An entry of `bridge_call_tensors`. */
interface Slot {
  readonly slot: number;
  readonly name: string;
  readonly output: boolean;
  readonly dtype: Dtype;
  readonly shape: readonly number[];
}

export interface Operand extends Slot {
  readonly tensor: Tensor;
  /** What the caller gave, if that was on the host. */
  readonly host: HostTensor | undefined;
  /** Whether the tensor was made for this call. */
  readonly isNew: boolean;
}

export interface Call {
  /** Lasts until the next call is made. */
  readonly plan: number;
  /** Equal for calls with the same desc. */
  readonly key: string;
  readonly operands: readonly Operand[];
}

// A bare buffer is an output that takes the type and shape that the operator gives it.
type Argument = HostTensor | Tensor | GPUBuffer;

function entriesOf(given: unknown, what: string): [string, unknown][] {
  if (kindOf(given) !== "Object" || given instanceof Tensor) {
    throw invalid(`${what} must be an object that gives each by name`);
  }
  return Object.entries(given as Given).filter(([, value]) => value !== undefined && value !== null);
}

function readArguments(engine: Engine, op: Operator, tensors: Given): Map<string, Argument> {
  const read = (name: string, value: unknown): Argument => {
    const label = `${op.name}: ${name}`;
    if (op.outputs.includes(name) && isBuffer(value)) return value;
    if (!op.outputs.includes(name) && !op.inputs.includes(name)) {
      const names = [...op.inputs, ...op.outputs].join(", ");
      throw invalid(`${op.name}: there is no tensor "${name}"; there are ${names}, and options come second`);
    }
    const isOnDevice = kindOf(value) === "Object" && "buffer" in (value as object);
    return isOnDevice ? Tensor.borrow(engine, value as BufferTensor, label) : describeHost(value as HostData, label);
  };
  return new Map(entriesOf(tensors, `${op.name}: the tensors`).map(([name, value]) => [name, read(name, value)]));
}

function addOptions(module: Module, call: number, op: Operator, options: Given): void {
  for (const [name, value] of entriesOf(options, `${op.name}: the options`)) {
    if (!["number", "boolean", "string"].includes(typeof value)) {
      throw invalid(`${op.name}: the option ${name} is of type ${kindOf(value)}, but must be a number, boolean or string`);
    }
    module.call("bridge_call_add_option", call, name, String(value));
  }
}

function resolve(engine: Engine, op: Operator, given: Map<string, Argument>, options: Given) {
  const { module } = engine;
  const call = allocated(module.call("bridge_call_create", op.name));
  const copies: number[] = [];
  try {
    for (const [name, tensor] of given) {
      if (isBuffer(tensor)) continue;
      const { dtype, shape } = tensor;
      // The bridge checks lengths, offsets and page numbers that it can see.
      const values = "data" in tensor && dtype === "i32" ? module.copy(tensor.data) : 0;
      copies.push(values);
      module.call("bridge_call_add_tensor", call, name, DTYPES[dtype].number, shape.length, Uint32Array.from(shape), values);
    }
    addOptions(module, call, op, options);
    const status = module.call("bridge_call_resolve", call);
    if (status !== 0) throw errorOf(status, module.text("bridge_call_error", call));
    const slots = JSON.parse(module.text("bridge_call_tensors", call)) as Slot[];
    return { slots, ...engine.caches.plan(module.call("bridge_call_desc", call)) };
  } finally {
    module.release("bridge_call_release", call);
    for (const address of copies) module.free(address);
  }
}

function place(engine: Engine, slot: Slot, given: Argument | undefined, label: string): Operand {
  if (given instanceof Tensor) return { ...slot, tensor: given, host: undefined, isNew: false };
  if (isBuffer(given)) {
    return { ...slot, tensor: Tensor.borrow(engine, { ...slot, buffer: given }, label), host: undefined, isNew: false };
  }
  const tensor = Tensor.allocate(engine, slot, label);
  if (given) engine.upload(tensor.buffer, 0, toBytes(engine.module, given.data, given.dtype));
  return { ...slot, tensor, host: given, isNew: true };
}

/** Uploads host data at once. New outputs start as zeros, since an operator may add to one or write only part of it. */
export function makeCall(engine: Engine, op: Operator, tensors: Given, options: Given): Call {
  const given = readArguments(engine, op, tensors);
  const { slots, plan, key } = resolve(engine, op, given, options);
  const unused = [...given.keys()].find((name) => !slots.some((slot) => slot.name === name));
  if (unused) throw invalid(`${op.name}: ${unused} is given, but these options have no use for it`);
  const operands: Operand[] = [];
  try {
    for (const slot of slots) operands.push(place(engine, slot, given.get(slot.name), `${op.name}: ${slot.name}`));
  } catch (error) {
    disposeNew(operands);
    throw error;
  }
  engine.driver.clear(operands.filter(({ isNew, host }) => isNew && !host).map(({ tensor }) => tensor.buffer));
  return { plan, key, operands };
}

export function viewsOf({ operands }: Call): View[] {
  return operands.map(({ slot, tensor: { buffer, offset } }) => ({ slot, buffer, offset }));
}

export function outputsOf({ operands }: Call): Record<string, Tensor> {
  return Object.fromEntries(operands.filter(({ output }) => output).map(({ name, tensor }) => [name, tensor]));
}

export function disposeNew(operands: readonly Operand[]): void {
  for (const { isNew, tensor } of operands) if (isNew) tensor.dispose();
}
