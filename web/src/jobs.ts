// What every part of the page has: a form that starts a job, a way to stop it, and a line that tells how it goes.
// One job runs at a time, since a second would disturb the first one's timings.
import { box, make } from "./dom.ts";
import { messageOf, sentence } from "./format.ts";

export interface Job {
  signal: AbortSignal;
  stop: () => void;
  /** Says what is happening. Without a fraction, the bar shows only that something is. */
  show: (text: string, fraction?: number) => void;
}

let isOpen = false;
let running: { button: HTMLButtonElement; controller: AbortController } | undefined;

function updateButtons(): void {
  for (const button of document.querySelectorAll<HTMLButtonElement>("main [type=submit], [data-needs-gpu]"))
    button.disabled = !isOpen || (running !== undefined && running.button !== button);
}

export function allowJobs(allowed: boolean): void {
  isOpen = allowed;
  updateButtons();
}

/** Runs `work` whenever the section's form is sent, and shows the sentence that it ends with. */
export function offerJob(section: string, work: (job: Job) => Promise<string>): void {
  const form = box(section).querySelector("form");
  const button = form?.querySelector<HTMLButtonElement>("[type=submit]");
  if (!form || !button) throw new Error(`the section ${section} has no form to send`);
  const label = button.textContent;
  const bar = Object.assign(make("progress", ""), { hidden: true, ariaLabel: "Progress" });
  const status = Object.assign(make("p", "status"), { role: "status" });
  form.after(bar, status);

  const showState = (isBusy: boolean): void => {
    bar.hidden = !isBusy;
    // A screen reader then waits for the last sentence, and does not read out every step.
    status.ariaBusy = String(isBusy);
    button.textContent = isBusy ? "Stop" : label;
    button.classList.toggle("stop", isBusy);
    updateButtons();
  };

  const run = async (): Promise<void> => {
    const controller = new AbortController();
    const { signal } = controller;
    running = { button, controller };
    const show: Job["show"] = (text, fraction) => {
      if (!signal.aborted) status.textContent = text;
      if (fraction === undefined) bar.removeAttribute("value");
      else bar.value = fraction;
    };
    status.classList.remove("failure");
    show("Starting…");
    showState(true);
    try {
      status.textContent = await work({ signal, show, stop: () => controller.abort() });
    } catch (error) {
      status.textContent = signal.aborted ? "Stopped." : sentence(messageOf(error));
      status.classList.toggle("failure", !signal.aborted);
    }
    running = undefined;
    showState(false);
  };

  // One button both starts and stops, so the keyboard's focus never has to move.
  button.addEventListener("click", (event) => {
    if (running?.button !== button) return;
    event.preventDefault();
    status.textContent = "Stopping…";
    running.controller.abort();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!running) void run();
  });
}
