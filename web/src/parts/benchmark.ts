// The benchmark: a chart for each kind of work, with a bar for each size.
import type { Timed } from "wgflash/lab";
import { BarChart } from "../charts.ts";
import { ask } from "../client.ts";
import { box } from "../dom.ts";
import { byteRate, duration, flopRate, sentence } from "../format.ts";
import { type Job, offerJob } from "../jobs.ts";
import { type Workload, WORKLOADS } from "../workloads.ts";

// From the run before, to show what tuning has changed.
const earlierTimes = new Map<string, number>();

function addBar(chart: BarChart, workload: Workload, { name, status, message, timing }: Timed): void {
  if (!timing) {
    chart.add(name, 0, status === "failed" ? "Failed" : "No figure", sentence(message));
    return;
  }
  const rate = workload.bound === "memory" ? timing.gbps : timing.tflops;
  const rateText = workload.bound === "memory" ? byteRate(rate) : flopRate(rate);
  const earlier = earlierTimes.get(workload.title + name);
  const change = earlier ? `, was ${duration(earlier)}` : "";
  chart.add(name, rate, rateText, `${duration(timing.us)} ±${Math.round(timing.spread * 50)}%${change}`);
  earlierTimes.set(workload.title + name, timing.us);
}

async function runBenchmark(job: Job): Promise<string> {
  box("benchmark-charts").replaceChildren();
  let byHost = false as boolean;
  for (const [index, workload] of WORKLOADS.entries()) {
    job.show(`Timing: ${workload.title.toLowerCase()}…`, index / WORKLOADS.length);
    const chart = new BarChart(workload.title, workload.subtitle);
    box("benchmark-charts").append(chart.element);
    await ask("runBenchmark", index, job.signal, (result) => {
      addBar(chart, workload, result);
      byHost ||= result.timing?.clock === "host";
    });
  }
  const clock = byHost ? "the page's clock, since the GPU gives no timestamps" : "the GPU's own clock";
  return `Each result was checked, then timed by ${clock}. Times are medians.`;
}

export const offerBenchmark = (): void => offerJob("benchmark", runBenchmark);
