const JOURNEYS_A_PAGE = 20;
const TRACKS_A_STRIP = 60;
const journeys = [];
for (const row of data.order) {
  if (journeys.at(-1)?.identity !== tracks.identity[row]) {
    journeys.push({ identity: tracks.identity[row], rows: [], cameras: new Set() });
  }
  journeys.at(-1).rows.push(row);
  journeys.at(-1).cameras.add(tracks.camera[row]);
}

function span(rows) {
  const timed = rows.filter((row) => tracks.start[row] !== null);
  if (!timed.length) return null;
  const dated = timed.filter((row) => tracks.dated[row]);
  const used = dated.length ? dated : timed;
  const first = used.reduce((least, row) => Math.min(least, tracks.start[row]), Infinity);
  const last = used.reduce((most, row) => Math.max(most, tracks.start[row] + tracks.seconds[row]), -Infinity);
  return { rows: used, first, last, dated: dated.length > 0 };
}

function timeline(time) {
  const share = (seconds) => `${(99 * seconds) / Math.max(time.last - time.first, 1)}%`;
  const lanes = [...new Set(time.rows.map((row) => tracks.camera[row]))].flatMap((camera) => [
    cameraName(camera),
    element("div", { class: "lane", style: colour(camera) },
      ...time.rows.filter((row) => tracks.camera[row] === camera).map((row) =>
        element("i", { style: `left: ${share(tracks.start[row] - time.first)}; width: ${share(tracks.seconds[row])}` }))),
  ]);
  const ends = [time.first, time.last].map((seconds) => element("span", {}, clock(seconds, time.dated)));
  return element("div", { class: "timeline" }, ...lanes, element("div", { class: "axis" }, ...ends));
}

function journeyCard({ identity, rows, cameras }) {
  const time = span(rows);
  const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
  const facts = [time?.dated && day(time.first), several(rows.length, "track"), several(cameras.size, "camera"),
    time && duration(time.last - time.first), rows.length > TRACKS_A_STRIP && `the last ${TRACKS_A_STRIP} shown`];
  const figures = rows.slice(-TRACKS_A_STRIP).map((row) => trackFigure(row, { confidence: rows.length > 1 }));
  return element("article", { class: "card journey" },
    element("div", { class: "heading" }, element("strong", {}, `Identity ${identity}`),
      element("span", { class: "quiet" }, facts.filter(Boolean).join(" · "))),
    element("div", { class: "strip" }, ...figures), time ? timeline(time) : "");
}

let page = 0;
function showJourneys() {
  const sought = byId("find").value.trim();
  const camera = byId("camera").value;
  const crossing = byId("crossing").checked;
  const named = journeys.filter((journey) => `${journey.identity}` === sought);
  const found = (named.length ? named : journeys).filter(({ rows, cameras }) =>
    (!crossing || cameras.size > 1) && (!camera || cameras.has(+camera)) &&
    (!sought || named.length || rows.some((row) => tracks.label[row].includes(sought))));
  const first = page * JOURNEYS_A_PAGE;
  const shown = found.slice(first, first + JOURNEYS_A_PAGE);
  byId("journey-list").replaceChildren(...(shown.length ? shown.map(journeyCard) : [empty("No journeys to show.")]));
  byId("shown").textContent = shown.length ? `${count(first + 1)}–${count(first + shown.length)} of ${count(found.length)}` : "";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + shown.length >= found.length;
}

byId("camera").append(...data.cameras.map((name, camera) => element("option", { value: camera }, name)));
for (const id of ["find", "camera", "crossing"]) byId(id).oninput = () => { page = 0; showJourneys(); };
byId("previous").onclick = () => { page -= 1; showJourneys(); };
byId("next").onclick = () => { page += 1; showJourneys(); };
showJourneys();

const whole = span(data.order);
const moment = (seconds) => `${day(seconds)} ${clock(seconds, true).slice(0, 5)}`;
byId("period").textContent = !whole ? "These tracks have no times."
  : whole.dated ? `From ${moment(whole.first)} to ${moment(whole.last)}.` : "Times are on each camera's own clock.";
const totals = {
  cameras: data.cameras.length,
  tracks: data.order.length,
  people: journeys.length,
  "seen by several cameras": journeys.filter((journey) => journey.cameras.size > 1).length,
};
byId("totals").append(...Object.entries(totals).map(([name, value]) => element("div", {}, element("strong", {}, count(value)), name)));
