const ROUTES_SHOWN = 40;
const NOT_LOSSES = { learning_rate: ["Learning rate", ""], validation: ["Validation: one end of a track finds the other", "%"] };
const tableRow = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
const label = (x, y, anchor, text, more = {}) => element("text", { x, y, "text-anchor": anchor, ...more }, text);

function histogram(flow) {
  const [tallest, width] = [Math.max(1, ...flow.histogram), 22 + 6 * flow.histogram.length];
  const bars = flow.histogram.map((moves, at) =>
    element("rect", { x: 22 + 6 * at, width: 5, y: 28 - (24 * moves) / tallest, height: (24 * moves) / tallest }));
  return element("svg", { width, height: 42 }, element("line", { x1: 22, x2: width, y1: 28.5, y2: 28.5 }), ...bars,
    label(18, 12, "end", count(tallest)), label(22, 40, "start", duration(flow.span[0])), label(width, 40, "end", duration(flow.span[1])));
}

function routeTable() {
  const rows = data.flows.slice(0, ROUTES_SHOWN).map((flow) => tableRow("td", [
    cameraName(flow.from), cameraName(flow.to), count(flow.people), count(flow.count), duration(flow.median),
    `${duration(flow.low)} to ${duration(flow.high)}`, histogram(flow)]));
  const header = tableRow("th", ["From", "To", "People", "Moves", "Usual time", "Middle half", "Moves, by time taken"]);
  return titled("Which camera leads to which", element("table", { class: "routes" }, header, ...rows));
}

function flowMatrix() {
  const cameras = [...data.cameras.keys()];
  const moved = new Map(data.flows.map((flow) => [`${flow.from} ${flow.to}`, flow.people]));
  const cell = (number = 0) => element("td",
    { style: `background: color-mix(in srgb, var(--accent) ${(50 * number) / data.flows[0].people}%, var(--ground))` },
    number ? count(number) : "");
  const rows = cameras.map((from) => element("tr", {}, element("th", {}, cameraName(from)),
    ...cameras.map((to) => cell(moved.get(`${from} ${to}`)))));
  return titled("People, from row to column",
    element("table", { class: "matrix" }, tableRow("th", ["", ...cameras.map(cameraName)]), ...rows));
}

function curve(term) {
  const records = data.curves.filter((record) => term in record);
  const steps = records.at(-1).step;
  const highest = Math.max(...records.map((record) => record[term]));
  const top = term === "validation" ? 100 : term === "learning_rate" ? +highest.toPrecision(2) : Math.max(1, Math.ceil(highest));
  const [title, unit] = NOT_LOSSES[term] ?? [`Loss: ${term.replaceAll("_", " ")}`, "loss"];
  const [x, y] = [(step) => 48 + (440 * step) / steps, (value) => 180 - (170 * value) / top];
  const guides = [0, 0.5, 1].flatMap((share) => [
    element("line", { x1: x(0), x2: x(steps), y1: y(share * top), y2: y(share * top) }),
    label(42, y(share * top) + 4, "end", `${share * top}`), label(x(share * steps), 196, "middle", count(Math.round(share * steps))),
  ]);
  const points = records.map((record) => `${x(record.step)},${y(record[term])}`).join(" ");
  return titled(title, element("svg", { viewBox: "0 0 510 216" }, ...guides, element("polyline", { points }),
    label(268, 212, "middle", "step"), label(-95, 12, "middle", unit, { transform: "rotate(-90)" })));
}

views.push(() => {
  const findings = data.findings.map((finding) => element("div", { class: "line" }, finding));
  byId("flow-list").replaceChildren(findings.length ? titled("How the cameras lie", ...findings) : "",
    data.flows.length ? element("div", { class: "columns" }, routeTable(), flowMatrix()) : empty("Nobody moves from one camera to a separate one."));
  const terms = [...new Set(data.curves.flatMap(Object.keys))].filter((key) => !["step", "epoch", "phase"].includes(key));
  fill("curves", terms.map(curve), "This model has no record of training.");
});
