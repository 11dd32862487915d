// The site's contents: held in the page, or asked of the server.
let data = JSON.parse(byId("data").textContent);
const served = data === null;
let tracks, visits, people;
const views = [];

const keyOf = (row) => [data.cameras[tracks.camera[row]], tracks.label[row]];
const title = (identity) => (data.names[identity] ? `${data.names[identity]} (${identity})` : `Person ${identity}`);
const cameraColour = (camera) => `--colour: hsl(${(215 + camera * 137.5) % 360} 62% 50%)`;
const cameraName = (camera) => element("div", { class: "camera", style: cameraColour(camera) }, data.cameras[camera]);

async function post(action, body) {
  const response = await fetch(action, { method: "POST", body }).catch(() => {
    throw new Error("crosscam serve has stopped. Start it again, and open its new address.");
  });
  if (!response.ok) throw new Error((await response.json().catch(() => ({ message: "The server failed." }))).message);
  return response;
}
const ask = async (action, values = {}) => (await post(action, JSON.stringify(values))).json();

// Returns whether it was done. If not, the reason has been shown.
async function change(action, values) {
  document.body.ariaBusy = true;
  try {
    show(await ask(action, values));
    return true;
  } catch (error) {
    toast(error.message, { bad: true });
    return false;
  } finally {
    document.body.ariaBusy = false;
  }
}

function span(table, rows) {
  const timed = rows.filter((row) => table.start[row] !== null);
  if (!timed.length) return null;
  const dated = timed.filter((row) => table.dated[row]);
  const used = dated.length ? dated : timed;
  const first = used.reduce((least, row) => Math.min(least, table.start[row]), Infinity);
  const last = used.reduce((most, row) => Math.max(most, table.start[row] + table.seconds[row]), -Infinity);
  return { rows: used, first, last, dated: dated.length > 0 };
}

function show(contents) {
  data = contents;
  ({ tracks, visits } = data);
  people = new Map();
  const staff = new Set(data.staff);
  tracks.identity.forEach((identity, row) => {
    if (!people.has(identity)) {
      const inView = data.inView[people.size];
      people.set(identity, { identity, inView, rows: [], visits: [], cameras: new Set(), staff: staff.has(identity) });
    }
    people.get(identity).rows.push(row);
    people.get(identity).cameras.add(tracks.camera[row]);
  });
  visits.row.forEach((row, visit) => people.get(tracks.identity[row]).visits.push(visit));
  for (const person of people.values()) person.time = span(visits, person.visits);
  for (const view of views) view();
}

const fetched = new Map();
let wanted = [];
function picturesOf(row, use) {
  if (!served) return use(data.pictures[row] ?? []);
  const name = JSON.stringify(keyOf(row));
  if (fetched.has(name)) return use(fetched.get(name));
  if (wanted.push({ name, use }) > 1) return;
  queueMicrotask(async () => {
    const asked = wanted;
    wanted = [];
    const found = await ask("pictures", { tracks: asked.map(({ name }) => JSON.parse(name)) }).catch(() => []);
    found.forEach((pictures, at) => { fetched.set(asked[at].name, pictures); asked[at].use(pictures); });
  });
}

function trackPictures(row, all = false) {
  const node = element("div", { class: "views" }, element("div", { class: "blank" }));
  const alt = `Track ${tracks.label[row]}`;
  picturesOf(row, (pictures) => {
    const shown = all ? pictures : pictures.slice(pictures.length >> 1, (pictures.length >> 1) + 1);
    if (shown.length) node.replaceChildren(...shown.map((jpeg) => element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt })));
    else node.firstChild.textContent = "no picture";
  });
  return node;
}

async function start() {
  showTab();
  if (!served) return show(data);
  await change("contents");
  // Others may write to the site too.
  setInterval(async () => {
    if (document.hidden || byId("dialog").open || location.hash === "#check") return;
    const version = await ask("version").catch(() => data.version);
    if (version !== data.version && document.body.ariaBusy !== "true") change("contents");
  }, 5000);
}
