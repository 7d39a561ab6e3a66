// The context's size over time, with the folds on it. Each change gets the same width, so no long wait hides the rest.
/** @import { Sample } from "../model/journal.js" */
/** @import { Live } from "../model/live.js" */
/** @import { View } from "../types.d.ts" */
import { fill, h, refill, svg } from "../lib/dom.js";
import { clock, count, counted, date, rough } from "../lib/format.js";

/** The drawing's own units. It is stretched to fit. */
const [WIDTH, HEIGHT] = [1000, 100];
const MARKS_ACROSS = 80;

/** @param {Live} live @param {(seq: number) => void} reveal @returns {View} */
export function contextPlot(live, reveal) {
  const element = h("figure", { class: "plot", "aria-label": "Context size over time" });
  return {
    element,
    update() {
      const { context } = live.journal;
      const [now, window] = [live.status?.context_tokens ?? 0, live.status?.context_window ?? 0];
      element.hidden = context.length === 0 || live.loading;
      if (element.hidden) return;
      refill(element, `${context.length} ${now} ${window}`, () => {
        const { at } = context[context.length - 1];
        return draw(
          [{ at: live.journal.record(1).at, tokens: 0 }, ...context, { at, tokens: now }],
          window,
          reveal,
        );
      });
    },
  };
}

/** @param {Sample[]} samples @param {number} window @param {(seq: number) => void} reveal */
function draw(samples, window, reveal) {
  const peak = samples.reduce((most, { tokens, fold }) => Math.max(most, tokens, fold?.before ?? 0), 1);
  // A window far above the line would flatten it.
  const showsWindow = window > 0 && window <= 5 * peak;
  const top = 1.08 * Math.max(peak, showsWindow ? window : 0);
  const x = (/** @type {number} */ index) => Math.round((WIDTH * index) / (samples.length - 1));
  const y = (/** @type {number} */ tokens) => (HEIGHT * (1 - tokens / top)).toFixed(1);

  /** The highest and the last size in each column. @type {Map<number, [number, number]>} */
  const columns = new Map();
  /** Of folds too close to tell apart, the last. @type {Map<number, () => HTMLElement>} */
  const marks = new Map();
  samples.forEach(({ tokens, fold }, index) => {
    const column = x(index);
    // A fold's own figure leaves out what the provider counted beyond the cells.
    const high = fold ? Math.max(fold.before, samples[index - 1].tokens) : tokens;
    columns.set(column, [Math.max(columns.get(column)?.[0] ?? 0, high), tokens]);
    if (fold)
      marks.set(Math.floor((column * MARKS_ACROSS) / WIDTH), () => foldMark(fold, tokens, column, reveal));
  });
  const line = Array.from(
    columns,
    ([column, [high, last]]) => `${column},${y(high)} ${column},${y(last)}`,
  ).join(" ");
  const limit = showsWindow ? window : peak;
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polygon", { points: `0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}` }),
    svg("line", { x1: "0", x2: String(WIDTH), y1: y(limit), y2: y(limit) }),
    svg("polyline", { points: line }),
  );

  const folds = samples.filter((sample) => sample.fold).length;
  const summary = `${counted(folds, "fold")} · peak ${count(peak)} tokens${showsWindow ? ` · window ${rough(window)}` : ""}`;
  const readout = h("span", "faint", summary);
  const area = h("div", "area", picture, ...Array.from(marks.values(), (mark) => mark()));
  area.addEventListener("pointermove", (event) => {
    const { left, width } = area.getBoundingClientRect();
    const sample = samples[Math.round(((event.clientX - left) / width) * (samples.length - 1))];
    if (sample) fill(readout, `${count(sample.tokens)} tokens · ${date(sample.at)}`);
  });
  area.addEventListener("pointerleave", () => fill(readout, summary));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => samples[Math.round(share * (samples.length - 1))]);
  return [
    h("figcaption", "", h("h3", "", "Context"), readout),
    area,
    h("div", "ticks", ...ticks.map(({ at }) => h("span", "", clock(at)))),
  ];
}

/** @param {NonNullable<Sample["fold"]>} fold @param {number} after @param {number} column @param {(seq: number) => void} reveal */
function foldMark({ seq, before }, after, column, reveal) {
  const title = `Fold: ${count(before)} → ${count(after)} tokens`;
  const mark = h("button", { class: "fold-mark", title, "aria-label": title, onclick: () => reveal(seq) });
  mark.style.left = `${(100 * column) / WIDTH}%`;
  return mark;
}
