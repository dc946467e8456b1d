// Runs of "wgflash/lab" in a page, for tests/test_js_lab.py. Gives the outcome of each, by name.
/* global AbortController, GPUBuffer, GPUBufferUsage, GPUDevice, setTimeout */
import { open } from "wgflash";
import * as lab from "wgflash/lab";

// The storage buffers that have been made and not destroyed.
const alive = new Set();
const { createBuffer } = GPUDevice.prototype;
const { destroy, mapAsync } = GPUBuffer.prototype;
GPUDevice.prototype.createBuffer = function (descriptor) {
  const buffer = createBuffer.call(this, descriptor);
  if (descriptor.usage & GPUBufferUsage.STORAGE) alive.add(buffer);
  return buffer;
};
GPUBuffer.prototype.destroy = function () {
  alive.delete(this);
  destroy.call(this);
};

/** Some browsers look for the GPU's answers only now and then. */
function delayAnswers(milliseconds) {
  GPUBuffer.prototype.mapAsync = async function (...args) {
    await mapAsync.apply(this, args);
    if (milliseconds) await new Promise((resume) => setTimeout(resume, milliseconds));
  };
}

async function perform({ engine, without, names, tuning, abortAfter, loseAfter, answerDelay, ...options }) {
  const gpu = await open({ without });
  const controller = new AbortController();
  const outcome = { results: [], features: gpu.info.features };
  if (names) options.filter = ({ op, name }) => names.includes(`${op} ${name}`);
  if (tuning) gpu.addTuning(tuning);
  delayAnswers(answerDelay);
  try {
    for await (const result of lab[engine](gpu, { ...options, signal: controller.signal })) {
      outcome.results.push(result);
      if (outcome.results.length === abortAfter) controller.abort(new Error("enough"));
      if (outcome.results.length === loseAfter) gpu.device.destroy();
    }
    outcome.tuning = gpu.tuning;
  } catch (error) {
    outcome.error = { status: error.status ?? null, message: error.message };
  }
  outcome.leaked = alive.size;
  gpu.dispose();
  return outcome;
}

export default async function (runs) {
  const outcomes = {};
  for (const [name, run] of Object.entries(runs)) outcomes[name] = await perform(run);
  return outcomes;
}
