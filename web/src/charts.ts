// The page's two kinds of chart, which grow as results arrive.
import { make, makeSvg } from "./dom.ts";

function figure(title: string, subtitle: string, body: Node): HTMLElement {
  return make("figure", "", make("figcaption", "", title, make("small", "", subtitle)), body);
}

/** Horizontal bars from zero. It is a list with its figures in words, so a screen reader loses nothing. */
export class BarChart {
  readonly element: HTMLElement;
  readonly #rows = make("ul", "bars");
  readonly #bars: { bar: HTMLElement; value: number }[] = [];

  constructor(title: string, subtitle: string) {
    this.element = figure(title, subtitle, this.#rows);
  }

  add(label: string, value: number, valueText: string, detail: string): void {
    const bar = make("div", "bar");
    const figures = make("span", "", make("b", "", valueText), make("small", "", detail));
    this.#rows.append(make("li", "", make("span", "", label), bar, figures));
    this.#bars.push({ bar, value });
    const greatest = Math.max(...this.#bars.map((each) => each.value), Number.MIN_VALUE);
    for (const each of this.#bars) each.bar.style.width = `${(100 * each.value) / greatest}%`;
  }
}

const MOST_POINTS = 500;

/** The loss at each step. Places are percentages, so that it fits any width and its labels keep their size. */
export class LossCurve {
  readonly element: HTMLElement;
  readonly #svg = makeSvg("svg", { class: "curve", role: "img" });
  readonly #losses: number[] = [];
  readonly #steps: number;
  #top = 1;
  #isDrawDue = false;

  constructor(steps: number) {
    this.#steps = steps;
    this.element = figure("Loss", "Lower is better", make("div", "curve-frame", this.#svg));
  }

  add(loss: number): void {
    // A step whose loss overflowed leaves the line level.
    this.#losses.push(Number.isFinite(loss) ? loss : (this.#losses.at(-1) ?? 0));
    this.#top = Math.max(this.#top, Math.ceil(this.#losses.at(-1) ?? 0));
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.#draw();
    });
  }

  #grid(): SVGElement[] {
    const marks = [];
    for (let loss = 0; loss <= this.#top; loss += Math.ceil(this.#top / 6)) {
      const y = `${100 - (100 * loss) / this.#top}%`;
      marks.push(makeSvg("line", { x1: 0, x2: "100%", y1: y, y2: y }));
      marks.push(makeSvg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, String(loss)));
    }
    marks.push(makeSvg("text", { x: 0, y: "100%", dy: 18 }, "step 1"));
    marks.push(makeSvg("text", { x: "100%", y: "100%", dy: 18, "text-anchor": "end" }, `step ${this.#steps}`));
    return marks;
  }

  #draw(): void {
    const stride = Math.ceil(this.#steps / MOST_POINTS);
    const last = this.#losses.length - 1;
    const points = this.#losses.flatMap((loss, i) =>
      i % stride === 0 || i === last ? `${i},${this.#top - loss}` : [],
    );
    const viewBox = `0 0 ${Math.max(this.#steps - 1, 1)} ${this.#top}`;
    const line = makeSvg(
      "svg",
      { viewBox, preserveAspectRatio: "none" },
      makeSvg("polyline", { points: points.join(" ") }),
    );
    this.#svg.replaceChildren(...this.#grid(), line);
    this.#svg.ariaLabel = `The loss went from ${this.#losses[0]?.toFixed(2)} to ${this.#losses[last]?.toFixed(2)}`;
  }
}
