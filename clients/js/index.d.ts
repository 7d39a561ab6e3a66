export * from "./types/node.js";
export type * from "./shapes/adoptions.js";
export type * from "./shapes/options.js";
export type * from "./shapes/schedules.js";
export type * from "./shapes/sessions.js";
export type * from "./shapes/streams.js";
export type * from "./shapes/tasks.js";
export type * from "./shapes/tokens.js";
