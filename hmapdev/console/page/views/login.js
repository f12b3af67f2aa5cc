// Logging in and out.

import { act, actionForm } from "../lib/action.js";
import { isDenied, logIn, logOut, request } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { dropAllDrafts } from "../lib/drafts.js";
import { field } from "../lib/fields.js";
import { iconButton, notice } from "../lib/widgets.js";
import { words } from "../words/index.js";

export function loginPage(problem, done) {
  const token = field({ label: words.token, hint: words.tokenHint, secret: true });
  token.input.autocomplete = "current-password";
  token.input.autofocus = true;
  token.setProblem(problem);

  async function submit() {
    try {
      await logIn(token.input.value.trim());
      done();
    } catch (error) {
      token.setProblem(loginProblem(error, words.wrongToken));
    }
  }

  const logo = h("img", { src: "console/logo.svg", alt: "", width: 48, height: 48 });
  const heading = [logo, h("h1", words.loginTitle)];
  const controls = [h("p.hint", words.loginHint), token.element, h("button.primary", words.logIn)];
  const card = actionForm("form.card", "login", submit, heading, controls);
  const withoutToken = [problem && notice("bad", problem), h("p.hint", words.noToken)];
  takesToken().then((takes) => takes || fill(card, heading, withoutToken));
  return h("main.login", card);
}

export function loginProblem(error, ifDenied) {
  return isDenied(error) ? ifDenied : error.message;
}

export function logOutButton() {
  return iconButton("leave", words.logOut, () => act("logout", endSession));
}

async function endSession() {
  const isSure = () => confirm(words.logOut, words.logOut, h("p", words.noToken));
  if (!(await takesToken()) && !(await isSure())) return;
  // This browser forgets its session even if the runtime cannot be told.
  const problem = await request("DELETE", "sessions/current").then(
    () => "",
    (error) => (isDenied(error) ? "" : words.notEnded),
  );
  dropAllDrafts();
  logOut(problem);
}

function takesToken() {
  return request("GET", "sessions/terms").then(
    (terms) => terms.takes_token,
    () => true,
  );
}
