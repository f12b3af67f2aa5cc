// Bars for each day, in plain SVG. The labels are HTML, so that they keep their size.

import { fill, h } from "../lib/dom.js";
import { words } from "../words/index.js";

const SVG = "http://www.w3.org/2000/svg";
const HEIGHT = 100;
const DAY_MILLISECONDS = 24 * 3600 * 1000;

const EXACT = new Intl.NumberFormat(words.language, { maximumFractionDigits: 4 });
const SHORT = new Intl.NumberFormat(words.language, {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** `series` has a name for each key of the report's rows, whose values are stacked. */
export function chart(title, { since, rows }, count, series, remark = "") {
  const byDay = new Map(rows.map((row) => [row.day, row]));
  const days = Array.from({ length: count }, (_, n) => {
    const day = new Date(Date.parse(since) + n * DAY_MILLISECONDS).toISOString().slice(0, 10);
    return { day, values: Object.keys(series).map((key) => byDay.get(day)?.[key] ?? 0) };
  });
  const totals = Object.keys(series).map((_, n) => sum(days.map(({ values }) => values[n])));
  const most = Math.max(...days.map(({ values }) => sum(values)));
  const readout = h("div.chart-readout");

  function tell(when, values) {
    const legend = Object.values(series).map((name, n) =>
      h("span", h(`i.dot.series-${n}`), name, h("b", EXACT.format(values[n]))),
    );
    fill(readout, h("small", when), legend);
  }

  const box = { viewBox: `0 0 ${count} ${HEIGHT}`, preserveAspectRatio: "none" };
  const plot = shape("svg", { ...box, role: "img", "aria-label": title });
  days.forEach(({ day, values }, x) => {
    const column = plot.appendChild(bars(x, values, most));
    column.addEventListener("pointerenter", () => tell(day, values));
  });
  const tellTotals = () => tell(words.lastDays(count), totals);
  // A finger leaves as soon as it has tapped.
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && tellTotals());
  tellTotals();
  const ends = [days[0], days.at(-1)].map(({ day }) => h("small", day.slice(5)));
  return h(
    "figure.card.chart",
    h("h3", title),
    readout,
    h("small.chart-top", SHORT.format(most)),
    plot,
    h("div.chart-days", ends),
    remark && h("p.hint", remark),
  );
}

function bars(x, values, most) {
  const column = shape("g", {});
  column.append(shape("rect", { x, width: 1, height: HEIGHT, class: "chart-day" }));
  let y = HEIGHT;
  values.forEach((value, n) => {
    if (!value) return;
    const height = (HEIGHT * value) / most;
    y -= height;
    column.append(shape("rect", { x: x + 0.15, y, width: 0.7, height, class: `series-${n}` }));
  });
  return column;
}

function shape(tag, attributes) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
