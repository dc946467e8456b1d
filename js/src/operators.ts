// Running an operator once, and the types of the methods that do so.
import { byteLength, fromBytes, kindOf } from "./arrays.js";
import { type Call, disposeNew, type Given, makeCall, type Operand, type Operator, outputsOf, viewsOf } from "./call.js";
import type { Engine } from "./engine.js";
import { invalid } from "./errors.js";
import type { Signatures } from "./generated/catalog.js";
import { List } from "./lists.js";
import { bytesOf } from "./memory.js";
import type { BufferTensor, HostData, HostTensor, Tensor } from "./tensor.js";

export type OperatorName = keyof Signatures;
export type OptionsOf<Name extends OperatorName> = Signatures[Name]["options"];
export type OutputsOf<Name extends OperatorName, Value> = { [Key in keyof Signatures[Name]["outputs"]]: Value };

/** The inputs, and any outputs that the caller brings. */
export type TensorsOf<Name extends OperatorName, Input = HostData | BufferTensor, Output = BufferTensor | GPUBuffer> = {
  [Key in keyof Signatures[Name]["inputs"]]: Input | (undefined extends Signatures[Name]["inputs"][Key] ? undefined : never);
} & { [Key in keyof Signatures[Name]["outputs"]]?: Output | undefined };

/** If every tensor is on the host, so are the results. Otherwise they stay on the GPU. */
export interface OperatorMethod<Name extends OperatorName> {
  (tensors: TensorsOf<Name, HostData, HostData>, options?: OptionsOf<Name>): Promise<OutputsOf<Name, HostTensor>>;
  (tensors: TensorsOf<Name>, options?: OptionsOf<Name>): Promise<OutputsOf<Name, Tensor>>;
}

export type Operators = { readonly [Name in OperatorName]: OperatorMethod<Name> };

export function refuseHostOutputs(op: Operator, { operands }: Call): void {
  const filled = operands.find(({ output, host }) => output && host);
  if (filled) throw invalid(`${op.name}: ${filled.name} is on the host, but this call leaves its results on the GPU`);
}

async function bringBack(engine: Engine, { operands }: Call, operand: Operand): Promise<[string, HostTensor]> {
  const { name, dtype, shape, tensor, host } = operand;
  const bytes = await engine.download(tensor.buffer, 0, byteLength(dtype, shape));
  const like = host ?? operands.find((other) => other.host?.dtype === dtype && kindOf(other.host.data) !== "Uint8Array")?.host;
  const data = fromBytes(engine.module, bytes, dtype, like?.data);
  if (host) bytesOf(host.data).set(bytesOf(data));
  return [name, { data: host?.data ?? data, dtype, shape }];
}

function cachedList(engine: Engine, call: Call): List {
  const views = viewsOf(call);
  const key = views.map(({ buffer, offset }) => `${engine.pool.serial(buffer)}+${offset} `).join("") + call.key;
  return engine.caches.lists.get(key, () => new List(engine.module, call.plan, views));
}

export async function runOperator(engine: Engine, op: Operator, tensors: Given, options: Given = {}): Promise<object> {
  engine.assertUsable();
  const [call, placed] = engine.driver.isolate(() => makeCall(engine, op, tensors, options));
  const outputs = call.operands.filter(({ output }) => output);
  const isOnHost = call.operands.every(({ isNew }) => isNew);
  let list: List | undefined;
  try {
    if (!isOnHost) refuseHostOutputs(op, call);
    const { address, ready } = (list = cachedList(engine, call).retain());
    const storages = call.operands.map(({ tensor }) => tensor.storage);
    const results = await engine.inTurn(storages, placed.before(ready), () => {
      engine.module.run("wgf_list_submit", address);
      return Promise.all(isOnHost ? outputs.map((output) => bringBack(engine, call, output)) : []);
    });
    disposeNew(call.operands.filter(({ output }) => isOnHost || !output));
    return isOnHost ? Object.fromEntries(results) : outputsOf(call);
  } catch (error) {
    engine.caches.lists.drop((other) => other === list);
    disposeNew(call.operands);
    throw error;
  } finally {
    list?.release();
  }
}
