// The page's numbers, and the ways in which they are drawn. A position or a size is [frame, row, column].
"use strict";

const range = (count) => Array.from({length: count}, (_, i) => i);
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const volumeOf = ([frames, rows, columns]) => frames * rows * columns;
const numberOf = ([t, y, x], [, rows, columns]) => (t * rows + y) * columns + x;
const positionOf =
    (n, [, rows, columns]) => [Math.floor(n / rows / columns), Math.floor(n / columns) % rows, n % columns];
const isInside = (at, size) => at.every((value, axis) => value >= 0 && value < size[axis]);
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const isPicture = (stage) => stage.size[1] * stage.size[2] > 1;

const stages = data.stages;
const inputSize = stages[0].size;

const formatValue = (value) => (value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(1) : formatNumber(value));
const formatLarge = (count) => count.toLocaleString("en", {notation: "compact", maximumSignificantDigits: 3});
const formatBytes = (bytes) =>
    (bytes < 1e6 ? `${formatNumber(bytes / 1e3, 3)} kB` : `${formatNumber(bytes / 1e6, 3)} MB`);

// The axes that are more than 1 long.
function formatShape(stage) {
  const [frames, ...sides] = stage.size;
  return [...(frames > 1 ? [frames] : []), ...(isPicture(stage) ? sides : []), stage.channels].join(" × ");
}

// The floats that packed() in excerpts.cpp stored.
function unpack(pack) {
  if (!pack.floats) {
    const bytes = Uint8Array.from(atob(pack.data), (letter) => letter.charCodeAt(0));
    const integers = new (pack.bits === 8 ? Int8Array : Int16Array)(bytes.buffer);
    pack.floats = Float32Array.from(integers, (integer) => integer * pack.scale);
  }
  return pack.floats;
}

// One frame of one of the maps, by their places in the excerpt.
function planeOf(maps, index, frame) {
  const area = maps.size[1] * maps.size[2];
  return unpack(maps.values[index]).subarray(frame * area, (frame + 1) * area);
}

// ---- Colours, as [red, green, blue]

function blend(stops, share) {
  const place = clamp(share || 0, 0, 1) * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return stops[low].map((value, i) => value + (stops[low + 1][i] - value) * (place - low));
}

const DIVERGING = [[24, 79, 155], [115, 170, 215], [250, 250, 250], [245, 150, 90], [165, 25, 35]];
const HEAT = [[0, 0, 10], [85, 15, 110], [190, 55, 85], [250, 140, 10], [252, 250, 160]];
const signedColour = (value, limit) => blend(DIVERGING, 0.5 + (limit > 0 ? value / limit / 2 : 0));
const heatColour = (value, limit) => blend(HEAT, value / limit);

// A canvas with a pixel for each value. `colourAt` takes the pixel's number.
function paint(columns, rows, colourAt, attributes = {
  class: "pixelated"
}) {
  const canvas = html("canvas", {width: columns, height: rows, ...attributes});
  const image = new ImageData(columns, rows);
  for (let i = 0; i < columns * rows; i++) {
    const [red, green, blue, alpha = 255] = colourAt(i);
    image.data.set([red, green, blue, alpha], 4 * i);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function paintMap(maps, index, frame, limit = 127 * maps.values[index].scale) {
  const plane = planeOf(maps, index, frame);
  return paint(maps.size[2], maps.size[1], (i) => signedColour(plane[i], limit));
}

// The values of a stage that is no picture: a row for each frame, or a single frame folded into rows.
function paintUnits(maps, limit, columns) {
  const values = unpack(maps.values[0]);
  const colourAt = (i) => (i < values.length ? signedColour(values[i], limit) : [0, 0, 0, 0]);
  return paint(columns, Math.ceil(values.length / columns), colourAt);
}

function legend(low, high, colourOf) {
  const strip = paint(64, 1, (i) => colourOf(low + ((high - low) * i) / 63), {});
  return html("span", {class: "legend"}, formatNumber(low, 3), strip, formatNumber(high, 3));
}

// ---- Pieces

const bar = (share, text) => html("div", {class: "bar", style: `--share: ${100 * clamp(share, 0, 1)}%`}, text);
const captioned = (picture, ...caption) => html("figure", {}, picture, html("figcaption", {}, caption));

// A long clip has fewer pictures than frames.
function inputPicture(frame, pictures = data.frames) {
  const src = pictures[clamp(Math.floor((frame * pictures.length) / inputSize[0]), 0, pictures.length - 1)];
  return html("img", {src, alt: "The network's input", class: inputSize[2] < 100 && "pixelated"});
}

// Rectangles over a picture that is `columns` by `rows` units large.
const overlay = (columns, rows, ...shapes) =>
    svg("svg", {viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none"}, shapes);
const outline = (x, y, width, height, stroke, dashes) =>
    svg("rect", {x, y, width, height, stroke, "stroke-dasharray": dashes});

// The [row, column] under the pointer, in an element that is divided into so many.
function cellAt(event, rows, columns) {
  const box = event.currentTarget.getBoundingClientRect();
  const part = (offset, length, count) => clamp(Math.floor((offset / length) * count), 0, count - 1);
  return [part(event.clientY - box.top, box.height, rows), part(event.clientX - box.left, box.width, columns)];
}

function slider(label, count, value, change) {
  const input =
      html("input", {type: "range", min: 0, max: count - 1, value, oninput: () => change(input.valueAsNumber)});
  return html("label", {}, label, input);
}

// Boxes joined from left to right. A node is {inputs, children, class}, and comes after its inputs; those that are null
// are left out. Returns the element, and press(), which marks some nodes and scrolls to the first.
function graph(nodes, [width, height], choose) {
  const [across, down, margin] = [width + 22, height + 10, 16];
  const taken = new Set();
  const places = [];
  const edges = [];
  for (const node of nodes) {
    const sources = node?.inputs.map((input) => places[input]).filter(Boolean);
    const place = node && {column: Math.max(-1, ...sources.map((source) => source.column)) + 1};
    places.push(place);
    if (!node) continue;
    place.lane = sources.length ? Math.min(...sources.map((source) => source.lane)) : 0;
    for (let lane = 0; taken.has(`${place.column} ${place.lane}`); lane++) place.lane = lane;
    taken.add(`${place.column} ${place.lane}`);
    [place.x, place.y] = [margin + place.column * across, margin + place.lane * down];
    for (const source of sources) {
      const [x0, y0, x1, y1] = [source.x + width, source.y + height / 2, place.x, place.y + height / 2];
      const isBlocked = source.lane === place.lane &&
          range(place.column - source.column - 1).some((i) => taken.has(`${source.column + 1 + i} ${place.lane}`));
      const over = y0 - height / 2 - 6;
      const around = `C${x0 + 14} ${y0} ${x0 + 4} ${over} ${x0 + 20} ${over}H${x1 - 20}C${x1 - 4} ${over}`;
      edges.push(`M${x0} ${y0}${isBlocked ? around : `H${x1 - 22}C${x1 - 8} ${y0}`} ${x1 - 14} ${y1} ${x1} ${y1}`);
    }
  }
  const buttons = nodes.map(
      (node, i) => node &&
          html("button", {
                     class: `node ${node.class ?? ""}`,
                     title: node.title,
                     onclick: () => choose(i),
                     style: `left: ${places[i].x}px; top: ${places[i].y}px; width: ${width}px; height: ${height}px`,
                   },
               node.children));
  const extent = (axis) => Math.max(...places.filter(Boolean).map((place) => place[axis])) + margin;
  const lines =
      svg("svg", {width: extent("x") + width, height: extent("y") + height}, svg("path", {d: edges.join("")}));
  const element = html("div", {class: "graph"}, lines, buttons);

  function press(indices) {
    buttons.forEach((button, i) => button?.setAttribute("aria-pressed", indices.includes(i)));
    const x = places[indices[0]]?.x;
    if (x < element.scrollLeft || x + width > element.scrollLeft + element.clientWidth) {
      element.scrollLeft = element.clientWidth ? x + width / 2 - element.clientWidth / 2 : 0;
    }
  }
  return {element, press};
}
