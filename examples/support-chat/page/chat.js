// The backend gives this page a token. Everything else goes straight to the host.
import { Client, FlatrunError } from "flatrun-client";
import { Conversation } from "./conversation.js";

const element = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const tell = (/** @type {string} */ text) => (element("status").textContent = text);

/**
 * @param {string} name
 * @returns {Promise<{ host: string, token: string, session: string }>}
 */
async function signIn(name) {
  const response = await fetch(`/sign-in?${new URLSearchParams({ name })}`, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {string} name */
async function chat(name) {
  const { host, token, session: id } = await signIn(name);
  // The client calls the function again when the token has expired.
  const unused = [token];
  const session = new Client(host, async () => unused.pop() ?? (await signIn(name)).token).session(id);

  sessionStorage.setItem("name", name);
  element("sign-out").textContent = `Sign out ${name}`;
  for (const id of ["log", "compose", "sign-out"]) element(id).hidden = false;
  element("sign-in").hidden = true;
  element("stop").onclick = () => session.stop().catch(() => tell("The answer may not have stopped."));
  takeMessages(session);

  // The stream begins with the past, so a reload needs nothing more. It also resumes by itself.
  const conversation = new Conversation(element("log"));
  for await (const event of session.stream({ onConnection: (isUp) => tell(isUp ? "" : "Reconnecting…") })) {
    conversation.show(event);
    if (event.type !== "questions") element("stop").hidden = event.type === "answer";
  }
}

/** @param {import("flatrun-client").Session} session */
function takeMessages(session) {
  const [input, button] = [element("text"), element("send")];
  /** A message that failed may have arrived, so it keeps its id when it is sent again. */
  let failed = { text: "", id: /** @type {string | undefined} */ (undefined) };
  element("compose").onsubmit = async (event) => {
    event.preventDefault();
    const text = input.value;
    input.readOnly = button.disabled = true;
    try {
      await session.submit(text, { id: text === failed.text ? failed.id : undefined });
      if (failed.text) tell("");
      [input.value, failed] = ["", { text: "", id: undefined }];
    } catch (error) {
      failed = { text, id: error instanceof FlatrunError ? error.messageId : undefined };
      tell("Your message may not have arrived. Please send it again.");
    }
    input.readOnly = button.disabled = false;
  };
}

/** @param {Error} [error] */
function showSignIn(error) {
  for (const id of ["log", "compose", "sign-out"]) element(id).hidden = true;
  element("sign-in").hidden = false;
  tell(error?.message ?? "");
}

element("sign-in").onsubmit = (event) => {
  event.preventDefault();
  // A second submit would start a second chat on the same page.
  element("sign-in").hidden = true;
  chat(element("name").value.trim().toLowerCase()).catch(showSignIn);
};

element("sign-out").onclick = () => {
  sessionStorage.clear();
  location.reload();
};

const known = sessionStorage.getItem("name");
if (known) chat(known).catch(showSignIn);
else showSignIn();
