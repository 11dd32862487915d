const ROUTES_SHOWN = 40;
const tableRow = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
const titled = (title, ...content) =>
  element("div", { class: "card" }, element("div", { class: "heading" }, element("strong", {}, title)), ...content);

function histogram(flow) {
  const tallest = Math.max(1, ...flow.histogram);
  const bars = flow.histogram.map((moves, at) =>
    element("rect", { x: 5 * at, width: 4, y: 24 - (24 * moves) / tallest, height: (24 * moves) / tallest }));
  const size = { width: 5 * bars.length, height: 25 };
  return element("div", { title: flow.span.map(duration).join(" to ") },
    element("svg", size, element("line", { x2: size.width, y1: 24.5, y2: 24.5 }), ...bars));
}

function routeTable() {
  const rows = data.flows.slice(0, ROUTES_SHOWN).map((flow) => tableRow("td", [
    cameraName(flow.from), cameraName(flow.to), count(flow.count), duration(flow.median),
    `${duration(flow.low)} to ${duration(flow.high)}`, histogram(flow)]));
  const header = tableRow("th", ["From", "To", "Moves", "Median transit", "Middle half", ""]);
  return titled("Busiest routes", element("table", { class: "routes" }, header, ...rows));
}

function flowMatrix() {
  const cameras = [...data.cameras.keys()];
  const moves = new Map(data.flows.map((flow) => [`${flow.from} ${flow.to}`, flow.count]));
  const cell = (number = 0) => element("td",
    { style: `background: color-mix(in srgb, var(--accent) ${(50 * number) / data.flows[0].count}%, var(--ground))` },
    number ? count(number) : "");
  const rows = cameras.map((from) => element("tr", {}, element("th", {}, cameraName(from)),
    ...cameras.map((to) => cell(moves.get(`${from} ${to}`)))));
  return titled("Moves, from row to column",
    element("table", { class: "matrix" }, tableRow("th", ["", ...cameras.map(cameraName)]), ...rows));
}

function curve(term) {
  const records = data.curves.filter((record) => term in record);
  const steps = records.at(-1).step;
  const top = Math.max(1, Math.ceil(Math.max(...records.map((record) => record[term]))));
  const [x, y] = [(step) => 34 + (450 * step) / steps, (loss) => 180 - (170 * loss) / top];
  const guides = [0, 0.5, 1].flatMap((share) => [
    element("line", { x1: x(0), x2: x(steps), y1: y(share * top), y2: y(share * top) }),
    element("text", { x: 28, y: y(share * top) + 4, "text-anchor": "end" }, `${share * top}`),
    element("text", { x: x(share * steps), y: 198, "text-anchor": "middle" }, count(Math.round(share * steps))),
  ]);
  const points = records.map((record) => `${x(record.step)},${y(record[term])}`).join(" ");
  return titled(`Loss: ${term.replaceAll("_", " ")}`,
    element("svg", { viewBox: "0 0 510 204" }, ...guides, element("polyline", { points })));
}

byId("flow-tables").append(
  ...(data.flows.length ? [routeTable(), flowMatrix()] : [empty("No journey with times passes from one camera to another.")]));
const terms = [...new Set(data.curves.flatMap(Object.keys))].filter((key) => !["step", "epoch", "phase"].includes(key));
byId("curves").append(...(terms.length ? terms.map(curve) : [empty("This model has no record of training.")]));
