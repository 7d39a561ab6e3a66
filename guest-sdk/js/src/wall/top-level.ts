// A program's top level runs once, and every run starts from what it left. So it has no time and no chance.

import { isProgramFile } from "./frames.ts";
import { natives } from "./natives.ts";

let isLoading = false;

export function isTopLevel(): boolean {
  return isLoading;
}

/** Call it directly from the function that is refused. Packages often read these as they load, harmlessly. */
export function refuseAtTopLevel(call: string): void {
  const caller = (isLoading && natives.callerFile(2)) || "";
  if (isProgramFile(caller) && !caller.split("/").includes("node_modules")) {
    throw new Error(`every run would share what the top level gets from \`${call}\`: call it in a function`);
  }
}

export function atTopLevel<T>(load: () => T): T {
  const { now } = Date;
  const guardedNow = (Date.now = () => {
    refuseAtTopLevel("Date.now()");
    return now();
  });
  isLoading = true;
  try {
    return load();
  } finally {
    isLoading = false;
    if (Date.now === guardedNow) Date.now = now;
  }
}
