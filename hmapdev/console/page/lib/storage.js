// What the browser keeps for this address. Where it may keep nothing, values last until a reload.

const unsaved = new Map();

export function recall(key, fallback) {
  try {
    return unsaved.get(key) ?? JSON.parse(localStorage.getItem(`hmapdev.1.${key}`)) ?? fallback;
  } catch {
    return fallback;
  }
}

export function remember(key, value) {
  try {
    localStorage.setItem(`hmapdev.1.${key}`, JSON.stringify(value));
  } catch {
    unsaved.set(key, value);
  }
}
