// Tuning for this GPU. The rows are the text that `wgflash tune` writes, and stay in the browser's storage.
import { BarChart } from "../charts.ts";
import { ask } from "../client.ts";
import { box, byId, make } from "../dom.ts";
import { count, duration, messageOf, sentence } from "../format.ts";
import { type Job, offerJob } from "../jobs.ts";
import { recall, remember } from "../storage.ts";

const addNote = (text: string): void => box("tuning-notes").append(make("li", "", sentence(text)));

function showRows(rows: string, isRemembered: boolean): void {
  const link = byId("tuning-download", HTMLAnchorElement);
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([rows], { type: "text/plain" }));
  const shapes = count(rows.match(/^row /gm)?.length ?? 0, "shape");
  const fate = isRemembered ? "and remembered for your next visit" : "but this browser will not store them";
  box("tuning-summary").textContent = `Settings for ${shapes} are in use, ${fate}.`;
  box("tuning-kept").hidden = !rows;
}

async function runTuning(job: Job): Promise<string> {
  const budget = Number(byId("tuning-budget", HTMLSelectElement).value);
  const chart = new BarChart("Speed after tuning", "As a multiple of the default's");
  box("tuning-chart").replaceChildren();
  box("tuning-notes").replaceChildren();
  const gains: number[] = [];
  await ask("runTuning", budget, job.signal, (event) => {
    if ("seconds" in event) {
      job.show(`${count(event.candidates, "setting")} timed so far…`, Math.min(event.seconds / budget, 1));
      return;
    }
    if (!event.winner) {
      addNote(`${event.name} ${event.status === "failed" ? "failed" : "was skipped"}: ${event.message}`);
      return;
    }
    const {
      tuning,
      winner: { gain, us },
    } = event;
    gains.push(gain);
    chart.add(
      event.name,
      gain,
      `${gain.toFixed(2)}×`,
      gain > 1 ? `${duration(us * gain)} to ${duration(us)}` : "the default won",
    );
    box("tuning-chart").replaceChildren(chart.element);
    showRows(tuning, remember("tuning", tuning));
  });
  if (gains.length === 0) return "Nothing was tuned.";
  const mean = gains.reduce((product, gain) => product * gain) ** (1 / gains.length);
  return `Tuned ${count(gains.length, "shape")}, to ${mean.toFixed(2)} times the default speed on average.`;
}

async function forget(): Promise<void> {
  await ask("useTuning", "");
  showRows("", remember("tuning", ""));
  for (const id of ["tuning-chart", "tuning-notes"]) box(id).replaceChildren();
  box("tuning").querySelector(".status")?.replaceChildren("Forgotten. The defaults are back in use.");
  box("tuning-budget").focus();
}

export async function offerTuning(): Promise<void> {
  offerJob("tuning", runTuning);
  box("tuning-forget").addEventListener("click", () => void forget());
  const rows = recall("tuning");
  if (!rows) return;
  showRows(rows, true);
  await ask("useTuning", rows).catch((error: unknown) => {
    box("tuning-summary").textContent = sentence(`not all of the remembered tuning can be used: ${messageOf(error)}`);
  });
}
