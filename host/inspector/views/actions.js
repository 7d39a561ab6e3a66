// Actions that ask for a word or two first.
import { get, newId, post, sessionPath } from "../lib/api.js";
import { count } from "../lib/format.js";
import { link } from "../lib/route.js";
import { ask, attempt, toast } from "./dialogs.js";

export function openSession() {
  const field = { label: "Session id", verb: "Open", required: true };
  ask(
    "New session",
    "A session begins with its first message.",
    field,
    async (id) => (location.hash = link(id)),
  );
}

/** @param {string} session @param {number} [turn] */
export function fork(session, turn) {
  const about = `A new session with the KV and transcript as they were after ${turn ? `turn ${turn}` : "the last finished turn"}.`;
  const field = {
    label: "New session id",
    verb: "Fork",
    value: `${session.replaceAll("~", "-")}-fork`,
    required: true,
  };
  ask("Fork", about, field, async (id) => {
    await post(session, "fork", { session: id, turn });
    location.hash = link(id);
  });
}

/** @param {string} session */
export function compact(session) {
  const [id, field] = [newId(), { label: "What the card must keep (optional)", verb: "Compact" }];
  ask("Compact", "Folds the oldest part of the transcript into a card.", field, async (focus) => {
    await post(session, "compact", { id, focus: focus || undefined });
    void attempt(async () => {
      const end = await get(sessionPath(session, `fold?command=${id}`));
      if (!end) toast("The fold will start when the session goes on.");
      else if (end.kind === "compaction-committed")
        toast(`Folded ${count(end.tokens_before)} tokens to ${count(end.tokens_after)}.`);
      else toast(`Nothing was folded: ${end.reason}.`, "bad");
    });
  });
}
