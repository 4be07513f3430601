// What `data check` found. tasks/reports/data_check_page.cpp makes its data.
"use strict";

function problemCard({title, advice, count, examples, stops_training: stops}) {
  const pair = ({message, files, pictures}) => html("figure", {},
    html("div", {class: "pair"}, pictures.map((url) => picture(url))),
    html("figcaption", {title: message}, files.map(({path, label, part}) =>
      html("div", {}, html("b", {}, label), part && ` in ${part}`, fileLine(path)))));
  const pictured = examples.filter((example) => example.pictures.some(Boolean));
  const list = table([{title: count > examples.length ? `The first ${examples.length}` : "All",
                       show: (row) => row.message}], examples);
  return card(html("span", {class: stops ? "bad" : "warning"}, `${title}: ${formatCount(count)}`), note(advice),
    pictured.length === 0 ? list : [html("div", {class: "gallery", style: "--picture: 250px"}, pictured.map(pair)),
                                    html("details", {}, html("summary", {}, "As a list"), list)]);
}

function countsCard(title, kind, rows) {
  const most = extent(rows.map((row) => row.count))[1];
  const parts = ["train", "val", "test"].filter((part) => rows.some((row) => row[part] > 0));
  return rows.length > 0 && card(title, searchableTable([
    {title: kind, value: (row) => row.name},
    parts.map((part) => ({title: part, value: (row) => row[part]})),
    {title: "All", value: (row) => row.count},
    {title: "", show: (row) => bar(row.count / most)},
  ].flat(), rows));
}

const problems = data.kinds.reduce((total, kind) => total + kind.count, 0);
setHeader("Data check", data.sources.join(", "), data.split && `split ${data.split}`);
fill(document.querySelector("main"),
     html("div", {class: "figures"}, figure(`Usable ${data.noun}s`, formatCount(data.samples)),
          figure("Classes", formatCount(data.classes.length)),
          figure("Signers", data.signers.length > 0 ? formatCount(data.signers.length) : "unknown"),
          figure("Problems", html("span", {class: problems > 0 ? "warning" : "good"}, formatCount(problems)))),
     data.kinds.map(problemCard),
     notesCard(data.notes),
     html("div", {class: "columns"}, countsCard(data.counts_boxes ? "Boxes" : "Classes", "Class", data.classes),
          countsCard("Signers", "Signer", data.signers)),
     html("div", {class: "columns"}, countsCard("Sizes", "Pixels", data.sizes),
          countsCard("Rates", "Frames a second", data.rates),
          countsCard("Lengths", "Seconds", data.lengths)));
