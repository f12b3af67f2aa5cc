// Line icons, each one path on a 24 by 24 grid.

const SVG = "http://www.w3.org/2000/svg";
const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  chat: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z",
  overview: "M5 20v-8M12 20V4M19 20v-11",
  rules: "M12 3l7 3v6c0 4-3 7.5-7 9c-4-1.5-7-5-7-9V6zM9 12l2 2 4-4",
  tools: "M13 3L5 13.5h6L10.5 21 19 10h-6z",
  plugins: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  install: "M12 4v11M7.5 10.5L12 15l4.5-4.5M4 16v2a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-2",
  logs: "M4 6h16M4 12h16M4 18h10",
  settings:
    "M4 8h8M18 8h2M4 16h2M12 16h8M12 8a3 3 0 1 0 6 0a3 3 0 1 0-6 0M6 16a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  group:
    "M5.5 8a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M3 20a6 5.5 0 0 1 12 0M16 4.7a3.5 3.5 0 0 1 0 6.6M18 15a6 6 0 0 1 3 5",
  bot: "M7 8h10a3 3 0 0 1 3 3v5a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3v-5a3 3 0 0 1 3-3zM12 8V4M9 12.5v2M15 12.5v2",
  picture:
    "M6 4h12a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM4 16l5-5 8 9M14 16l2.5-2.5L20 17M15 8.5h.01",
  file: "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5",
  voice: "M5 10v4M9.5 6v12M14.5 8v8M19 10.5v3",
  mention: "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M16 8v5a2.5 2.5 0 0 0 5 0v-1a9 9 0 1 0-4 7.5",
  command: "M15 4L9 20",
  quote: "M9 6l-5 5 5 5M4 11h10a6 6 0 0 1 6 6v1",
  send: "M12 19V5M6 11l6-6 6 6",
  add: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  back: "M15 5l-7 7 7 7",
  restart: "M20 4v5h-5M19.5 9A8 8 0 1 0 20 13",
  power: "M12 3v9M7 6.5a8 8 0 1 0 10 0",
  undo: "M8 4L4 8l4 4M4 8h10a6 6 0 0 1 0 12H8",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  leave: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4-4 4",
  info: `${RING}M12 11v5M12 8h.01`,
  good: `${RING}M8 12.5l3 3 5-6`,
  warning: "M12 4l9 16H3zM12 10.5v4M12 17.2h.01",
  bad: `${RING}M12 8v5M12 16h.01`,
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
