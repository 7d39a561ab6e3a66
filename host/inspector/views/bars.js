// One row of the timeline. Each turn is drawn on a clock of its own, as the waits between turns would dwarf them.
/** @import { Journal } from "../model/journal.js" */
/** @import { Span } from "../types.d.ts" */
import { dress, h, refill } from "../lib/dom.js";
import { brief, clock, duration, rough } from "../lib/format.js";

/** @typedef {{ span: Span, journal: Journal, root: Span, depth: number, open?: boolean }} Line */

const INDENT = 14;
/** Of work that is tried again and again, only the newest stretches are drawn. */
const PHASES_DRAWN = 40;
const ORDINARY = ["", "ok", "done", "delivered", "proposed", "committed", "started", "ready", "open"];

/** @param {HTMLElement} row @param {Line} line @param {string} [streamed] */
export function drawLine(row, line, streamed) {
  const { span, root, depth, open } = line;
  const now = Math.max(Date.now(), span.at);
  const kind = span.kind === "work" && ["model", "session"].includes(span.name) ? span.name : span.kind;
  dress(row, {
    class: `row span ${kind} ${span.tone}${depth === 0 ? " top" : ""}`,
    "aria-level": String(depth + 1),
    "aria-expanded": open === undefined ? undefined : String(open),
  });
  const version = [span.seqs.length, span.text, span.end ?? now, root.end ?? now, open, streamed?.length];
  refill(row, version.join(), () => parts(line, now, streamed));
}

/** @param {Line} line @param {number} now @param {string} [streamed] */
function parts({ span, root, depth, open }, now, streamed) {
  const label = h(
    "span",
    "label",
    h("span", open === undefined ? "leaf" : "twisty"),
    h("span", "mark"),
    h("span", "name", span.name),
    !ORDINARY.includes(span.result) && h("span", `badge ${span.tone}`, span.result),
    h("span", "about", streamed ? brief(streamed.slice(-80)) : span.text),
  );
  label.style.paddingLeft = `${depth * INDENT}px`;
  const isMoment = span.kind === "message" || span.kind === "note";
  const cost =
    span.fuel === undefined ? !isMoment && duration((span.end ?? now) - span.at) : `${rough(span.fuel)} fuel`;
  const isClock = span === root && (span.kind === "turn" || isMoment);
  const middle = isClock ? h("span", "track when", clock(span.at)) : track(span, root, now);
  return [label, middle, h("span", "cost", cost)];
}

/** @param {Span} span @param {Span} root @param {number} now */
function track(span, root, now) {
  const length = Math.max(1, (root.end ?? now) - root.at);
  const share = (/** @type {number} */ at) => 100 * Math.min(1, Math.max(0, (at - root.at) / length));
  const bar = (/** @type {string} */ kind, /** @type {number} */ from, /** @type {number} */ to) => {
    const element = h("span", kind);
    element.style.left = `${share(from)}%`;
    if (kind !== "point") element.style.width = `${share(to) - share(from)}%`;
    return element;
  };
  if (["run", "message", "note"].includes(span.kind))
    return h("span", "track", bar("point", span.at, span.at));
  const phases = span.phases?.slice(-PHASES_DRAWN) ?? [
    { at: span.at, phase: span.kind === "question" ? "held" : "started" },
  ];
  const bars = phases.map(({ at, phase }, index) =>
    bar(`bar ${phase}`, at, phases[index + 1]?.at ?? span.end ?? now),
  );
  return h("span", "track", ...bars);
}
