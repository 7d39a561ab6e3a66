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
export function readSchema(schema: JsonSchema | StandardSchema): InputSchema;
/** @param {readonly SchemaIssue[]} issues */
export function describeIssues(issues: readonly SchemaIssue[]): string;
export type InputSchema = {
    /**
     * The JSON Schema that the host is told.
     */
    parameters: Record<string, unknown>;
    validate: StandardSchema["~standard"]["validate"];
};
import type { JsonSchema } from "../../shapes/tasks.js";
import type { StandardSchema } from "../../shapes/tasks.js";
import type { SchemaIssue } from "../../shapes/tasks.js";
