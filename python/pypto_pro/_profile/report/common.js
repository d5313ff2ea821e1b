"use strict";
// Text from the profile only ever becomes a text node or an attribute's value, never markup.

const profile = JSON.parse(document.getElementById("data").textContent);
const PIPES = ["S", "MTE2", "MTE1", "M", "V", "FIX", "MTE3"]; // in the order that data flows

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null));
  return node;
}

const element = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const shape = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
const faint = (...text) => element("span", { class: "faint" }, ...text);
const swatch = (colour) => element("span", { class: "swatch", style: { background: `var(--${colour})` } });

function card(id, heading, ...content) {
  const [title, ...asides] = [heading].flat();
  return element("section", { id, class: "card" }, element("div", { class: "row" }, element("h2", {}, title), asides), content);
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });
const place = (at) => `${at.file.split(/[\\/]/).pop()}:${at.line}`;
const sourceOf = (at) => (profile.sources[at.file] ?? [])[at.line - 1] ?? "";

function duration(microseconds) {
  if (microseconds >= 1000) return `${rounded(microseconds / 1000)} ms`;
  return microseconds < 0.1 ? `${rounded(microseconds * 1000)} ns` : `${rounded(microseconds)} µs`;
}

function size(bytes) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log2(bytes) / 10)));
  return `${rounded(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

const tooltip = element("div", { class: "tooltip", hidden: "" });

function showTooltip(event, text) {
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}
