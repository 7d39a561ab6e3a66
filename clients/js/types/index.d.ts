export { Client } from "./client.js";
export * from "./errors.js";
export { Session } from "./session.js";
