import type { Mapper } from "flatrun-guest";
import { results } from "./checks.js";
import { refusals } from "./refusals.js";

// This one is made before the first run, and each run uses a copy of it.
const kept = new Intl.DateTimeFormat("de-DE", { timeZone: "Europe/Berlin", dateStyle: "long" });

type Call = { ms: number; locale: string; options: Intl.DateTimeFormatOptions };

export const mapper: Mapper<Call> = (cx, event) => {
  if (event.type !== "message") return;
  const { topic, body } = event;
  if (topic === "checks") cx.reply(results());
  if (topic === "refusals") cx.reply(refusals());
  if (topic === "kept") cx.reply(kept.format(body.ms));
  if (topic === "date") cx.reply(new Date(body.ms).toLocaleString(body.locale, body.options));
};
