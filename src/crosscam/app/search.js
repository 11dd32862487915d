// Finding someone from a picture.
let queried = null;
let matches = [];
const hint = (text) => { byId("hint").textContent = text; };

function showMatches() {
  const found = matches.filter(([identity]) => people.has(identity));
  const matched = found[0]?.[1] >= 0.5;
  const card = ([identity, sure], at) =>
    personCard(people.get(identity), { open: matched && at === 0, note: `${percent(Math.min(sure, 0.99))} likely` });
  const verdict = element("h2", {}, matched ? "Their journey" : "Nobody matches. These are only the nearest.");
  byId("matches").replaceChildren(...(found.length ? [verdict, ...found.slice(0, 3).filter(([, sure], at) => !matched || !at || sure > 0.05).map(card)] : []));
}
views.push(showMatches);

async function searchFor(box) {
  hint("Searching…");
  try {
    matches = await (await post(`search?${new URLSearchParams(box.map((side) => ["box", side]))}`, queried)).json();
    hint("");
    showMatches();
  } catch (error) { hint(error.message); }
}

function showQuery(image, boxes) {
  const [width, height] = [image.naturalWidth, image.naturalHeight];
  const place = ([left, top, right, bottom]) =>
    `left: ${(100 * left) / width}%; top: ${(100 * top) / height}%; width: ${(100 * (right - left)) / width}%; height: ${(100 * (bottom - top)) / height}%`;
  const choose = (node, box) => {
    for (const each of frame.querySelectorAll(".box")) each.classList.toggle("chosen", each === node);
    searchFor(box);
  };
  const found = boxes.map((box, at) => button("", () => choose(found[at], box), { class: "box", style: place(box), "aria-label": `Person ${at + 1} in the picture` }));
  const drawn = element("i", { class: "box", hidden: "" });
  const frame = element("div", { class: "frame" }, image, drawn, ...found);
  const point = (event) => {
    const bounds = image.getBoundingClientRect();
    return [((event.clientX - bounds.left) * width) / bounds.width, ((event.clientY - bounds.top) * height) / bounds.height];
  };
  image.onpointerdown = (down) => {
    down.preventDefault();
    image.setPointerCapture(down.pointerId);
    const [x, y] = point(down);
    const boxTo = ([u, v]) => [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
    image.onpointermove = (move) => { drawn.hidden = false; drawn.style = place(boxTo(point(move))); };
    image.onpointerup = (up) => {
      image.onpointermove = image.onpointerup = null;
      const box = boxTo(point(up));
      if (box[2] - box[0] > 4 && box[3] - box[1] > 4) choose(drawn, box);
    };
  };
  byId("query").replaceChildren(frame);
  if (found.length === 1) found[0].click();
}

async function takePicture(file) {
  if (!served || !file) return;
  [location.hash, queried, matches] = ["#search", file, []];
  byId("query").replaceChildren();
  showMatches();
  hint("Looking for people in it…");
  try {
    const { jpeg, boxes, trouble } = await (await post("look", file)).json();
    const image = element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "The picture to search for" });
    await image.decode();
    hint(boxes.length ? "Click the person, or drag a box around them." : `Drag a box around the person. ${trouble ?? ""}`);
    showQuery(image, boxes);
  } catch (error) { hint(error.message); }
}

byId("picture").onchange = (event) => { takePicture(event.target.files[0]); event.target.value = ""; };
if (served) {
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => { event.preventDefault(); takePicture(event.dataTransfer.files[0]); });
  addEventListener("paste", (event) => takePicture(event.clipboardData.files[0]));
}
