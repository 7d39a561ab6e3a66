// One run: its event, proposals, verdict, fuel and log.
/** @import { Child } from "../lib/dom.js" */
/** @import { Journal } from "../model/journal.js" */
/** @import { Outcome, RecordOf, Span } from "../types.d.ts" */
import { h } from "../lib/dom.js";
import { count, date } from "../lib/format.js";
import { outcomeWords } from "../model/words.js";
import { badge, digestView, facts, longText, section, valueView } from "./value.js";

const SEALS_SHOWN = 100;

/** @param {Journal} journal @param {Span} span @returns {Child[]} */
export function runDetail(journal, span) {
  // A mapper's second run is that of the reducer which judged it.
  const [run, reducer] = span.seqs
    .map((seq) => journal.record(seq))
    .filter((record) => record.kind === "run");
  const { proposals, outcome } = reducer ?? run;
  const proposed = proposals?.map((each, index) => outcomeView(each.outcome, `${index} · ${each.program}`));
  return [
    facts({ Time: date(run.at), Digest: digestView(run.digest), Fuel: count(run.fuel) }),
    section("Event", ...eventView(journal, run.event)),
    proposed &&
      section(
        "Proposals",
        ...proposed,
        proposed.length === 0 && h("p", "faint", "No mapper took the event."),
      ),
    section("Verdict", outcomeView(outcome, proposals ? "reducer" : run.program)),
    section("Log", run.log ? h("div", "value", longText(run.log)) : h("p", "faint", "It printed nothing.")),
  ];
}

/** @param {Outcome | undefined} outcome @param {string} whose */
function outcomeView(outcome, whose) {
  const { result, tone, text } = outcomeWords(outcome);
  const caption = h(
    "p",
    "caption",
    h("code", "", whose),
    badge(result, tone === "plain" ? "good" : tone),
    text,
  );
  return h("div", "", caption, outcome && valueView(Object.values(outcome)[0]));
}

/** An event is known by the record that made it. @param {Journal} journal @param {number} seq @returns {Child[]} */
function eventView(journal, seq) {
  const record = journal.record(seq);
  const told = (/** @type {string} */ kind, /** @type {string} */ about, /** @type {unknown} */ value) => [
    h("p", "caption", badge(kind, "plain"), about),
    valueView(value),
  ];
  switch (record.kind) {
    case "message-admitted":
      return told("message", `on ${record.topic}, from ${record.sender}`, record.body);
    case "message-retried":
      return told("message", `on ${record.message.topic}, retried`, record.message.body);
    case "event-held":
      return eventView(journal, record.event);
    case "event-retried":
      return told("retried", `from turn ${record.turn}`, record.event);
    case "signal-emitted":
      return told("signal", `${record.name}, from ${record.program}`, record.payload);
    case "condition-settled":
      return told(
        "settled",
        `${record.condition} with ${record.restart}, by ${record.actor}`,
        record.payload,
      );
    case "batch-joined": {
      const batch = journal.record(record.batch);
      const { after } =
        batch.kind === "batch-restored" ? batch.terms : /** @type {RecordOf<"batch-opened">} */ (batch);
      const sealed = journal.timeline.joins.get(seq) ?? [];
      const records = sealed
        .slice(0, SEALS_SHOWN)
        .map((seq) => /** @type {RecordOf<"work-sealed">} */ (journal.record(seq)));
      const seals = Object.fromEntries(
        records.map(({ executor, work, seal }) => [`${executor} #${work}`, seal]),
      );
      const cut =
        sealed.length > SEALS_SHOWN ? `; the first ${SEALS_SHOWN} of ${count(sealed.length)} seals` : "";
      return told("joined", `${after?.label}${cut}`, { captured: after?.captured ?? null, ...seals });
    }
    default:
      return told(record.kind === "compaction-queued" ? "fold" : record.kind, "", record);
  }
}
