// Calls each of `{ operator: [tensors, options] }`, where a tensor's data is a list of its bytes, and gives the outputs.
import { open } from "wgflash";

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

export default async function (calls) {
  const gpu = await open();
  const results = Object.entries(calls).map(async ([name, [tensors, options]]) => {
    const inputs = mapValues(tensors, (tensor) => ({ ...tensor, data: Uint8Array.from(tensor.data) }));
    const outputs = await gpu[name](inputs, options);
    for (const output of Object.values(outputs)) output.data = [...(await (await gpu.tensor(output)).readBytes())];
    return [name, outputs];
  });
  return Object.fromEntries(await Promise.all(results));
}
