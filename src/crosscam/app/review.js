const pairKey = (pair) => pair.toSorted((one, other) => one - other).join(" ");
const verdicts = new Map();
const drawnAtRandom = new Set(data.sampled.map(pairKey));
let position = 0;
let unsaved = false;

// The model's confidence is left off, so that it cannot sway the answer.
const pairFigures = (pair) => pair.map((row) => trackFigure(row, { allViews: true, confidence: false }));

function answer(pair, verdict) {
  verdicts.set(pairKey(pair), verdict);
  unsaved = true;
}

function showVerdicts() {
  const given = data.sampled.map((pair) => verdicts.get(pairKey(pair)));
  const same = given.filter((verdict) => verdict === "same").length;
  const judged = same + given.filter((verdict) => verdict === "different").length;
  byId("estimate").textContent = judged ? `${same} of ${judged} right so far (${percent(same / judged)})` : "";
  byId("marks").replaceChildren(...given.map((verdict, at) =>
    element("i", { class: `${verdict ?? ""} ${at === position ? "current" : ""}` })));
  for (const button of document.querySelectorAll("button[data-answer]")) {
    const key = button.dataset.pair ?? (position < given.length ? pairKey(data.sampled[position]) : null);
    button.classList.toggle("chosen", verdicts.get(key) === button.dataset.answer);
    button.disabled = key === null;
  }
  for (const button of document.querySelectorAll(".save")) button.disabled = verdicts.size === 0;
}

function moveTo(wanted) {
  const total = data.sampled.length;
  position = Math.max(0, Math.min(wanted, total));
  byId("position").textContent = position < total ? `Link ${position + 1} of ${total}` : "";
  const ending = empty(total ? "That was the last link. Save your answers below." : "There are no links to check.");
  byId("pair").replaceChildren(...(position < total ? pairFigures(data.sampled[position]) : [ending]));
  showVerdicts();
}

function answerCurrent(verdict) {
  if (position < data.sampled.length) answer(data.sampled[position], verdict);
  moveTo(position + 1);
}

function doubtfulCard(pair) {
  const buttons = [["same", "Same"], ["different", "Different"]].map(([verdict, name]) => {
    const button = element("button", { "data-answer": verdict, "data-pair": pairKey(pair) }, name);
    button.onclick = () => { answer(pair, verdict); showVerdicts(); };
    return button;
  });
  return titled(`Identity ${tracks.identity[pair[0]]}: ${percent(Math.min(tracks.confidence[pair[0]], 0.99))} sure`,
    element("div", { class: "pair" }, ...pairFigures(pair)), element("div", { class: "actions" }, ...buttons));
}

function saveAnswers() {
  const rows = [...verdicts].map(([key, verdict]) => [
    ...key.split(" ").flatMap((row) => [data.cameras[tracks.camera[row]], tracks.label[row]]),
    verdict, drawnAtRandom.has(key) ? "random" : "doubtful"]);
  const text = [["camera", "track", "other_camera", "other_track", "answer", "drawn"], ...rows]
    .map((row) => `${row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",")}\n`).join("");
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "answers.csv" }).click();
  unsaved = false;
}

for (const button of byId("review").querySelectorAll("[data-answer]")) button.onclick = () => answerCurrent(button.dataset.answer);
for (const button of document.querySelectorAll(".save")) button.onclick = saveAnswers;
byId("back").onclick = () => moveTo(position - 1);
byId("skip").onclick = () => moveTo(position + 1);
addEventListener("keydown", (event) => {
  if (location.hash !== "#check" || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const verdict = { s: "same", d: "different", u: "unsure" }[event.key.toLowerCase()];
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (verdict) answerCurrent(verdict);
  if (step) moveTo(position + step);
});
addEventListener("beforeunload", (event) => { if (unsaved) event.preventDefault(); });
byId("doubtful-list").append(...(data.doubtful.length ? data.doubtful.map(doubtfulCard) : [empty("There are no links to check.")]));
moveTo(0);
