// What every page's script starts with: its data, and ways to build elements that keep text as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);
const isShown = (value) => value !== null && value !== undefined && value !== false;

// Replaces an element's children. A child is a node, text, a number or a list of them; null and false are left out.
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(isShown)) element.append(child);
  return element;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

// html("button", {class: "small", onclick: save}, "Save")
function html(tag, attributes = {}, ...children) {
  return fill(withAttributes(document.createElement(tag), attributes), children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

const formatCount = (count) => count.toLocaleString("en");
const formatPercent = (share, digits = 1) => (isShown(share) ? `${(100 * share).toFixed(digits)}%` : "–");
const formatNumber = (value, digits = 4) => (isShown(value) ? String(Number(value.toPrecision(digits))) : "–");
const seriesColour = (index) => `var(--series-${index % 8})`;
const swatch = (colour) => html("span", {class: "swatch", style: `background: ${colour}`});

function formatSeconds(seconds) {
  if (seconds < 1) return `${formatNumber(1000 * seconds, 3)} ms`;
  if (seconds < 120) return `${formatNumber(seconds, 3)} s`;
  return seconds < 7200 ? `${formatNumber(seconds / 60, 3)} min` : `${formatNumber(seconds / 3600, 3)} h`;
}

// Names the page, and fills its <header>.
function setHeader(title, ...facts) {
  document.title = `${title} · Signet`;
  const line = facts.filter(Boolean).join(" · ");
  fill(document.querySelector("header"), html("h1", {}, title), html("p", {class: "muted"}, line));
}

const card = (title, ...children) => html("section", {class: "card"}, html("h2", {}, title), children);
const note = (...children) => html("p", {class: "muted small"}, children);

// One of the headline numbers in a .figures.
function figure(label, value, remark) {
  return html("div", {class: "card"}, html("span", {class: "muted small"}, label), html("strong", {}, value),
              html("span", {class: "muted small"}, remark));
}

// A labelled <select>. `choose` is called with the index of the option.
function chooser(label, options, choose) {
  const select = html("select", {onchange: () => choose(select.selectedIndex)},
                      options.map((option) => html("option", {}, option)));
  return html("label", {}, label, select);
}

function checkbox(label, checked, change) {
  const input = html("input", {type: "checkbox", checked, onchange: () => change(input.checked)});
  return html("label", {}, input, label);
}

// Shows a box beside the pointer, and inside the window, until hideTip().
function showTip(event, ...children) {
  const tip = fill(byId("tip") ?? document.body.appendChild(html("div", {id: "tip"})), children);
  const place = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
  tip.style.left = "0";
  tip.style.left = place(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = place(event.clientY, tip.offsetHeight, innerHeight);
}

function hideTip() {
  byId("tip")?.remove();
}

// A table that a click on a heading sorts. A column is {title, value: row => text or number, show: row => child}.
// Without `show` the value is shown; without `value` the column does not sort.
function table(columns, rows) {
  const collator = new Intl.Collator("en", {numeric: true});
  const isNumber = columns.map((column) => rows.some((row) => typeof column.value?.(row) === "number"));
  const align = (index) => ({class: isNumber[index] && "number"});
  const lines = rows.map((row) => {
    const cells = columns.map((column, index) => html("td", align(index), (column.show ?? column.value)(row)));
    return {row, element: html("tr", {}, cells)};
  });
  const body = html("tbody", {}, lines.map((line) => line.element));

  function sortBy(index) {
    const sign = headings[index].ariaSort === "ascending" ? -1 : 1;
    for (const heading of headings) heading.ariaSort = null;
    headings[index].ariaSort = sign > 0 ? "ascending" : "descending";
    const {value} = columns[index];
    const compare = isNumber[index] ? (a, b) => a - b : collator.compare;
    lines.sort((a, b) => sign * compare(value(a.row), value(b.row)));
    fill(body, lines.map((line) => line.element));
  }
  const headings = columns.map(({title, value}, index) =>
    html("th", align(index), value ? html("button", {onclick: () => sortBy(index)}, title) : title));
  return html("div", {class: "scroll"}, html("table", {}, html("thead", {}, html("tr", {}, headings)), body));
}
