// What works in any JavaScript runtime. A page imports this file as it is.
export { Client } from "./client.js";
export * from "./errors.js";
export { Session } from "./session.js";
