"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const tracks = data.tracks;
const byId = (id) => document.getElementById(id);
const count = (value) => value.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;

// Children are appended as nodes or text, never parsed, so that users' labels stay text.
function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "rect", "line", "polyline", "text"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const empty = (message) => element("p", { class: "empty" }, message);
const colour = (camera) => `--colour: hsl(${(215 + camera * 137.5) % 360} 62% 50%)`;
const cameraName = (camera) =>
  element("div", { class: "camera", style: colour(camera), title: data.cameras[camera] }, data.cameras[camera]);

function duration(seconds) {
  const size = Math.abs(seconds);
  if (size < 100) return `${+seconds.toFixed(size < 10 ? 1 : 0)} s`;
  return size < 6000 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

// Dates arrive as the site's wall clock counted in UTC, so the reader's own zone plays no part.
const day = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 10);
function clock(seconds, dated) {
  if (seconds === null) return "no time";
  if (dated) return new Date(1000 * seconds).toISOString().slice(11, 19);
  if (seconds < 0) return `-${clock(-seconds, false)}`;
  return `${Math.floor(seconds / 3600)}:${new Date(1000 * (seconds % 3600)).toISOString().slice(14, 19)}`;
}

function trackFigure(row, { allViews = false, confidence = true } = {}) {
  const views = data.pictures[row] ?? [];
  const shown = allViews ? views : views.slice(views.length >> 1, (views.length >> 1) + 1);
  const pictures = shown.map((jpeg) => element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: tracks.label[row] }));
  const sure = tracks.confidence[row];
  return element("figure", { class: "track", title: `Track ${tracks.label[row]}` },
    element("div", { class: "views" }, ...(pictures.length ? pictures : [element("div", { class: "blank" }, "no picture")])),
    element("figcaption", {}, cameraName(tracks.camera[row]),
      element("div", { class: "quiet" }, clock(tracks.start[row], tracks.dated[row])),
      confidence ? element("div", { class: sure < 0.8 ? "unsure-link" : "quiet" }, `${percent(Math.min(sure, 0.99))} sure`) : ""));
}

function showTab() {
  const sections = [...document.querySelectorAll("section")];
  const current = sections.find((section) => `#${section.dataset.tab}` === location.hash) ?? sections[0];
  for (const section of sections) section.hidden = section !== current;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current.dataset.tab}`;
}
addEventListener("hashchange", showTab);
showTab();
