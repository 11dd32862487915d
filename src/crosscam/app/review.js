// Answers on pairs of tracks. A server takes each at once. Offline, the browser keeps them until they are applied.
const pairKey = (keys) => JSON.stringify(keys.toSorted());
let verdicts = new Map();
let sampled = null;
let position = 0;

const storage = () => `crosscam ${data.key}`;
const applied = () => new Map(data.answers.map(([, , ...rest]) =>
  [pairKey([rest.slice(0, 2), rest.slice(2, 4)]), { verdict: rest[4] ? "same" : "different", drawn: rest[5] }]));
const allAnswers = () => new Map([...applied(), ...verdicts]);

function recall() {
  const known = applied();
  const pending = ([key, { verdict }]) => (known.get(key)?.verdict ?? "withdrawn") !== verdict;
  try { verdicts = new Map(JSON.parse(localStorage[storage()] ?? "[]").filter(pending)); } catch { /* Storage may be off. */ }
}

async function answer(keys, verdict, drawn) {
  if (served && verdict !== "unsure") {
    const same = { same: true, different: false }[verdict] ?? null;
    if (!(await change("answer", { track: keys[0], other: keys[1], same, drawn }))) return false;
    verdicts.delete(pairKey(keys));
  } else {
    verdicts.set(pairKey(keys), { verdict, drawn });
    try { if (!served) localStorage[storage()] = JSON.stringify([...verdicts]); } catch { toast("This browser keeps nothing: save before you leave.", { bad: true }); }
  }
  showVerdicts();
  return true;
}

// The model's confidence is left off, so that it cannot sway the answer.
const pairFigures = (rows) => rows.map((row) => trackFigure(row, { all: true }));
function rowsOf(keys) {
  return keys.map(([camera, label]) => tracks.label.findIndex((each, row) => each === label && data.cameras[tracks.camera[row]] === camera));
}

function estimate(answers) {
  const [linked, nearest] = ["random", "nearest"].map((kind) =>
    [...answers.values()].filter(({ verdict, drawn }) => drawn === kind && ["same", "different"].includes(verdict)));
  const same = (some) => some.filter(({ verdict }) => verdict === "same").length;
  return [linked.length && `${same(linked)} of ${linked.length} links right (${percent(same(linked) / linked.length)})`,
    nearest.length && `a link missed for ${same(nearest)} of ${several(nearest.length, "track")}`].filter(Boolean).join(" · ");
}

function answerLine([key, { verdict, drawn }]) {
  const [one, other] = JSON.parse(key).map(([camera, label]) => `${label} of ${camera}`);
  return element("div", { class: "line" },
    element("span", {}, `${one} and ${other}: ${verdict}. `, quiet(verdicts.has(key) ? "Not applied yet." : "Stored in the site.")),
    verdict !== "withdrawn" && button("Withdraw", () => answer(JSON.parse(key), "withdrawn", drawn)));
}

function showVerdicts() {
  const answers = allAnswers();
  const given = sampled.map(({ keys }) => answers.get(pairKey(keys))?.verdict);
  byId("estimate").textContent = estimate(answers);
  byId("marks").replaceChildren(...given.map((verdict, at) => element("i", { class: `${verdict ?? ""} ${at === position ? "current" : ""}` })));
  for (const each of document.querySelectorAll("button[data-answer]")) {
    const key = each.dataset.pair ?? (position < given.length ? pairKey(sampled[position].keys) : null);
    each.classList.toggle("chosen", answers.get(key)?.verdict === each.dataset.answer);
    each.disabled = key === null;
  }
  const lines = [...answers].filter(([key, { verdict }]) => verdict !== "unsure" && (verdict !== "withdrawn" || applied().has(key))).map(answerLine);
  fill("change-list", [data.corrections.length && titled("Corrections", ...data.corrections.toReversed().map(correctionLine)),
    lines.length && titled("Answers", ...lines.toReversed())].filter(Boolean), "Your corrections and answers will be listed here.");
  for (const place of document.querySelectorAll(".saving")) {
    place.replaceChildren(...(served
      ? [button("Link again", relink, { class: "main" }), quiet("Answers are stored at once, and obeyed from the next linking.")]
      : [button("Save answers", saveAnswers, { class: "main" }), quiet("Then, where it was saved, run ", element("code", {}, data.command))]));
    place.firstChild.disabled = !served && !verdicts.size;
  }
}

async function relink() {
  toast("Linking…");
  if (await change("link")) { sampled = null; showReview(); toast("Linked again."); }
}

function moveTo(wanted) {
  const total = sampled.length;
  position = Math.max(0, Math.min(wanted, total));
  byId("position").textContent = position < total ? `Pair ${position + 1} of ${total}` : "";
  fill("pair", position < total ? pairFigures(rowsOf(sampled[position].keys).filter((row) => row >= 0)) : [],
    total ? "That was the last pair." : "There are no links to check.");
  showVerdicts();
}

let answering = Promise.resolve();
function answerCurrent(verdict) {
  answering = answering.then(async () => {
    const pair = sampled[position];
    if (pair && (await answer(pair.keys, verdict, pair.drawn))) moveTo(position + 1);
  });
}
const step = (by) => { answering = answering.then(() => moveTo(position + by)); };

function doubtfulCard(rows) {
  const keys = rows.map(keyOf);
  const buttons = [["same", "Same"], ["different", "Different"]].map(([verdict, name]) =>
    button(name, () => answer(keys, verdict, "doubtful"), { "data-answer": verdict, "data-pair": pairKey(keys) }));
  return titled(`${title(tracks.identity[rows[0]])}: ${percent(Math.min(tracks.confidence[rows[0]], 0.99))} sure`,
    element("div", { class: "pair" }, ...pairFigures(rows)), element("div", { class: "actions" }, ...buttons));
}

function saveAnswers() {
  const rows = [...allAnswers()].map(([key, { verdict, drawn }]) => [...JSON.parse(key).flat(), verdict, drawn ?? ""]);
  const text = [["camera", "track", "other_camera", "other_track", "answer", "drawn"], ...rows]
    .map((row) => `${row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",")}\n`).join("");
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "answers.csv" }).click();
}

function showReview() {
  if (!sampled) {
    if (!served) recall();
    sampled = data.sampled.map(([one, other, drawn]) => ({ keys: [one, other].map(keyOf), drawn }));
    const unanswered = sampled.findIndex(({ keys }) => !verdicts.has(pairKey(keys)));
    position = unanswered < 0 ? sampled.length : unanswered;
  }
  fill("doubtful-list", data.doubtful.map(doubtfulCard), "There are no links to check.");
  moveTo(position);
}
views.push(showReview);

for (const each of byId("review").querySelectorAll("[data-answer]")) each.onclick = () => answerCurrent(each.dataset.answer);
byId("back").onclick = () => step(-1);
byId("skip").onclick = () => step(1);
addEventListener("keydown", (event) => {
  if (location.hash !== "#check" || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const verdict = { s: "same", d: "different", u: "unsure" }[event.key.toLowerCase()];
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (verdict) answerCurrent(verdict);
  if (by) step(by);
});
