// One layer up close: its channels, its filters, and the value that is picked.
"use strict";

// For each kind of stage, its name and what it does.
const KINDS = {
  input:
      ["input", "The numbers that the network is given: a channel for each colour, or for each direction of motion."],
  convolution: [
    "convolution",
    "Each channel slides its own filter over all of the input, and is large where the input looks like it."
  ],
  depthwise: [
    "depthwise convolution",
    "Each channel slides a filter over one channel of the input. A 1 × 1 convolution then mixes the channels."
  ],
  dense: ["dense", "Each unit is a weighted sum of all the inputs."],
  max_pool: ["max pool", "Keeps the largest value of each window, so a small shift of the input changes little."],
  average_pool: ["average pool", "Keeps the mean of each window."],
  batch_norm: ["batch norm", "Shifts and scales each channel by what it measured in training."],
  lstm: ["LSTM", "Reads the frames in order. Gates decide what its cells take in, keep and show."],
  concatenate: ["concatenation", "Sets the channels of its inputs side by side."],
  add: ["sum", "Adds its inputs, so that the layers between them need learn only a correction."],
  multiply: ["product", "Scales each channel of one input by the other."],
  reshape: ["flatten", "The same numbers, in one row."],
  broadcast: ["upsampling", "Repeats each value over a square."],
  slice: ["slice", "Takes a part of its input."],
  sum: ["mean", "Averages each channel, and so forgets where things were."],
  max: ["maximum", "Keeps each channel's largest value."],
};
const kindOf = (stage) => KINDS[stage.kind]?.[0] ?? stage.kind;
const withoutStillTime = (sizes) => sizes.slice(inputSize[0] > 1 ? 0 : 1);

function formatField({field}) {
  if (withoutStillTime(field).every(({jump}) => jump === 0)) return "everything";
  return withoutStillTime(field).map(({size, jump}) => (jump === 0 ? "all" : Math.round(size))).join(" × ");
}

function factsOf(stage) {
  const fact = (label, value) => html("div", {}, html("span", {class: "muted"}, label), html("b", {}, value));
  const {window} = stage;
  const sides = (sizes) => withoutStillTime(sizes).join(" × ");
  return html(
      "div", {class: "facts"}, fact("Shape", formatShape(stage)),
      window && stage.kind !== "dense" && [fact("Window", sides(window.filter)), fact("Stride", sides(window.stride))],
      stage.parameters > 0 &&
          [fact("Parameters", formatCount(stage.parameters)), fact("FLOPs", formatLarge(stage.flops))],
      fact("Receptive field", formatField(stage)), fact("Zeros", formatPercent(stage.zeros, 0)),
      "silent" in stage && fact("Dead here", `${stage.silent} of ${formatCount(stage.channels)}`));
}

// The middle frame of a filter: in colour if it reads colours, and else summed over the channels that it reads.
function filterPicture({window, sums, kind, inputs}, channel) {
  const pack = sums?.filters?.[sums.channels.indexOf(channel)];
  if (!pack || window.filter[1] * window.filter[2] === 1) return null;
  const [frames, rows, columns] = window.filter;
  const depth = kind === "depthwise" ? 1 : sums.input.channels;
  const taps = range(rows * columns).map((i) => {
    const first = (Math.floor(frames / 2) * rows * columns + i) * depth;
    return [...unpack(pack).subarray(first, first + depth)];
  });
  const isColour = depth === 3 && inputs[0] === 0 && !data.flow;
  const limit = largest(isColour ? taps.flat() : taps.map(total));
  const inColour = (tap) => (data.isBgr ? tap.toReversed() : tap).map((weight) => 128 + (127 * weight) / limit);
  return paint(columns, rows, (i) => (isColour ? inColour(taps[i]) : signedColour(total(taps[i]), limit)),
               {class: "filter pixelated", title: "Its filter"});
}

// The input, with the part that the picked value can depend on.
function fieldPicture({field, kind}, at) {
  const [time, rows, columns] = field.map(({size, jump, start}, axis) => {
    const first = start + at[axis] * jump;
    const within = (edge) => clamp(Math.round(edge), 0, inputSize[axis]);
    return {first: within(first), count: within(first + size) - within(first)};
  });
  if (kind === "lstm") time.count = at[0] + 1;  // it has not yet seen the later frames
  const box = outline(columns.first, rows.first, columns.count, rows.count, "#1fe08a");
  const picture = inputPicture(time.first + Math.floor(time.count / 2), data.flow?.fields);
  return captioned(html("div", {class: "stack"}, picture, overlay(inputSize[2], inputSize[1], box)),
                   `It depends on ${rows.count} × ${columns.count} pixels`,
                   inputSize[0] > 1 && ` of frames ${time.first} to ${time.first + time.count - 1}`);
}

// Each gate and the cell through time, for many units and for the picked one.
function gatePictures(stage, unit) {
  const names = [
    "Cell: what it holds", "Input gate: how much comes in", "Forget gate: how much is kept",
    "Candidate: what may come in", "Output gate: how much is shown"
  ];
  const units = stage.gates[0].channels;
  const index = Math.max(units.indexOf(unit), 0);
  const pictures = [1, 2, 3, 0, 4].map((which) => {
    const maps = stage.gates[which];
    const [values, steps] = [unpack(maps.values[0]), maps.size[0]];
    const [high, isSigned] = [which === 0 ? largest(values) || 1 : 1, which === 0 || which === 3];
    const low = isSigned ? -high : 0;
    const colourOf = (value) => (isSigned ? signedColour : heatColour)(value, high);
    const picture =
        paint(steps, units.length, (i) => colourOf(values[(i % steps) * units.length + Math.floor(i / steps)]));
    const points = range(steps).map((t) => `${t + 0.5},${(high - values[t * units.length + index]) / (high - low)}`);
    const line = svg("svg", {viewBox: `0 -0.05 ${steps} 1.1`, preserveAspectRatio: "none"},
                     svg("polyline", {points: points.join(" ")}));
    return captioned([picture, line], names[which], html("br"), legend(low, high, colourOf));
  });
  return [
    html("h3", {}, "Its gates"), html("div", {class: "gates"}, pictures),
    note(`Time runs to the right. Each row is one of the ${units.length} strongest units, `,
         `and the line is unit ${units[index]}.`)
  ];
}

const ARROWS = {
  ArrowUp: [0, -1, 0],
  ArrowDown: [0, 1, 0],
  ArrowLeft: [0, 0, -1],
  ArrowRight: [0, 0, 1]
};

class LayerView {
  constructor(stage) {
    this.stage = stage;
    this.maps = stage.maps;
    this.isScaleShared = false;
    const middle = stage.maps.size.map((size, axis) => Math.floor(size / 2) * stage.maps.step[axis]);
    this.pick = stage.sums?.peak ?? {channel: stage.gates?.[0].channels[0] ?? stage.maps.channels[0], at: middle};
    this.channels = html("div");
    this.closeUp = html("div");
    this.sum = html("div", {id: "sum"});
    this.draw();
  }

  get frame() { return Math.floor(this.pick.at[0] / this.maps.step[0]); }

  limitOf(index) {
    return this.isScaleShared || !isPicture(this.stage) ? largest(this.stage.range) :
                                                          127 * this.maps.values[index].scale;
  }

  elements() {
    const {stage, maps} = this;
    const showFrame = (frame) => this.choose({at: [frame * maps.step[0], ...this.pick.at.slice(1)]});
    const controls = isPicture(stage) &&
        html("div", {class: "controls"}, checkbox("One colour scale for all channels", false, (checked) => {
                       this.isScaleShared = checked;
                       this.draw();
                     }), maps.size[0] > 1 && slider("Time", maps.size[0], this.frame, showFrame));
    const names = [
      stage.name, `grad:${stage.name}`, stage.cam && `cam:${stage.name}`, stage.sums?.filters && `${stage.name}.sum`,
      "weightGradient" in stage && `${stage.name}.weight`, stage.gates && [`${stage.name}.gates`, `${stage.name}.cells`]
    ];
    return [
      html("p", {}, KINDS[stage.kind]?.[1]), factsOf(stage),
      html("div", {class: "columns"}, html("div", {}, this.channels, controls), this.closeUp), this.sum,
      note("For exact values, run inspect with ", html("code", {}, "--save NAME=FILE.npy"), ", where NAME is one of ",
           html("code", {}, names.flat().filter(Boolean).join(", ")))
    ];
  }

  choose(change) {
    const isNewFrame = change.at && change.at[0] !== this.pick.at[0];
    this.pick = {...this.pick, ...change};
    isNewFrame || !isPicture(this.stage) ? this.draw() : this.drawPick();
  }

  draw() {
    const {stage, maps} = this;
    const count = maps.channels.length;
    const what = isPicture(stage) ? "channel" : "unit";
    fill(this.channels, isPicture(stage) ? this.gallery() : this.units(),
         note(count < stage.channels ? `The ${count} strongest of ${formatCount(stage.channels)} ${what}s` :
                                       `All ${count} ${what}s`,
              maps.step[1] > 1 && `, at one pixel in ${maps.step[1]} each way`,
              maps.step[0] > 1 && `, in one frame of ${maps.step[0]}`, ". Click one."));
    this.drawPick();
  }

  gallery() {
    const {stage, maps} = this;
    return html(
        "div", {class: "gallery channels"},
        maps.channels.map((channel, i) => html(
                              "button", {"aria-label": `Channel ${channel}`, onclick: () => this.choose({channel})},
                              paintMap(maps, i, this.frame, this.limitOf(i)), channel, filterPicture(stage, channel))));
  }

  units() {
    const {maps} = this;
    const count = maps.channels.length;
    const columns = maps.size[0] > 1 ? count : Math.min(count, Math.ceil(Math.sqrt(Math.max(4 * count, 256))));
    const limit = this.limitOf(0);
    const canvas = paintUnits(maps, limit, columns);
    if (maps.size[0] > 1)
      canvas.style.height = "240px";
    else
      canvas.style.maxHeight = `${Math.max(60, 20 * canvas.height)}px`;
    const numberAt = (event) =>
        Math.min(numberOf([0, ...cellAt(event, canvas.height, columns)], [1, 0, columns]), maps.size[0] * count - 1);
    const pickOf = (number) =>
        ({channel: maps.channels[number % count], at: [Math.floor(number / count) * maps.step[0], 0, 0]});
    const picked = this.frame * count + maps.channels.indexOf(this.pick.channel);
    const picture = html(
        "div", {
          class: "stack pickable",
          onclick: (event) => this.choose(pickOf(numberAt(event))),
          onpointerleave: hideTip,
          onpointermove: (event) => showTip(
              event,
              `${this.nameOf(pickOf(numberAt(event)))}: ${formatNumber(unpack(maps.values[0])[numberAt(event)], 2)}`),
        },
        canvas, overlay(columns, canvas.height, outline(picked % columns, Math.floor(picked / columns), 1, 1, "#111")));
    return captioned(picture, this.legend(limit), maps.size[0] > 1 && " Time runs downwards.");
  }

  legend(limit) { return legend(this.stage.range[0] < 0 ? -limit : 0, limit, (value) => signedColour(value, limit)); }

  nameOf({channel, at}) {
    const isClass = data.classes && this.stage === stages.at(-1);
    const time = this.stage.size[0] > 1 ? `, step ${at[0]}` : "";
    if (!isPicture(this.stage))
      return (isClass ? `class “${data.classNames[channel] ?? channel}”` : `unit ${channel}`) + time;
    return `channel ${channel}${time}, row ${at[1]}, column ${at[2]}`;
  }

  // The picked channel, large.
  map() {
    const {stage, maps, pick} = this;
    const index = maps.channels.indexOf(pick.channel);
    const [, rows, columns] = stage.size;
    const {first, count} = stage.sums ?? {};
    const isPart = count && count[1] * count[2] < rows * columns &&
        canWorkOut(stage, {...pick, at: [pick.at[0], first[1], first[2]]});
    const reach = Math.max(0, columns / 60 - 0.5);  // so that the mark stays visible on a large map
    const marks = overlay(columns, rows, isPart && outline(first[2], first[1], count[2], count[1], "#1f66d1", "4 3"),
                          outline(pick.at[2] - reach, pick.at[1] - reach, 1 + 2 * reach, 1 + 2 * reach, "#111"));
    const onkeydown = (event) => {
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      this.choose({at: pick.at.map((value, axis) => clamp(value + ARROWS[event.key][axis], 0, stage.size[axis] - 1))});
      byId("map").focus({preventScroll: true});
    };
    const onclick = (event) => {
      this.choose({at: [pick.at[0], ...cellAt(event, rows, columns)]});
      byId("map").focus({preventScroll: true});
    };
    const onpointermove = (event) => {
      const number = numberOf([0, ...cellAt(event, maps.size[1], maps.size[2])], maps.size);
      showTip(event, `about ${formatNumber(planeOf(maps, index, this.frame)[number], 2)}`);
    };
    return captioned(
        html("div", {
          id: "map",
          class: "stack pickable",
          tabindex: 0,
          onclick,
          onkeydown,
          onpointermove,
          onpointerleave: hideTip
        },
             paintMap(maps, index, this.frame, this.limitOf(index)), marks),
        `Channel ${pick.channel}. Click a value${isPart ? " inside the dashes" : ""}, or use the arrow keys. `,
        this.legend(this.limitOf(index)));
  }

  drawPick() {
    const {stage, pick} = this;
    this.channels.querySelectorAll("button").forEach((button, i) =>
                                                         (button.ariaPressed = this.maps.channels[i] === pick.channel));
    fill(this.closeUp, html("div", {class: "pictures"}, isPicture(stage) && this.map(), fieldPicture(stage, pick.at)));
    const elsewhere = () =>
        note("To keep the page small, it holds the input and the filters for only a part of this layer. ",
             html("button", {onclick: () => this.choose(stage.sums.peak)}, "Go there"));
    fill(this.sum, stage.gates && gatePictures(stage, pick.channel), stage.sums && [
      html("h3", {}, `How it made ${this.nameOf(pick)}`), canWorkOut(stage, pick) ? workedSum(stage, pick) : elsewhere()
    ]);
  }
}
