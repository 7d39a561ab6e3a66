// Checks frames against the published schema of ACP version 1.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { Ajv2020 } from "ajv/dist/2020.js";

const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json");
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp");

/** @param {string} reference @param {unknown} value */
function check(reference, value) {
  assert(ajv.validate(reference, value), `${reference}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

/** @param {string} method @param {RegExp} suffix */
function definition(method, suffix) {
  const names = Object.keys(schema.$defs);
  const name = names.find((name) => schema.$defs[name]["x-method"] === method && suffix.test(name));
  assert(name, `the schema has no ${method}`);
  return `acp#/$defs/${name}`;
}

/**
 * The schema's root lets any body pass as an extension's, so each is also held to its own method's.
 * @param {any} frame
 * @param {string} [answered] the method of the request that it responds to
 */
export function checkFrame(frame, answered = "") {
  check("acp", frame);
  if (frame.method) {
    check(definition(frame.method, /(Request|Notification)$/), frame.params);
  } else if (frame.error) {
    check("acp#/$defs/Error", frame.error);
  } else if (!answered.startsWith("_")) {
    check(definition(answered, /Response$/), frame.result);
  }
}
