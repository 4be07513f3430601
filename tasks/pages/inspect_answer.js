// What the network answered, and where it looked: the classes, Grad-CAM, and a detector's grid.
"use strict";

const explained = data.classes?.find((entry) => entry.isExplained);
const scoreName = explained ? `the score of “${explained.name}”` : "the largest objectness";

function answerCard() {
  const rows = data.classes.map(({name, probability, logit, isExplained}) =>
                                    html("tr", {}, html("td", {}, isExplained ? html("b", {}, name) : name),
                                         html("td", {}, bar(probability, formatPercent(probability))),
                                         html("td", {class: "number"}, formatNumber(logit, 3))));
  const headings =
      html("tr", {}, html("th", {}, "Class"), html("th", {}, "Probability"), html("th", {class: "number"}, "Score"));
  const sum = (key) => formatLarge(total(stages.map((stage) => stage[key])));
  return card("The answer", html("table", {class: "answers"}, html("thead", {}, headings), html("tbody", {}, rows)),
              note("The last layer gives each class a score, or logit. Softmax turns the scores into probabilities. ",
                   `It took ${stages.length - 1} layers, ${sum("parameters")} parameters `,
                   `and ${sum("flops")} additions and multiplications.`));
}

// The frame of an excerpt of `stage` that stands for a frame of the input.
function frameOf(stage, maps, inputFrame) {
  const frame = Math.floor((inputFrame * stage.size[0]) / inputSize[0] / maps.step[0]);
  return clamp(frame, 0, maps.size[0] - 1);
}

function lookCard() {
  const candidates = stages.filter((stage) => stage.cam);
  const usual = candidates.findLast((stage) => stage.cam.values[0].scale > 0 && !/pool|yolo/.test(stage.kind));
  let [stage, frame] = [usual ?? candidates.at(-1), Math.floor(inputSize[0] / 2)];
  let timer = null;
  const view = html("div", {id: "look"});

  function heatOver(picture) {
    const [plane, limit] = [planeOf(stage.cam, 0, frameOf(stage, stage.cam, frame)), 127 * stage.cam.values[0].scale];
    const heat =
        paint(stage.cam.size[2], stage.cam.size[1], (i) => heatColour(plane[i], limit), {style: "opacity: 0.6"});
    const caption = limit > 0 ? ["Grad-CAM ", legend(0, 1, (share) => heatColour(share, 1))] :
                                "Grad-CAM is zero everywhere: nothing in this layer speaks for it";
    return captioned(html("div", {class: "stack"}, picture, heat), caption);
  }

  function timeline() {
    const sums = range(inputSize[0]).map((t) => total(planeOf(stage.cam, 0, frameOf(stage, stage.cam, t))));
    const bars =
        sums.map((sum, t) => html(
                     "div", {class: t === frame && "now", style: `height: ${(100 * sum) / (largest(sums) || 1)}%`}));
    return [html("div", {class: "timeline"}, bars), note("Grad-CAM through time: its sum over each frame.")];
  }

  function draw() {
    const flow = data.flow &&
        captioned(inputPicture(frame, data.flow.fields),
                  html("img", {class: "wheel", src: data.flow.wheel, alt: "The colour of each direction"}),
                  `Flow, in full colour at ${formatNumber(data.flow.bound, 2)} pixels a frame`);
    const input =
        captioned(inputPicture(frame), inputSize[0] > 1 ? `Frame ${frame} of 0 to ${inputSize[0] - 1}` : "The input");
    fill(view, html("div", {class: "pictures"}, input, flow, stage && heatOver(inputPicture(frame))),
         stage && inputSize[0] > 1 && timeline());
  }

  const show = (chosen) => {
    frame = time.lastChild.value = chosen;
    draw();
  };
  const time = slider("Frame", inputSize[0], frame, show);
  const play = html("button", {
    onclick: () => {
      timer = timer ? clearInterval(timer) : setInterval(() => show((frame + 1) % inputSize[0]), 120);
      fill(play, timer ? "Pause" : "Play");
    }
  },
                    "Play");
  const layer = chooser("Grad-CAM at", candidates.map(({name}) => name), (i) => {
    stage = candidates[i];
    draw();
  });
  layer.lastChild.selectedIndex = candidates.indexOf(stage);
  draw();
  return card("Where it looked", view,
              html("div", {class: "controls"}, stage && layer, inputSize[0] > 1 && [play, time]),
              note(`Grad-CAM adds up a layer's channels, each weighted by how much it raises ${scoreName}.`));
}

// ---- Detectors

function boxesOf(columns) {
  const [x, y, width, height, score, label] = columns.map(unpack);
  return range(x.length).map((i) => ({
                               x: x[i],
                               y: y[i],
                               width: width[i],
                               height: height[i],
                               score: score[i],
                               name: data.classNames[Math.round(label[i])]
                             }));
}

const boxOutline = ({x, y, width, height}, colour, dashes) =>
    outline(x - width / 2, y - height / 2, width, height, colour, dashes);
const inPixels = ({width, height}) => `${Math.round(width * inputSize[2])} × ${Math.round(height * inputSize[1])}`;

function boxesCard() {
  const kept = boxesOf(data.detector.kept);
  const picture =
      html("div", {class: "stack"}, inputPicture(0), overlay(1, 1, kept.map((box) => boxOutline(box, "#1fe08a"))));
  const list = table(
      [
        {title: "Class", value: (box) => box.name},
        {title: "Score", value: (box) => box.score, show: (box) => formatPercent(box.score)}
      ],
      kept);
  list.style.maxHeight = "260px";
  return card(
      "The answer", html("div", {class: "pictures"}, picture, list),
      note("Of all the grids' boxes, those with low scores are dropped, and so are those that overlap a better one."));
}

function gridCard() {
  const heads = data.detector.heads.map((head) => {
    const boxes = boxesOf(head.boxes);
    const cells =
        range(head.rows * head.columns).map((i) => boxes.slice(i * head.anchors.length, (i + 1) * head.anchors.length));
    const scores = cells.map((cell) => largest(cell.map((box) => box.score)));
    return {...head, cells, scores, best: scores.indexOf(largest(scores))};
  });
  const view = html("div", {id: "grid", class: "columns"});

  function draw(head, cell) {
    const {rows, columns} = head;
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    const anchors =
        head.anchors.map(([width, height]) => ({x: (column + 0.5) / columns, y: (row + 0.5) / rows, width, height}));
    const lines = [...range(rows).map((i) => `M0 ${i / rows}H1`), ...range(columns).map((i) => `M${i / columns} 0V1`)];
    const shapes = overlay(
        1, 1,
        svg("path", {d: lines.join(""), stroke: "#fff6", "stroke-width": 0.6, "vector-effect": "non-scaling-stroke"}),
        outline(column / columns, row / rows, 1 / columns, 1 / rows, "#fff"),
        anchors.map(
            (anchor,
             i) => [boxOutline(anchor, seriesColour(i), "4 4"), boxOutline(head.cells[cell][i], seriesColour(i))]));
    const heat = paint(columns, rows, (i) => [...heatColour(head.scores[i], 1), 60 + 150 * head.scores[i]]);
    const onclick = (event) => draw(head, numberOf([0, ...cellAt(event, rows, columns)], [1, rows, columns]));
    const predictions = head.cells[cell].map((box, i) => ({box, i}));
    fill(view,
         captioned(html("div", {class: "stack pickable", onclick}, inputPicture(0), heat, shapes),
                   "Each cell's best score ", legend(0, 1, (score) => heatColour(score, 1))),
         html("div", {}, html("h3", {}, `The cell in row ${row}, column ${column}`),
              table(
                  [
                    {title: "Anchor (dashed)", show: ({i}) => [swatch(seriesColour(i)), inPixels(anchors[i])]},
                    {title: "Its box (solid)", show: ({box}) => inPixels(box)},
                    {title: "Class", show: ({box}) => box.name},
                    {title: "Score", show: ({box}) => bar(box.score, formatPercent(box.score))}
                  ],
                  predictions),
              note("Every cell moves and stretches each of its anchors, and scores the result. Click another cell.")));
  }

  const peaks = heads.map((head) => head.scores[head.best]);
  const choice =
      chooser("Grid", heads.map(({rows, columns}) => `${rows} × ${columns}`), (i) => draw(heads[i], heads[i].best));
  const strongest = heads[(choice.lastChild.selectedIndex = peaks.indexOf(largest(peaks)))];
  draw(strongest, strongest.best);
  return card("The detector's grids", html("div", {class: "controls"}, choice), view);
}
