import { actionForm } from "../lib/action.js";
import { isDenied, logIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/fields.js";
import { words } from "../words/index.js";

export function loginPage(problem, done) {
  const token = field({ label: words.token, hint: words.tokenHint, secret: true });
  token.input.autocomplete = "current-password";
  token.input.autofocus = true;
  token.setProblem(problem);
  const button = h("button.primary", words.logIn);

  async function submit() {
    try {
      await logIn(token.input.value.trim());
      done();
    } catch (error) {
      token.setProblem(loginProblem(error, words.wrongToken));
    }
  }

  const card = actionForm(
    "form.card",
    "login",
    submit,
    h("img", { src: "console/logo.svg", alt: "", width: 48, height: 48 }),
    h("h1", words.loginTitle),
    h("p.hint", words.loginHint),
    token.element,
    button,
  );
  return h("main.login", card);
}

export function loginProblem(error, ifDenied) {
  return isDenied(error) ? ifDenied : error.message;
}
