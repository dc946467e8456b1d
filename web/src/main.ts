// Opens the GPU in the worker, and brings the parts of the page to life.
import { ask, lost } from "./client.ts";
import { box } from "./dom.ts";
import { messageOf, sentence } from "./format.ts";
import { allowJobs } from "./jobs.ts";
import { offerBenchmark } from "./parts/benchmark.ts";
import { offerChecks } from "./parts/checks.ts";
import { offerGeneration } from "./parts/generation.ts";
import { showGpu } from "./parts/gpu.ts";
import { offerSearch } from "./parts/search.ts";
import { offerTraining } from "./parts/training.ts";
import { offerTuning } from "./parts/tuning.ts";

function giveUp(title: string, text: string): void {
  allowJobs(false);
  box("alert-title").textContent = title;
  box("alert-text").textContent = text;
  box("alert").hidden = false;
  box("alert").scrollIntoView({ block: "nearest" });
}

function explainMissingGpu(error: unknown): void {
  const advice = isSecureContext
    ? "Try a recent Chrome, Edge, Firefox or Safari, with hardware acceleration turned on."
    : "Browsers offer it only to pages that come over HTTPS or from localhost.";
  box("gpu-name").textContent = "None that this page can use";
  giveUp("WebGPU is not available in this browser", `${sentence(messageOf(error))} ${advice}`);
}

async function start(): Promise<void> {
  box("reload").addEventListener("click", () => location.reload());
  const gpu = await ask("openGpu", undefined).catch(explainMissingGpu);
  if (!gpu) return;
  showGpu(gpu);
  offerBenchmark();
  offerSearch();
  offerGeneration();
  offerTraining(gpu.isSoftware);
  await offerChecks();
  await offerTuning();
  allowJobs(true);
  giveUp("The GPU was lost", `${sentence(await lost)} Reloading opens it again, and keeps your tuning and downloads.`);
}

start().catch((error: unknown) => giveUp("The page could not start", sentence(messageOf(error))));
