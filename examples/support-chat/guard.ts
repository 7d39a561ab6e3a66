// The guardrail. It runs in the host, and sees each text before a model or a customer does.
import { guardrail } from "flatrun-guest/guardrail";

const CARD = /\b(?:\d[ -]?){12,18}\d\b/g;
const STAFF_CODE = /\bSTAFF-\d+/gi;

const hideCards = (text: string) =>
  text.replace(CARD, (card) => `the card ending in ${card.replace(/\D/g, "").slice(-4)}`);

export const reducer = guardrail({
  onUserMessage: (_, { text }) => hideCards(text),
  onToolResult: (_, { text }) => hideCards(text),
  onText: (_, text) => hideCards(text).replace(STAFF_CODE, "[withheld]"),
});
