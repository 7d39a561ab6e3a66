// Work that repeats while the page is in sight.

/** A slow answer earns a longer rest, so an open page takes a small share of a large host's time. */
const REST_PER_MS_SPENT = 5;
const LEAST_REST = 100;

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @returns {Promise<unknown>} */
export async function inSight() {
  return (
    document.hidden &&
    new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }))
  );
}

/**
 * Runs `task` now and then every `ms`, never two at once. The function that it gives asks for a run sooner.
 * @param {number} ms @param {AbortSignal} signal @param {() => Promise<void>} task
 * @param {(error: unknown) => void} [failed]
 */
export function poll(ms, signal, task, failed) {
  let hurry = () => {};
  void (async () => {
    while (!signal.aborted) {
      const hurried = new Promise((resolve) => (hurry = () => resolve(undefined)));
      const began = performance.now();
      await task().catch((error) => signal.aborted || failed?.(error));
      const rest = Math.min(30_000, Math.max(ms, REST_PER_MS_SPENT * (performance.now() - began)));
      await Promise.all([sleep(LEAST_REST), Promise.race([hurried, sleep(rest)])]);
      await inSight();
    }
  })();
  return () => hurry();
}

/** Gives a function that has `draw` run once before the next frame. @param {() => void} draw */
export function nextFrame(draw) {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      draw();
    });
  };
}
