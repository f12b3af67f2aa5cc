// The state of the runtime that all views share. `live.js` keeps it fresh.

export const overview = {
  online: true,
  plugins: [],
  status: { plugins: [], warnings: [] },
  tools: [],
  builds: [],
  chat: null,
  settings: null,
  access: null,
  limits: null,
  // Marks, which change when the transcript or a log has grown, or a slow call has ended.
  said: 0,
  logged: "",
  ended: 0,
};

const changes = new EventTarget();
let manifests = [];

export function update({ plugins = manifests, ...others }) {
  manifests = plugins;
  Object.assign(overview, others);
  const health = new Map(overview.status.plugins.map((plugin) => [plugin.name, plugin]));
  overview.plugins = manifests.map((manifest) => ({ ...manifest, ...health.get(manifest.name) }));
  changes.dispatchEvent(new Event("change"));
}

export function pluginNamed(name) {
  return overview.plugins.find((plugin) => plugin.name === name);
}

export function nextChange() {
  return new Promise((resolve) => changes.addEventListener("change", resolve, { once: true }));
}

/** Calls `render` with what `select` gives: now, and again whenever that has changed. */
export function watch(signal, select, render) {
  let last = null;
  const check = () => {
    const selected = select();
    const text = JSON.stringify(selected);
    if (text === last) return;
    last = text;
    render(selected);
  };
  changes.addEventListener("change", check, { signal });
  check();
}

/** As `watch`, but `render` first gets a signal, which aborts when its work is out of date. */
export function watchWithSignal(signal, select, render) {
  let current = new AbortController();
  signal.addEventListener("abort", () => current.abort());
  watch(signal, select, (selected) => {
    current.abort();
    current = new AbortController();
    render(current.signal, selected);
  });
}

/**
 * For fetching news: awaits `load` now, and whenever what `select` gives has changed, but never
 * twice at once. After a failure, it tries again at the next word from the runtime.
 */
export async function follow(signal, select, load) {
  let loaded = null;
  while (!signal.aborted) {
    const selected = JSON.stringify([select()]);
    try {
      if (selected === loaded) await nextChange();
      else await load();
      loaded = selected;
    } catch (error) {
      if (error.name !== "ApiError") reportError(error);
      await nextChange();
    }
  }
}
