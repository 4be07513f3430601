// Pictures of samples.
"use strict";

const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

// A box is [kind, left, top, width, height], in shares of the picture.
function picture(url, boxes = []) {
  const outline = ([kind, ...shares]) => {
    const style = ["left", "top", "width", "height"].map((side, i) => `${side}: ${100 * shares[i]}%`).join(";");
    return html("div", {class: `box ${kind}`, style});
  };
  return url && html("div", {class: "picture"}, html("img", {src: url, alt: ""}), boxes.map(outline));
}

const fileLine = (path) => html("div", {class: "muted", title: path}, fileName(path));

function notesCard(notes) {
  return notes.length > 0 && card("Notes", html("ul", {class: "notes"}, notes.map((text) => html("li", {}, text))));
}
