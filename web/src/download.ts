// Getting a model ready in the worker. Nothing of it is fetched until the user has seen its size and agreed.
import { ask } from "./client.ts";
import { box, byId } from "./dom.ts";
import { bytes } from "./format.ts";
import type { Job } from "./jobs.ts";
import { recall, remember } from "./storage.ts";

const hub = (new URLSearchParams(location.search).get("hub") ?? "https://huggingface.co").replace(/\/+$/, "");

/** Of the weights and the tokenizer, beside which the other files are nothing. 0 if the hub does not tell. */
async function measure(name: string, signal: AbortSignal): Promise<number> {
  const request = (file: string, method: string) =>
    fetch(`${hub}/${name}/resolve/main/${file}`, { method, signal, cache: "no-store" }).catch(() => {
      throw new Error(`the model hub at ${hub} cannot be reached`);
    });
  const sizeOf = (response: Response) => (response.ok ? Number(response.headers.get("Content-Length")) : 0);
  const weights = await request("model.safetensors", "HEAD");
  let size = sizeOf(weights);
  if (!weights.ok) {
    const index = await request("model.safetensors.index.json", "GET");
    if (!index.ok) throw new Error(`the hub has no public model called ${name} with weights in safetensors`);
    size = Number(((await index.json()) as { metadata?: { total_size?: number } }).metadata?.total_size);
  }
  return size ? size + sizeOf(await request("tokenizer.json", "HEAD")) : 0;
}

function agrees(question: string): Promise<boolean> {
  const dialog = byId("download", HTMLDialogElement);
  box("download-text").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}

/** Loads the model that the section names. */
export async function loadModel(section: "search" | "generation", job: Job): Promise<void> {
  const name = byId(`${section}-model`, HTMLInputElement).value.trim().replace("https://huggingface.co/", "");
  // The library would also take the address of any other site.
  if (!/^\w[\w.-]*(\/\w[\w.-]*)?$/.test(name))
    throw new Error(`a model's name looks like owner/name, unlike "${name}"`);
  const key = `downloaded ${hub}/${name}`;
  if (!recall(key)) {
    job.show(`Looking for ${name}…`);
    const size = await measure(name, job.signal);
    const amount = `${size ? bytes(size) : "unknown size"} from ${new URL(hub, location.href).host}`;
    if (!(await agrees(`${name} is a download of ${amount}. Your browser will keep it for next time.`))) job.stop();
  }
  await ask("loadModel", { section, name, hub }, job.signal, ({ file, loaded, total, cached }) => {
    if (cached || loaded === total) job.show("Preparing the model for your GPU…");
    else if (total) job.show(`Downloading ${file}: ${bytes(loaded)} of ${bytes(total)}`, loaded / total);
    else job.show(`Downloading ${file}: ${bytes(loaded)}`);
  });
  remember(key, "yes");
}
