// One output value, worked out again in the page from the patch that it reads and its filter.
"use strict";

// Whether the page holds what it takes. A large network has only a part of each layer.
function canWorkOut({sums}, {channel, at}) {
  return Boolean(sums) && sums.channels.includes(channel) && isInside(minus(at, sums.first), sums.count);
}

// The window's values in one channel of the input, with null for padding.
function patchOf({window, sums: {input}}, at, channel) {
  const values = unpack(input.values);
  return range(volumeOf(window.filter)).map((number) => {
    const source =
        positionOf(number, window.filter)
            .map((tap, axis) => at[axis] * window.stride[axis] - window.padding[axis] + tap * window.dilation[axis]);
    if (!isInside(source, input.whole)) return null;
    return values[numberOf(minus(source, input.first), input.count) * input.channels + channel];
  });
}

// What each channel of the input adds, from the largest part down.
function termsOf(stage, {channel, at}) {
  const filter = unpack(stage.sums.filters[stage.sums.channels.indexOf(channel)]);
  const sources = stage.kind === "depthwise" ? [channel] : range(stage.sums.input.channels);
  const terms = sources.map((source, i) => {
    const patch = patchOf(stage, at, source);
    const weights = patch.map((_, tap) => filter[tap * sources.length + i]);
    return {source, patch, weights, sum: total(patch.map((value, tap) => value * weights[tap]))};
  });
  return terms.sort((a, b) => Math.abs(b.sum) - Math.abs(a.sum));
}

// A window's values, one square for each of its frames. A large one shows its numbers only under the pointer.
function cells(values, [frames, rows, columns], limit, winner = -1) {
  const isNumbered = values.length <= 27;
  const cell = (i) => {
    if (values[i] === null) return html("span", {class: "padding", title: "padding"});
    const colour = signedColour(values[i], 1.6 * limit);
    const text = Math.abs(values[i]) < 1 ? values[i].toFixed(3) : formatNumber(values[i], 3);
    return html("span",
                {class: i === winner && "winner", style: `background: rgb(${colour})`, title: formatValue(values[i])},
                isNumbered && text);
  };
  return html("div", {class: "slices"},
              range(frames).map((frame) => html("div", {
                                  class: isNumbered ? "cells numbered" : "cells",
                                  style: `grid-template-columns: repeat(${columns}, auto)`,
                                },
                                                range(rows * columns).map((i) => cell(frame * rows * columns + i)))));
}

function showTerms(stage, terms) {
  const isWindow = terms[0].patch.length > 1;
  const shown = terms.slice(0, isWindow ? 3 : 8);
  const limitOf = (key) => largest(shown.flatMap((term) => term[key]));
  const {filter} = stage.window;
  const boxes = shown.map(({source, patch, weights, sum}) =>
                              html("div", {class: "term"},
                                   html("div", {class: "muted small"},
                                        isWindow ? `Channel ${source}: patch × filter` : `Input ${source} × weight`),
                                   html("div", {class: "product"}, cells(patch, filter, limitOf("patch")), "×",
                                        cells(weights, filter, limitOf("weights"))),
                                   html("b", {}, `= ${formatValue(sum)}`)));
  const rest = terms.slice(shown.length);
  return html("div", {class: "terms"}, boxes,
              rest.length > 0 &&
                  html("div", {class: "term"},
                       html("div", {class: "muted small"}, `${formatCount(rest.length)} more, each smaller`),
                       html("b", {}, `= ${formatValue(total(rest.map((term) => term.sum)))}`)));
}

const signed = (value) => `${value < 0 ? "−" : "+"} ${formatValue(Math.abs(value))}`;

// The words for a step after the sum, and its result.
function finished(value, {operation, ofNorm, slope, ceiling = Infinity}, operand) {
  if (operation === "add") return [`${ofNorm ? "Batch norm's shift" : "Bias"}: ${signed(operand)}`, value + operand];
  if (operation === "multiply") return [`Batch norm's factor: × ${formatValue(operand)}`, value * operand];
  if (operation === "sigmoid") return ["Sigmoid", 1 / (1 + Math.exp(-value))];
  if (operation === "tanh") return ["tanh", Math.tanh(value)];
  const words = slope > 0 ? `Leaky ReLU: × ${formatValue(slope)} below 0` :
                            `ReLU: at least 0${ceiling < Infinity ? `, at most ${ceiling}` : ""}`;
  return [words, Math.min(value > 0 ? value : value * slope, ceiling)];
}

// The picture of the first step, and its words and result.
function firstStep(stage, pick) {
  if (stage.sums.filters) {
    const terms = termsOf(stage, pick);
    const products = formatCount(terms.length * terms[0].patch.length);
    return [showTerms(stage, terms), [`The sum of all ${products} products`, total(terms.map((term) => term.sum))]];
  }
  const patch = patchOf(stage, pick.at, pick.channel);
  const present = patch.filter(isShown);
  const isMax = stage.kind === "max_pool";
  const value = isMax ? present.reduce((a, b) => Math.max(a, b)) : total(present) / present.length;
  return [
    cells(patch, stage.window.filter, largest(present), isMax ? patch.indexOf(value) : -1),
    [isMax ? "The largest" : "The mean", value]
  ];
}

function workedSum(stage, pick) {
  const [picture, ...steps] = firstStep(stage, pick);
  const index = stage.sums.channels.indexOf(pick.channel);
  for (const finish of stage.sums.finishes) steps.push(finished(steps.at(-1)[1], finish, finish.operands?.[index]));
  const boxes =
      steps.map(([words, value], i) => [i > 0 && "→", html("div", {}, words, html("b", {}, formatValue(value)))]);
  return [
    picture, html("div", {class: "steps"}, boxes), !stage.sums.isComplete && note("The layer's activation follows.")
  ];
}
