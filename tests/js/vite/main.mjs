/* global document, URL, Worker */
import { work } from "./work.mjs";

const worker = new Worker(new URL("./worker.mjs", import.meta.url), { type: "module" });
const fromWorker = new Promise((resolve, reject) => {
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = ({ message }) => reject(new Error(`the worker failed: ${message}`));
});

Promise.all([work(1, 2), fromWorker]).then(([page, inWorker]) => {
  const result = document.body.appendChild(document.createElement("output"));
  result.textContent = JSON.stringify({ page, worker: inWorker, isolated: globalThis.crossOriginIsolated });
});
