// Runs one scenario in the working folder, against the binary in FLATRUN. tests/e2e/inspector calls it.
import { Rig } from "./rig.js";
import * as access from "./scenarios/access.js";
import * as acting from "./scenarios/acting.js";
import * as keyboard from "./scenarios/keyboard.js";
import * as reading from "./scenarios/reading.js";
import * as size from "./scenarios/size.js";
import * as text from "./scenarios/text.js";

const scenarios = { ...access, ...acting, ...keyboard, ...reading, ...size, ...text };
const [name, rig] = [process.argv[2], new Rig()];

process.on("exit", (code) => code === 0 || console.error("faults in the page:", rig.faults));
// Before the caller gives up and kills this process, which would leave the host running.
setTimeout(() => {
  throw new Error("the scenario hangs");
}, 110_000 - performance.now()).unref();

await scenarios[name](rig);
await rig.close();
console.log(`passed ${name}`);
