// Charts in SVG. They are drawn at their true size, and again when that changes, so that text never shrinks.
"use strict";

// A box whose content is draw(width). Its redraw() is for when anything else has changed.
function drawnToWidth(draw) {
  const box = html("div", {class: "chart"});
  let width = 0;
  box.redraw = () => width > 0 && fill(box, draw(width));
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (box.clientWidth === width) return;
    width = box.clientWidth;
    box.redraw();
  })).observe(box);
  return box;
}

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

// About `count` round numbers, from at most `low` to at least `high`.
function roundTicks(low, high, count, leastStep = 0) {
  const rough = (high - low || Math.abs(high) || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
  const first = Math.floor(low / step + 1e-9);
  const last = Math.max(Math.ceil(high / step - 1e-9), first + 1);
  return Array.from({length: last - first + 1}, (_, i) => (first + i) * step);
}

// Maps values to the pixels from `from` to `to`. An axis is {format, include: [values], logarithmic, whole, tight}.
function scaleOf(axis, values, from, to) {
  const warp = axis.logarithmic ? Math.log10 : (value) => value;
  const known = [...values, ...axis.include ?? []].map(warp).filter(Number.isFinite);
  let [low, high] = known.length > 0 ? extent(known) : [0, 1];
  let ticks = roundTicks(low, high, Math.max(3, Math.abs(to - from) / (to < from ? 34 : 60)),
                         axis.whole || axis.logarithmic ? 1 : 0);
  if (axis.tight && low < high) ticks = ticks.filter((tick) => tick >= low && tick <= high);
  else [low, high] = [ticks[0], ticks.at(-1)];
  return {
    at: (value) => from + (warp(value) - low) / (high - low) * (to - from),
    ticks: ticks.map((tick) => (axis.logarithmic ? 10 ** tick : tick)),
  };
}

function legendOf(series) {
  const key = ({colour, dashed}) =>
    html("span", {class: "key", style: `border-top: 2px ${dashed ? "dashed" : "solid"} ${colour}`});
  return html("div", {class: "controls muted"}, series.map((line) => html("span", {}, key(line), line.name)));
}

// A series is {name, colour, dashed, points: [[x, y, remark]]}, by rising x. `marks` are {x, label}.
function lineChart(width, {series, x, y, marks = [], height = 240}) {
  const box = {left: 58, right: width - 18, top: 18, bottom: height - 38};
  const points = series.flatMap((line) => line.points);
  const across = scaleOf(x, points.map((point) => point[0]), box.left, box.right);
  const up = scaleOf(y, points.map((point) => point[1]), box.bottom, box.top);
  const placed = series.map((line) => line.points.map((point) => ({point, x: across.at(point[0]), y: up.at(point[1])}))
                                                 .filter((place) => Number.isFinite(place.y)));
  const upright = (at, attributes) => svg("line", {x1: at, x2: at, y1: box.top, y2: box.bottom, ...attributes});
  const dot = (place, colour, r) => svg("circle", {cx: place.x, cy: place.y, r, fill: colour});
  const cursor = svg("g");

  function hover(event) {
    const pointer = event.clientX - chart.getBoundingClientRect().left;
    const distance = (place) => Math.abs(place.x - pointer);
    const nearest =
      placed.flat().reduce((best, place) => (best && distance(best) < distance(place) ? best : place), null);
    if (!nearest) return;
    const found = series.map((line, i) => ({line, place: placed[i].find((place) => place.x === nearest.x)}))
                        .filter(({place}) => place);
    fill(cursor, upright(nearest.x, {class: "mark"}), found.map(({line, place}) => dot(place, line.colour, 4.5)));
    showTip(event, html("b", {}, `${x.name} ${x.format(nearest.point[0])}`), found.map(({line, place: {point}}) =>
      html("div", {}, swatch(line.colour), `${line.name}: `, (y.formatExactly ?? y.format)(point[1]), point[2])));
  }

  const chart = svg("svg", {width, height, role: "img", "aria-label": `${y.name} by ${x.name}`, onpointermove: hover,
                            onpointerleave: () => (fill(cursor), hideTip())},
    up.ticks.map((tick) => [
      svg("line", {class: "grid", x1: box.left, x2: box.right, y1: up.at(tick), y2: up.at(tick)}),
      svg("text", {x: box.left - 8, y: up.at(tick) + 4, "text-anchor": "end"}, y.format(tick)),
    ]),
    across.ticks.map((tick) => svg("text", {x: across.at(tick), y: box.bottom + 17, "text-anchor": "middle"},
                                   x.format(tick))),
    svg("text", {x: (box.left + box.right) / 2, y: height - 4, "text-anchor": "middle"}, x.name),
    marks.map((mark) => [
      upright(across.at(mark.x), {class: "mark"}),
      svg("text", {x: across.at(mark.x), y: box.top - 6, "text-anchor": "middle"}, mark.label),
    ]),
    series.map(({colour, dashed}, i) => [
      svg("polyline", {stroke: colour, "stroke-dasharray": dashed && "5 4",
                       points: placed[i].map((place) => `${place.x.toFixed(1)},${place.y.toFixed(1)}`).join(" ")}),
      placed[i].length <= 30 && placed[i].map((place) => dot(place, colour, dashed ? 2 : 3)),
    ]),
    cursor);
  return chart;
}

const epochAxis = {name: "Epoch", format: formatCount, whole: true, tight: true};
const numberAxis = (name, more) => ({name, format: (value) => formatNumber(value, 3), include: [0], ...more});
const percentAxis = (name, more) => ({
  name,
  format: (share) => `${formatNumber(100 * share, 3)}%`,
  formatExactly: (share) => formatPercent(share, 2),
  ...more,
});

// What the score in a run's metrics.csv is called on a page.
const measureName = (measure) => (measure === "ap50" ? "AP50" : "accuracy");

// For a table's cell: a bar of `share`, or if an interval is given, that with a dot.
function bar(share, interval) {
  const [low, high] = interval ?? [0, share];
  return html("div", {class: "bar"}, html("span", {style: `left: ${100 * low}%; width: ${100 * (high - low)}%`}),
              interval && html("i", {style: `left: ${100 * share}%`}));
}

// A table with a search box for its rows' names, if there are many.
function searchableTable(columns, rows) {
  const holder = html("div", {}, table(columns, rows));
  if (rows.length <= 40) return holder;
  const label = `Find a ${columns[0].title}`;
  const search = html("input", {type: "search", placeholder: "Find", "aria-label": label, oninput() {
    fill(holder, table(columns, rows.filter((row) => row.name.toLowerCase().includes(search.value.toLowerCase()))));
  }});
  return [html("div", {class: "controls"}, search), holder];
}
