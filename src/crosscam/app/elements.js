"use strict";
const byId = (id) => document.getElementById(id);
const count = (value) => value.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const several = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;

// Children are appended as nodes or text, never parsed, so that users' labels stay text.
function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "rect", "line", "polyline", "text"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

const button = (text, onclick, attributes = {}) => element("button", { type: "button", onclick, ...attributes }, text);
const quiet = (...text) => element("span", { class: "quiet" }, ...text);
const empty = (message) => element("p", { class: "empty" }, message);
const titled = (title, ...content) =>
  element("div", { class: "card" }, element("div", { class: "heading" }, element("strong", {}, title)), ...content);
const fill = (id, nodes, otherwise) => byId(id).replaceChildren(...(nodes.length ? nodes : [empty(otherwise)]));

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
const moment = (seconds, dated) => (dated ? `${day(seconds)} ` : "") + clock(seconds, dated);
const period = ({ first, last, dated }) =>
  `${moment(first, dated)} to ${(day(first) === day(last) ? clock : moment)(last, dated)}`;

function showDialog(title, ...content) {
  const dialog = byId("dialog");
  const heading = element("div", { class: "heading" }, element("strong", {}, title), button("Close", () => dialog.close()));
  dialog.replaceChildren(heading, ...content.filter(Boolean));
  if (!dialog.open) dialog.showModal();
}
byId("dialog").onclose = () => { if (!byId("dialog").open) byId("dialog").replaceChildren(); };

let toastTimer;
function toast(message, { bad = false, undo = null } = {}) {
  const node = byId("toast");
  const hide = () => node.togglePopover(false);
  node.className = bad ? "bad" : "";
  node.replaceChildren(message, undo ? button("Undo", () => { hide(); undo(); }) : "");
  hide();
  node.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hide, bad ? 12000 : 8000);
}

function showTab() {
  const sections = [...document.querySelectorAll("section")];
  const current = sections.find((section) => `#${section.dataset.tab}` === location.hash) ?? sections[0];
  for (const section of sections) section.hidden = section !== current;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current.dataset.tab}`;
}
addEventListener("hashchange", showTab);
