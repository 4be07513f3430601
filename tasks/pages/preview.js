// What a network is given. tasks/reports/preview.cpp makes its data.
"use strict";

let shownFrame = 0;

// A view's picture is its frames, one above the other. --frame slides them behind a window of one frame's shape.
function viewOf({picture: url, boxes}, title) {
  const shown = picture(url, boxes);
  shown.style.aspectRatio = `${data.width} / ${data.height}`;
  shown.classList.add("reel", "pixelated");
  return html("figure", {}, shown, html("figcaption", {class: "muted"}, title));
}

function sampleCard({path, label, signer, source, views}) {
  return html("section", {class: "card"},
    html("p", {}, html("b", {}, label), " ",
         html("span", {class: "muted small"}, signer && `signer ${signer} · `, path)),
    html("div", {class: "gallery views"},
         html("figure", {}, picture(source), html("figcaption", {class: "muted"}, "The file")),
         views.map((one, index) => viewOf(one, index === 0 ? "In validation" : `In training, draw ${index}`))));
}

function player() {
  const slider =
    html("input", {type: "range", min: 1, max: data.frames, value: 1, oninput: () => show(slider.value - 1)});
  const counter = html("span");
  let timer = null;
  function show(frame) {
    shownFrame = frame;
    slider.value = frame + 1;
    fill(counter, `${frame + 1} of ${data.frames}`);
    main.style.setProperty("--frame", frame / data.frames);
  }
  const play = (on) =>
    (on ? (timer = setInterval(() => show((shownFrame + 1) % data.frames), 150)) : clearInterval(timer));
  show(0);
  return [checkbox("Play", false, play), html("label", {}, "Frame", slider, counter)];
}

const main = document.querySelector("main");
const showBoxes = (on) => main.classList.toggle("boxless", !on);
const controls = [data.frames > 1 && player(), data.has_boxes && checkbox("Boxes", true, showBoxes)].filter(Boolean);
setHeader(`What ${data.model} will see`, ...data.facts);
fill(main, controls.length > 0 && html("div", {class: "card controls sticky"}, controls), notesCard(data.notes),
     data.samples.map(sampleCard));
