import { Encoder, open } from "wgflash";

export async function work(...numbers) {
  const gpu = await open();
  const { out } = await gpu.scale({ x: Float32Array.from(numbers) }, { scale: 2 });
  const embeddings = [];
  for (const text of await (await globalThis.fetch("/texts.json")).json()) {
    const encoder = await Encoder.load("/model", { gpu, dtype: "f32" });
    embeddings.push([...(await encoder.encode(text))]);
  }
  gpu.dispose();
  return { doubled: [...out.data], embeddings };
}
