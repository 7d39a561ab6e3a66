/** @import { JsonSchema, SchemaIssue, StandardSchema } from "../../shapes/tasks.js" */
import { Validator } from "@cfworker/json-schema";
import { stringify } from "../json.js";

/**
 * @typedef {object} InputSchema
 * @property {Record<string, unknown>} parameters The JSON Schema that the host is told.
 * @property {StandardSchema["~standard"]["validate"]} validate
 */

/**
 * Gives both kinds of schema one form.
 * @param {JsonSchema | StandardSchema} schema
 * @returns {InputSchema}
 */
export function readSchema(schema) {
  const read =
    "~standard" in schema ? fromStandard(/** @type {StandardSchema} */ (schema)) : fromJson(schema);
  if (read.parameters.type !== "object") throw new TypeError("a task's `input` must describe an object");
  return read;
}

/**
 * @param {StandardSchema} schema
 * @returns {InputSchema}
 */
function fromStandard({ "~standard": standard }) {
  if (!standard.jsonSchema) throw new TypeError("a task's `input` must be able to give its JSON Schema");
  const parameters = { ...standard.jsonSchema.input({ target: "draft-2020-12" }) };
  delete parameters.$schema;
  return { parameters, validate: (value) => standard.validate(value) };
}

/**
 * @param {JsonSchema} schema
 * @returns {InputSchema}
 */
function fromJson(schema) {
  const draft = /** @type {const} */ (["4", "7"]).find((it) =>
    String(schema.$schema).includes(`draft-0${it}`),
  );
  // The validator writes to the schema that it is given, so it gets a copy.
  const validator = new Validator(JSON.parse(stringify(schema)), draft ?? "2020-12");
  return {
    parameters: schema,
    validate(value) {
      const { valid, errors } = validator.validate(forValidator(value));
      if (valid) return { value };
      return {
        issues: errors.map((it) => ({ message: it.error, path: it.instanceLocation.split("/").slice(1) })),
      };
    },
  };
}

/**
 * The validator knows no bigint, and would take an inherited member such as `constructor` for a property.
 * @param {unknown} value
 * @returns {unknown}
 */
function forValidator(value) {
  if (typeof value === "bigint") return Number(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(forValidator);
  const members = Object.entries(value).map(([key, member]) => [key, forValidator(member)]);
  return Object.setPrototypeOf(Object.fromEntries(members), null);
}

/** @param {readonly SchemaIssue[]} issues */
export function describeIssues(issues) {
  const lines = issues.map(({ message, path = [] }) => {
    const where = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
    return where ? `${where}: ${message}` : message;
  });
  return lines.join("\n");
}
