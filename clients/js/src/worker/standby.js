// Runs on a thread of its own. It sends the heartbeats while a task blocks the main thread.
import { parentPort, workerData } from "node:worker_threads";

/**
 * @typedef {{ type: "add", lease: string, session: string } | { type: "remove", lease: string }
 *   | { type: "alive", token: string, heartbeatMs: number }} Notice
 */

const LEASES_IN_A_CALL = 1000;

/** The session of each lease. @type {Map<string, string>} */
const sessions = new Map();
let token = "";
let heartbeatMs = 1000;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

function beat() {
  timer = setTimeout(beat, heartbeatMs);
  const leases = Array.from(sessions, ([lease, session]) => ({ session, lease }));
  while (leases.length > 0) {
    // The main thread learns of leases that are over, and of outages, from its own next heartbeat.
    fetch(workerData.url, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify({ leases: leases.splice(0, LEASES_IN_A_CALL) }),
      signal: AbortSignal.timeout(5000),
    })
      .then((response) => response.arrayBuffer())
      .catch(() => {});
  }
}

parentPort?.on("message", (/** @type {Notice} */ notice) => {
  if (notice.type === "add") sessions.set(notice.lease, notice.session);
  else if (notice.type === "remove") sessions.delete(notice.lease);
  else {
    token = notice.token;
    heartbeatMs = notice.heartbeatMs;
    clearTimeout(timer);
    timer = setTimeout(beat, heartbeatMs * 1.25);
  }
});

// Node.js loads `fetch` at its first use, which could take longer than a short lease has left.
await fetch("data:,");
parentPort?.postMessage("ready");
