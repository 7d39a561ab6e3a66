// The built-in agent at work on a copy of this repository's docs. Its model is a script, and all else is real.
import { cpSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const CONFIG = `
[[mapper]]
name = "agent"
component = "builtin:agent"
allow = ["*"]
[compact]
component = "builtin:summarize"
trigger = 0.56
[model]
provider = "script"
file = "script.jsonl"
context_window = 8000
[plugin.files]
component = "builtin:files"
read = { "{cwd}" = "{cwd}" }
`;

const read = (path) => ({ name: "files_read", arguments: { path } });
const shell = (command) => ({ name: "shell", arguments: { command } });
const TASK = "List the limits that src/limits.rs sets.";

const SCRIPT = [
  { when: TASK, text: "I will read the constants.", calls: [read("src/limits.rs")] },
  { when: "pub const SESSION_ID", text: "An id has 256 bytes, a KV key 1 KiB and a value 8 MiB." },
  { when: "Clean up", text: "I will remove the build folder.", calls: [shell("rm -r build")] },
  {
    when: "Ship",
    text: "One question first.",
    calls: [{ name: "ask", arguments: { question: "Tag it as 0.2.0?" } }],
  },
  { when: "Thanks", text: "You are welcome." },
  { when: "Watch", text: "I will wait for it.", delay_ms: 60_000 },
  { summary: true, text: "The user is reviewing the docs. Stopping, folds and the sandbox are covered." },
  { text: "I will read the page on sessions.", calls: [read("docs/sessions.md")] },
  { text: "And the one on executors.", calls: [read("docs/executors.md")] },
  { text: "A stop ends the turn and all that the session started." },
  { text: "Two pages cover that.", calls: [read("docs/compaction.md"), read("docs/strategies.md")] },
  { text: "The models page says how a refusal is handled.", calls: [read("docs/models.md")] },
  { text: "Just before a model call, once the context passes the trigger." },
  { text: "I will look at the sandbox.", calls: [read("docs/sandbox.md")] },
  { text: "Plugins have their own rules.", calls: [read("docs/plugins.md")] },
  { text: "And so do programs.", calls: [read("docs/programs.md")] },
  { text: "Only its KV and transcript. All else is work." },
  {
    text: "I will read the docs while another agent reads the code.",
    calls: [
      read("docs/config.md"),
      { name: "delegate", arguments: { task: TASK } },
      shell("grep MiB docs/limits.md"),
    ],
  },
  { text: "They agree on ids, keys and values." },
].map((line) => ({ delay_ms: 70, ...line }));

/** Leaves the session `docs-review` with four turns, and a few others beside it. */
export async function showcase(rig) {
  const source = (path) => new URL(`../../${path}`, import.meta.url);
  cpSync(source("docs"), "docs", { recursive: true });
  cpSync(source("host/kernel/src/limits.rs"), "src/limits.rs");
  writeFileSync("flatrun.toml", CONFIG);
  writeFileSync("script.jsonl", SCRIPT.map((line) => JSON.stringify(line)).join("\n"));
  await rig.serve();
  for (const session of ["onboarding", "triage"]) await rig.send(session, "Thanks.");
  await rig.send("cleanup", "Clean up the workspace.");
  await rig.send("release", "Ship the release.");
  await rig.api("sessions/nightly/messages", { body: "Watch the nightly build." });
  const questions = ["What does a stop do?", "When does a fold start?", "What can a program reach?"];
  for (const text of [...questions, "Do the limits in the docs match the code?"]) {
    const { status, turn } = await rig.send("docs-review", text);
    if (status !== "blocked") continue;
    await sleep(1200);
    await rig.api("sessions/docs-review/approve", {});
    await rig.api(`sessions/docs-review/answer?turn=${turn}`);
  }
}
