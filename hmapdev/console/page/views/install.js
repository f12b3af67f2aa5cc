// Install from a dropped file or an index, and upgrade.

import { act } from "../lib/action.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { notice } from "../lib/widgets.js";
import { words } from "../words/index.js";
import { catalogue } from "./catalogue.js";
import { installFile } from "./installing.js";

// Files go in one at a time, since one may require another. The queue outlasts the view.
const queued = h("div.outcome");
let lastInQueue = Promise.resolve(null);

export function installView(signal) {
  const content = [dropZone(), queued, catalogue(signal)];
  return h("section.page.centred", h("h1", words.install), h("p.lead", words.installHint), content);
}

function enqueue(file) {
  act(`file:${file.name}:${file.size}:${file.lastModified}`, () => {
    const row = queued.appendChild(notice("info", words.installing(file.name)));
    lastInQueue = lastInQueue.then(() => installFile(file)).finally(() => row.remove());
    return lastInQueue;
  });
}

function dropZone() {
  const picker = h("input", { type: "file", accept: ".hmap", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    [...picker.files].forEach(enqueue);
    picker.value = "";
  });
  const zone = h(
    "button.drop",
    {
      onclick: () => picker.click(),
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => {
        zone.classList.remove("over");
        [...event.dataTransfer.files].forEach(enqueue);
      },
    },
    h("span.emblem", icon("install")),
    h("strong", words.dropHere),
    h("small", words.orChoose),
  );
  return [zone, picker];
}
