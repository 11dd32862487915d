// Watching the footage, and correcting people by pointing at them.
async function correct(action, values, message) {
  byId("dialog").close();
  if (!(await change(action, values))) return;
  const { number } = data.corrections.at(-1);
  toast(message, { undo: () => change("undo", { number }) });
}
const join = (identity, other) => correct("join", { identity, other }, `${title(identity)} and ${title(other)} are now one.`);
const takeOut = (rows, nobody) =>
  correct("take_out", { tracks: rows.map(keyOf), nobody }, nobody ? "Marked as not a person." : "Moved to a person of its own.");

function player(row, seconds) {
  const track = keyOf(row);
  const video = element("video", { controls: "", autoplay: "", playsinline: "" });
  const node = element("div", { class: "player" }, empty("Loading the footage…"));
  const fetchFrom = async (from) => {
    const response = await post("video", JSON.stringify({ track, seconds: from }));
    return { blob: await response.blob(), until: +response.headers.get("X-Seconds").split(" ")[1] };
  };
  function play({ blob, until }) {
    URL.revokeObjectURL(video.src);
    Object.assign(video, { muted: true, src: URL.createObjectURL(blob) });
    if (!video.isConnected) node.replaceChildren(video);
    let next;
    video.ontimeupdate = () => { if (video.duration - video.currentTime < 4) next ??= fetchFrom(until).catch(() => null); };
    video.onended = async () => { const more = await next; if (more && node.isConnected) play(more); };
  }
  fetchFrom(seconds).then(play, (error) => node.replaceChildren(empty(error.message)));
  return node;
}

function showFootage(heading, rows, seconds) {
  const person = people.get(tracks.identity[rows[0]]);
  showDialog(`${title(person.identity)}: ${heading}`, player(rows[0], seconds),
    element("div", { class: "pair" }, ...spread(rows, 6).map((row) => trackFigure(row, { all: rows.length === 1 }))),
    element("div", { class: "actions" }, rows.length < person.rows.length && button("Not this person", () => takeOut(rows, false)),
      button("Not a person", () => takeOut(rows, true))));
}
const showTrack = (row) => showFootage(`one track in ${keyOf(row)[0]}`, [row], null);
function showVisit(visit) {
  const [first, camera, start] = [visits.row[visit], visitCamera(visit), visits.start[visit]];
  const inside = (row) => start !== null && tracks.camera[row] === camera && tracks.start[row] >= start - 0.1 &&
    tracks.start[row] + tracks.seconds[row] <= start + visits.seconds[visit] + 0.2;
  const rows = people.get(tracks.identity[first]).rows.filter(inside);
  showFootage(`a visit to ${data.cameras[camera]}`, rows.length ? rows : [first], visits.entered[visit] === null ? null : visits.entered[visit] - 0.5);
}

const portrait = (identity, most = 3) => element("div", { class: "portrait" },
  element("div", { class: "views" }, ...spread(people.get(identity).rows, most).map((row) => trackPictures(row))),
  element("div", {}, title(identity)), people.get(identity).time && element("div", { class: "quiet" }, period(people.get(identity).time)));

async function chooseTwin({ identity }) {
  const number = element("input", { type: "number", min: 1, required: "", "aria-label": "Their number", placeholder: "Their number" });
  const list = element("div", { class: "pair" });
  showDialog(`Who else is ${title(identity)}?`, element("div", { class: "pair" }, portrait(identity, 5)),
    element("p", { class: "quiet" }, "The most alike come first. Anyone seen beside them is left out."), list,
    element("form", { class: "actions", onsubmit: (event) => { event.preventDefault(); join(identity, +number.value); } },
      number, element("button", {}, "Join")));
  const found = (await ask("lookalikes", { identity }).catch(() => [])).filter((other) => people.has(other));
  list.replaceChildren(...found.map((other) => button(portrait(other), () => join(identity, other), { class: "choice" })));
}

function chooseName({ identity }) {
  const name = element("input", { type: "text", value: data.names[identity] ?? "", "aria-label": "Name", autofocus: "" });
  const onsubmit = (event) => { event.preventDefault(); byId("dialog").close(); change("name", { identity, name: name.value }); };
  showDialog(`Name person ${identity}`, element("form", { class: "actions", onsubmit }, name, element("button", { class: "main" }, "Save")));
}

function confirmForgetting({ identity, rows }) {
  const forget = async () => {
    byId("dialog").close();
    const [name] = [title(identity)];
    if (await change("forget", { identity })) { fetched.clear(); toast(`${name} has been forgotten.`); }
  };
  showDialog(`Forget ${title(identity)}?`, element("div", { class: "pair" }, portrait(identity, 5)),
    element("p", {}, `This deletes their ${several(rows.length, "track")} and pictures from the site, and cannot be undone. The footage is not touched.`),
    element("div", { class: "actions" }, button("Keep", () => byId("dialog").close()), button("Forget for good", forget, { class: "danger" })));
}

function personActions(person) {
  return element("div", { class: "tools" }, button("Same as…", () => chooseTwin(person)), button("Name", () => chooseName(person)),
    button(person.staff ? "Not staff" : "Staff", () => change("staff", { identity: person.identity, staff: !person.staff })),
    button("Not a person", () => takeOut(person.rows, true)), button("Forget", () => confirmForgetting(person)));
}

function correctionLine({ number, kind, identity, other, camera, track, tracks: moved }) {
  const what = moved === 1 ? `Track ${track} of ${camera}` : several(moved, "track");
  const text = { same: `Person ${identity} is the same as ${title(other)}.`, apart: `${what}: not ${title(identity)}.`,
    nobody: `${what}, once of person ${identity}: not a person.` }[kind];
  return element("div", { class: "line" }, element("span", {}, text), served && button("Undo", () => change("undo", { number })));
}

views.push(() => {
  fill("duplicate-list", data.duplicates.map((pair) => element("div", { class: "card" },
    element("div", { class: "pair" }, ...pair.map((identity) => portrait(identity))),
    served && element("div", { class: "actions" }, button("Same person", () => join(...pair))))), "No two people look that alike.");
});
