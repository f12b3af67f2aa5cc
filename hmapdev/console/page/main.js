// Shows the console to whoever has a session, and the login form to anyone else.

import { hasSession, logIn, sessionEvents } from "./lib/api.js";
import { loginPage, loginProblem } from "./views/login.js";
import { shell } from "./views/shell.js";
import { words } from "./words/index.js";

const LOGIN = "#login=";
let shown = new AbortController();

function show(problem = "") {
  shown.abort();
  shown = new AbortController();
  document.body.replaceChildren(hasSession() ? shell(shown.signal) : loginPage(problem, show));
  /** @type {HTMLElement} */ (document.querySelector("[autofocus]"))?.focus();
}

async function followLink() {
  const code = location.hash.slice(LOGIN.length);
  history.replaceState(null, "", location.pathname);
  try {
    await logIn(code);
    show();
  } catch (error) {
    show(loginProblem(error, words.linkUsed));
  }
}

document.documentElement.lang = words.language;
sessionEvents.addEventListener("ended", (event) => show(/** @type {ErrorEvent} */ (event).message));
// A link that is pasted into an open console does not load the page again.
addEventListener("hashchange", () => {
  if (location.hash.startsWith(LOGIN)) followLink();
});
// A file that misses its target would otherwise be opened in place of the console.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

if (location.hash.startsWith(LOGIN)) followLink();
else show();
