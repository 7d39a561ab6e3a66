export * from "./index.js";
export { TaskFailure } from "./worker/task.js";
export { Worker } from "./worker/worker.js";
