// The operators' test cases, run live: a square for each, which takes its colour when the result is in.
import type { Case } from "wgflash/lab";
import { ask } from "../client.ts";
import { box, byId, make } from "../dom.ts";
import { count } from "../format.ts";
import { type Job, offerJob } from "../jobs.ts";

const titleOf = ({ op, name }: Case): string => `${op}: ${name}`;

function choose(byOperator: Map<string, Case[]>, scope: string): Case[][] {
  const groups = [...byOperator.values()];
  if (scope === "*") return groups;
  if (scope) return [byOperator.get(scope) ?? []];
  // Standard names, such as ai.onnx.Softmax, run the same kernels again.
  return groups.map((cases) => cases.slice(0, 1).filter(({ op }) => !op.includes("."))).filter((cases) => cases.length);
}

function drawSquares(groups: Case[][]): Map<string, HTMLElement> {
  const squares = new Map<string, HTMLElement>();
  const rows = groups.map((cases) => {
    const row = make("li", "");
    for (const each of cases) {
      const square = Object.assign(make("i", ""), { title: titleOf(each) });
      squares.set(titleOf(each), row.appendChild(square));
    }
    row.append(make("span", "", cases[0]?.op ?? ""));
    return row;
  });
  box("checks-grid").replaceChildren(...rows);
  return squares;
}

async function runChecks(groups: Case[][], job: Job): Promise<string> {
  const squares = drawSquares(groups);
  const counts = { passed: 0, failed: 0, skipped: 0 };
  const summary = (): string =>
    `${counts.passed} passed, ${counts.failed} failed and ${counts.skipped} skipped, of ${count(squares.size, "case")}.`;
  box("checks-notes").replaceChildren();
  job.show("Compiling the first kernels…", 0);
  await ask("runChecks", groups.flat(), job.signal, (result) => {
    counts[result.status]++;
    squares.get(titleOf(result))?.classList.add(result.status);
    if (result.status !== "passed") {
      const note = `${titleOf(result)} ${result.status}: ${result.message}`;
      box("checks-notes").append(make("li", result.status === "failed" ? "failure" : "", note));
    }
    job.show(summary(), (counts.passed + counts.failed + counts.skipped) / squares.size);
  });
  return summary();
}

export async function offerChecks(): Promise<void> {
  const byOperator = new Map<string, Case[]>();
  for (const each of await ask("listChecks", undefined))
    byOperator.set(each.op, [...(byOperator.get(each.op) ?? []), each]);
  const scope = byId("checks-scope", HTMLSelectElement);
  for (const [op, cases] of byOperator) scope.add(new Option(`${op} (${cases.length})`, op));
  offerJob("checks", (job) => runChecks(choose(byOperator, scope.value), job));
}
