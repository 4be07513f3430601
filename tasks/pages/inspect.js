// Puts the page together, around the map of the network and the table of its layers.
"use strict";

// A few of a stage's maps.
function thumbnail(stage) {
  const {maps} = stage;
  const frame = Math.floor(maps.size[0] / 2);
  if (stage.kind === "input") return inputPicture(Math.floor(inputSize[0] / 2), data.flow?.fields);
  if (isPicture(stage)) return range(Math.min(maps.channels.length, 4)).map((i) => paintMap(maps, i, frame));
  const count = maps.channels.length;
  return paintUnits(maps, largest(stage.range), Math.ceil(Math.sqrt(count * maps.size[0])));
}

const layerCard = html("section", {class: "card", id: "layer"});
const network = graph(stages.map((stage) => ({
                                   inputs: stage.inputs,
                                   title: `${stage.name}: ${kindOf(stage)}`,
                                   children: [
                                     html("div", {class: "deck"}, thumbnail(stage)), html("span", {}, stage.name),
                                     html("span", {class: "muted"}, formatShape(stage).replaceAll(" ", ""))
                                   ],
                                 })),
                      [stages.some(({name}) => name.length > 11) ? 112 : 88, 106], showLayer);

function showLayer(index) {
  const stage = stages[index];
  const step = (label, by) =>
      html("button", {disabled: !stages[index + by], onclick: () => showLayer(index + by)}, label);
  network.press([index]);
  const title = html("h2", {}, stage.name, html("span", {class: "muted"}, ` · ${kindOf(stage)}`));
  fill(layerCard, html("div", {class: "controls title"}, title, step("← Previous", -1), step("Next →", 1)),
       new LayerView(stage).elements());
}

function layersCard() {
  const withBar = (title, key) => {
    const most = largest(stages.map((stage) => stage[key]));
    return {
      title,
      value: (stage) => stage[key],
      show: (stage) => stage[key] > 0 && bar(stage[key] / most, formatLarge(stage[key]))
    };
  };
  const withLogBar = (title, key) => {
    const powers = stages.filter((stage) => stage[key] > 0).map((stage) => Math.log10(stage[key]));
    const [low, high] = [Math.min(...powers) - 0.5, Math.max(...powers)];
    const show = (stage) =>
        isShown(stage[key]) && bar((Math.log10(stage[key]) - low) / (high - low), stage[key].toExponential(2));
    return {title, value: (stage) => stage[key] ?? -1, show};
  };
  const open = (stage) => {
    showLayer(stages.indexOf(stage));
    layerCard.scrollIntoView();
  };
  const columns = [
    {title: "#", value: (stage) => stages.indexOf(stage)},
    {
      title: "Layer",
      value: (stage) => stage.name,
      show: (stage) => html("button", {onclick: () => open(stage)}, stage.name)
    },
    {title: "Kind", value: kindOf},
    {title: "Shape", show: formatShape},
    withBar("Parameters", "parameters"),
    withBar("FLOPs", "flops"),
    {title: "Field", show: formatField},
    {
      title: "Dead",
      value: (stage) => stage.silent ?? -1,
      show: (stage) => "silent" in stage && `${stage.silent} of ${stage.channels}`
    },
    withLogBar("Gradient", "gradient"),
    withLogBar("Of weights", "weightGradient"),
  ];
  const layers =
      card("All layers", table(columns, stages),
           note("Field is the receptive field: how much of the input one value can depend on. ",
                "A dead unit is a channel that its ReLU leaves zero everywhere, for this input. ",
                `The gradients are those of ${scoreName}, with respect to the layer's output and to its weights. `,
                "Each is a root mean square, with a bar on a logarithmic scale."));
  layers.id = "layers";
  return layers;
}

setHeader(`Inside ${data.model}`, `${data.modelFile} on ${data.inputFile}`, data.recipe, data.device);
fill(document.querySelector("main"),
     html("div", {class: "columns"}, lookCard(), data.detector ? boxesCard() : answerCard()),
     data.detector?.heads.length > 0 && gridCard(),
     card("The network", network.element, note("Click a layer to look inside it. Red is above zero, and blue below.")),
     layerCard, layersCard(), programCard());
showLayer(Math.min(1, stages.length - 1));
