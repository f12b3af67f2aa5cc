// JSON in which a whole number keeps all its digits, even one too long for a JavaScript number.

class LongNumber {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }

  toJSON() {
    return JSON.rawJSON(this.digits);
  }
}

export function parseJson(text) {
  return JSON.parse(text, (_key, value, { source } = {}) => {
    const isLong = typeof value === "number" && !Number.isSafeInteger(value);
    return isLong && /^-?\d+$/.test(source) ? new LongNumber(source) : value;
  });
}

/** As on the command line: `5` is a number, and `007` and `1.10` stay text. */
export function jsonOrText(text) {
  try {
    const value = parseJson(text);
    return typeof value !== "number" || String(value) === text ? value : text;
  } catch {
    return text;
  }
}
