// Takes the manual's picture, and writes it to the file that is named.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Rig, sees } from "./rig.js";
import { showcase } from "./showcase.js";

const [path, folder, rig] = [resolve(process.argv[2]), mkdtempSync(join(tmpdir(), "flatrun-")), new Rig()];
process.chdir(folder);
await showcase(rig);
const page = await rig.open("docs-review", { colorScheme: "dark", viewport: { width: 1360, height: 984 } });
await (await sees(page, ".row.run", "spawn files_read, session")).click();
await sees(page, '.row[aria-level="4"]', "An id has");
await page.mouse.move(0, 0);
await page.screenshot({ path });
await rig.close();
rmSync(folder, { recursive: true });
