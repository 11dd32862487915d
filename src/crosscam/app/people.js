const PEOPLE_A_PAGE = 20;
const FIRST_PICTURES = 24;
const unfolded = new Set();
let page = 0;

const spread = (items, most) =>
  items.length <= most ? items : Array.from({ length: most }, (_, at) => items[Math.floor(((at + 0.5) * items.length) / most)]);

function trackFigure(row, { all = false, sure = false, marked = false, onclick = null } = {}) {
  const doubtful = sure && tracks.confidence[row] < 0.8;
  const [name, label] = keyOf(row);
  return element(onclick ? "button" : "figure",
    { class: `track ${marked ? "marked" : ""}`, title: `Track ${label} of ${name}`, ...(onclick ? { onclick } : {}) },
    trackPictures(row, all), cameraName(tracks.camera[row]),
    element("div", { class: "quiet" }, (all ? moment : clock)(tracks.start[row], tracks.dated[row])),
    element("div", { class: "quiet label" }, all ? label : `track ${label.split("/").at(-1)}`),
    doubtful && element("div", { class: "unsure-link" }, `${percent(tracks.confidence[row])} sure`));
}

const visitCamera = (visit) => tracks.camera[visits.row[visit]];
function visitText(visit) {
  const [start, seconds] = [visits.start[visit], visits.seconds[visit]];
  return `${moment(start, visits.dated[visit])}${seconds ? `, ${duration(seconds)}` : ""}`;
}

function timeline(time) {
  const share = (seconds) => `${(99 * seconds) / Math.max(time.last - time.first, 1)}%`;
  const bar = (visit) => element(served ? "button" : "i", {
    class: "visit", title: `${data.cameras[visitCamera(visit)]}, ${visitText(visit)}`, onclick: () => served && showVisit(visit),
    style: `left: ${share(visits.start[visit] - time.first)}; width: ${share(visits.seconds[visit])}` });
  const lanes = [...Map.groupBy(time.rows, visitCamera)].flatMap(([camera, own]) => [
    cameraName(camera), element("div", { class: "lane", style: cameraColour(camera) }, ...own.map(bar)),
    quiet(own.some((visit) => visits.seconds[visit]) ? duration(own.reduce((sum, visit) => sum + visits.seconds[visit], 0)) : "")]);
  const label = day(time.first) === day(time.last) ? clock : moment;
  const ticks = (label === clock ? [0, 0.5, 1] : [0, 1]).map((at) =>
    element("span", {}, label(time.first + at * (time.last - time.first), time.dated)));
  return element("div", { class: "timeline" }, ...lanes, element("div", { class: "axis" }, ...ticks));
}

function journey(person) {
  const step = (visit) => element("li", {}, element(served ? "button" : "span", { onclick: () => served && showVisit(visit) },
    cameraName(visitCamera(visit)), quiet(visitText(visit))));
  return element("ol", { class: "journey" }, ...person.visits.map(step));
}

function personCard(person, { marked = [], open = unfolded.has(person.identity), note = "" } = {}) {
  const { identity, rows, time } = person;
  const facts = [time && period(time), person.inView && `${duration(person.inView)} in view`,
    several(person.visits.length, "visit"), several(person.cameras.size, "camera")];
  const shown = open ? rows : [...new Set([...marked, ...spread(rows, FIRST_PICTURES)])].sort((one, other) => one - other);
  const figures = shown.map((row) =>
    trackFigure(row, { sure: rows.length > 1, marked: marked.includes(row), onclick: served && (() => showTrack(row)) }));
  const toggle = button(open ? "Show less" : `List the visits${shown.length < rows.length ? `, and all ${count(rows.length)} tracks` : ""}`,
    () => { unfolded[open ? "delete" : "add"](identity); card.replaceWith(personCard(person, { marked, open: !open, note })); },
    { class: "plain" });
  const card = element("article", { class: "card person", "data-identity": identity },
    element("div", { class: "heading" },
      element("div", {}, element("strong", { class: "who", style: `--colour: hsl(${(identity * 137.508) % 360} 90% 60%)` }, title(identity)),
        person.staff && element("span", { class: "badge staff" }, "staff"), note && element("span", { class: "badge match" }, note),
        element("div", { class: "quiet" }, facts.filter(Boolean).join(" · "))),
      served && personActions(person)),
    time && timeline(time), open && journey(person), element("div", { class: "strip" }, ...figures), toggle);
  return card;
}

// A label is sought whole: with its clip, or as the tracker's own number.
const isLabel = (row, sought) => [tracks.label[row], tracks.label[row].split("/").at(-1)]
  .some((label) => label === sought || label.replace(/#\d+$/, "") === sought);

function showPeople() {
  const [sought, camera] = [byId("find").value.trim(), byId("camera").value];
  const inCamera = (row) => !camera || data.cameras[tracks.camera[row]] === camera;
  const labelled = (person) => (sought ? person.rows.filter((row) => inCamera(row) && isLabel(row, sought)) : []);
  const named = (person) => `${person.identity}` === sought || data.names[person.identity]?.toLowerCase().includes(sought.toLowerCase());
  const order = { latest: (person) => -(person.time?.last ?? -1e300), longest: (person) => -person.inView, number: () => 0 }[byId("order").value];
  const eligible = [...people.values()].filter((person) => (!byId("crossing").checked || person.cameras.size > 1) && person.rows.some(inCamera));
  const byName = eligible.filter((person) => !sought || named(person));
  const found = (byName.length ? byName : eligible.filter((person) => labelled(person).length)).sort((one, other) => order(one) - order(other));
  page = Math.max(0, Math.min(page, Math.ceil(found.length / PEOPLE_A_PAGE) - 1));
  const first = page * PEOPLE_A_PAGE;
  const shown = found.slice(first, first + PEOPLE_A_PAGE);
  fill("people-list", shown.map((person) => personCard(person, { marked: byName.length ? [] : labelled(person) })), "Nobody to show.");
  byId("shown").textContent = shown.length ? `${count(first + 1)}–${count(first + shown.length)} of ${count(found.length)}` : "";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + shown.length >= found.length;
}

byId("filters").oninput = () => { page = 0; showPeople(); };
byId("filters").onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => { page -= 1; showPeople(); };
byId("next").onclick = () => { page += 1; showPeople(); };
addEventListener("pageshow", () => people && showPeople());

views.push(() => {
  const [chosen, everyone] = [byId("camera").value, [...people.values()]];
  byId("camera").replaceChildren(element("option", { value: "" }, "All cameras"), ...data.cameras.map((name) => element("option", { value: name }, name)));
  byId("camera").value = data.cameras.includes(chosen) ? chosen : "";
  const counted = everyone.filter((person) => !person.staff);
  const range = data.range && data.range[0] < data.range[1] ? `probably ${data.range.map(count).join(" to ")}` : "";
  byId("headline").replaceChildren(`${several(counted.length, "person", "people")} `, element("small", { class: "quiet" }, range));
  const whole = span(visits, [...visits.row.keys()]);
  byId("period").textContent = [whole ? period(whole) : "No times", data.since && `only those seen since ${data.since}`,
    several(data.cameras.length, "camera"), `${count(counted.filter((person) => person.cameras.size > 1).length)} seen by more than one`,
    counted.length < everyone.length && `${count(everyone.length - counted.length)} staff not counted`,
    data.others && `${several(data.others, "track")} of scraps and scenery not shown`].filter(Boolean).join(" · ");
  showPeople();
  Object.assign(byId("problem-count"), { hidden: !data.problems.length, textContent: data.problems.length });
  fill("problem-list", data.problems.map((problem) => element("p", { class: "card problem" }, problem)),
    "Nothing to warn of. That does not show that the links are right: 'Check the links' measures it.");
});
