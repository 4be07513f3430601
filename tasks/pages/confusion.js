// The confusion matrix. Only cells that are not zero exist, so thousands of classes cost no more than their samples.
"use strict";

const kMostLabelled = 40;

// `classes` are {name, count}, and a cell is [true class, class given, count].
function confusionCard(classes, cells) {
  const everyClass = classes.map((_, index) => index);
  const mistakes = cells.filter(([truth, given]) => truth !== given).sort((a, b) => b[2] - a[2]);
  const view = {shown: everyClass, asShares: false};

  // The classes of the most common of these mistakes, with those that are confused side by side.
  const classesIn = (some, ...first) =>
    [...new Set([...first, ...some.flatMap((cell) => cell.slice(0, 2))])].slice(0, 24);
  const chart = drawnToWidth((width) => drawMatrix(width, classes, cells, view));
  const change = (changes) => (Object.assign(view, changes), chart.redraw());

  const controls = [checkbox("As shares of each class", false, (asShares) => change({asShares}))];
  if (classes.length > kMostLabelled) {
    const around = (index) => classesIn(mistakes.filter(([truth, given]) => truth === index || given === index), index);
    const worst = mistakes.length > 0 ? classesIn(mistakes) : everyClass;
    const choices = ["the most confused", "all classes", ...classes.map(({name}) => `around ${name}`)];
    controls.push(chooser("Show", choices,
                          (choice) => change({shown: [worst, everyClass][choice] ?? around(choice - 2)})));
    view.shown = worst;
  }

  const list = table([{title: "Class", value: ([truth]) => classes[truth].name},
                      {title: "Taken for", value: ([, given]) => classes[given].name},
                      {title: "Times", value: ([, , count]) => count},
                      {title: "Share", value: ([truth, , count]) => count / classes[truth].count,
                       show: ([truth, , count]) => formatPercent(count / classes[truth].count)}],
                     mistakes.slice(0, 200));
  return html("div", {class: "columns"}, card("Confusion matrix", html("div", {class: "controls"}, controls), chart),
              card("Most common confusions", mistakes.length > 0 ? list : note("There are none.")));
}

function drawMatrix(width, classes, cells, {shown, asShares}) {
  const letters = Math.min(width < 420 ? 8 : 14, extent(shown.map((index) => classes[index].name.length))[1]);
  const isLabelled = (width - 30 - 7.5 * letters) / shown.length >= 9;
  const margin = isLabelled ? 30 + 7.5 * letters : 22;
  const size = Math.min((width - margin) / shown.length, 64);
  const side = size * shown.length;
  const placeOf = new Map(shown.map((index, place) => [index, margin + place * size]));
  const visible = cells.filter(([truth, given]) => placeOf.has(truth) && placeOf.has(given));
  const counts = new Map(visible.map(([truth, given, count]) => [`${truth} ${given}`, count]));

  // The square root lets a few mistakes show beside a full diagonal.
  function drawCell([truth, given, count]) {
    const share = count / classes[truth].count;
    const depth = Math.max(isLabelled ? 0.12 : 0.5, Math.sqrt(share));
    const [x, y, inner] = [placeOf.get(given), placeOf.get(truth), isLabelled ? size - 1 : Math.max(size, 1.5)];
    const text = String(asShares ? Math.round(100 * share) : count);
    const fontSize = Math.min(12, size / 1.4, 1.5 * size / text.length);
    return [
      svg("rect",
          {x, y, width: inner, height: inner, fill: `var(--${truth === given ? "accent" : "bad"})`, opacity: depth}),
      fontSize >= 7 && svg("text", {x: x + inner / 2, y: y + inner / 2, dy: "0.35em", "text-anchor": "middle",
                                    class: depth < 0.65 ? "cell pale" : "cell", style: `font-size: ${fontSize}px`},
                                    text),
    ];
  }

  function drawLabels(index) {
    const name = [...classes[index].name];
    const text = name.length > letters ? `${name.slice(0, letters - 1).join("")}…` : name.join("");
    const middle = placeOf.get(index) + size / 2;
    const style = `font-size: ${Math.min(12, size)}px`;
    const onTop = 7.5 * letters <= size ? {x: middle, y: margin - 6, "text-anchor": "middle"}
                                        : {transform: `translate(${middle + 4}, ${margin - 6}) rotate(-90)`};
    return [svg("text", {x: margin - 6, y: middle + 4, "text-anchor": "end", style}, text),
            svg("text", {...onTop, style}, text)];
  }

  function hover(event) {
    const {left, top} = matrix.getBoundingClientRect();
    const [truth, given] =
      [event.clientY - top, event.clientX - left].map((at) => shown[Math.floor((at - margin) / size)]);
    if (truth === undefined || given === undefined) return hideTip();
    showTip(event, html("b", {}, classes[truth].name), " taken for ", html("b", {}, classes[given].name),
            `: ${counts.get(`${truth} ${given}`) ?? 0} of ${classes[truth].count}`);
  }

  const centre = margin + side / 2;
  const matrix = svg("svg", {width: margin + side, height: margin + side, role: "img", "aria-label": "Confusion matrix",
                             onpointermove: hover, onpointerleave: hideTip},
    svg("rect", {x: margin, y: margin, width: side, height: side, fill: "var(--wash)"}),
    svg("text", {x: centre, y: 12, "text-anchor": "middle"}, "Taken for"),
    svg("text", {transform: `translate(12, ${centre}) rotate(-90)`, "text-anchor": "middle"}, "True class"),
    isLabelled && shown.map(drawLabels), visible.map(drawCell));
  return matrix;
}
