// The report of a run or of an evaluation. tasks/reports/report.cpp makes its data.
"use strict";

const {findings, epochs = []} = data;
const isDetector = findings.measure === "ap50";
const mentioned = findings.classes.filter((row) => row.count + row.claims > 0);
const ratio = (part, whole) => (whole > 0 ? part / whole : null);
const sum = (values) => values.reduce((total, value) => total + value, 0);

// Wilson's 95% interval for a share, which unlike the usual one stays sound near 0 and 1 and for few samples.
function wilson(hits, count) {
  const z = 1.959964;
  const centre = hits + z * z / 2;
  const spread = z * Math.sqrt(hits * (count - hits) / count + z * z / 4);
  return [Math.max(0, centre - spread), centre + spread].map((end) => end / (count + z * z));
}

const formatInterval = ({hits, count}) =>
  (count > 0 ? wilson(hits, count).map((end) => formatPercent(end)).join(" to ") : "–");
const f1 = ({hits, count, claims}) => ratio(2 * hits, count + claims);

function scoreFigures() {
  const {overall, classes, top5, noun} = findings;
  const named = (name) => (epochs.length > 0 ? `Validation ${name}` : name[0].toUpperCase() + name.slice(1));
  if (isDetector) {
    return [figure(named("AP50"), formatPercent(overall.average_precision), `${formatCount(overall.count)} true boxes`),
            figure("Recall", formatPercent(ratio(overall.hits, overall.count)), formatInterval(overall)),
            figure("Precision", formatPercent(ratio(overall.hits, overall.claims)),
                   formatInterval({hits: overall.hits, count: overall.claims}))];
  }
  return [figure(named("accuracy"), formatPercent(overall.hits / overall.count),
                 `${formatInterval(overall)}, on ${formatCount(overall.count)} ${noun}s`),
          classes.length > 5 && figure("Top-5", formatPercent(top5 / overall.count),
                                       formatInterval({...overall, hits: top5})),
          figure("Macro F1", formatPercent(findings.macro_f1), `over ${formatCount(mentioned.length)} classes`)];
}

function runFigures() {
  const best = epochs[data.best_epoch - 1];
  const seconds = sum(epochs.map((epoch) => epoch.seconds));
  const waited = sum(epochs.map((epoch) => epoch.waiting_seconds));
  return [figure("Best epoch", best.epoch, `${measureName(findings.measure)} ${formatPercent(best.val_score)}`),
          figure("Time in epochs", formatSeconds(seconds), `${formatSeconds(seconds / epochs.length)} each`),
          figure("Waiting for data", formatPercent(waited / seconds), formatSeconds(waited))];
}

function curveCards() {
  const line = (name, key, colour) =>
    ({name, colour: seriesColour(colour), points: epochs.map((epoch) => [epoch.epoch, epoch[key]])});
  const marks = [{x: data.best_epoch, label: "best"}];
  const curves = (title, series, y, more) => {
    const chart = drawnToWidth((width) => lineChart(width, {series, x: epochAxis, y, ...more}));
    const legend = legendOf(series);
    if (title === "Loss") legend.append(checkbox("Logarithmic", false, (on) => ((y.logarithmic = on), chart.redraw())));
    return card(title, legend, chart);
  };
  const score = isDetector ? "AP50" : "Accuracy";
  const scores = [!isDetector && line("Training, augmented", "train_accuracy", 1), line("Validation", "val_score", 0)];
  return [
    html("div", {class: "columns"},
      curves(score, scores.filter(Boolean), percentAxis(score), {marks}),
      curves("Loss", [line("Training, augmented", "train_loss", 1), line("Validation", "val_loss", 0)],
             numberAxis("Loss"), {marks})),
    html("div", {class: "columns"},
      curves("Learning rate", [line("At the epoch's last step", "rate", 2)], numberAxis("Rate"), {height: 170}),
      curves("Seconds", [line("Whole epoch", "seconds", 5), line("Waiting for data", "waiting_seconds", 3)],
             numberAxis("Seconds"), {height: 170})),
  ];
}

function precisionRecallCard() {
  const series = findings.curves.map(({name, points}, index) => ({
    name, colour: seriesColour(index),
    points: points.map(([recall, precision, score]) => [recall, precision, ` at scores from ${score.toFixed(3)}`]),
  }));
  const [x, y] = ["Recall", "Precision"].map((name) => percentAxis(name, {include: [0, 1]}));
  return card("Precision against recall", legendOf(series),
              drawnToWidth((width) => lineChart(width, {series, x, y, height: 320})),
              note("A box is right if it is the best with an IoU of 0.5 with a true box of its class. ",
                   "Elsewhere, recall, precision and mistakes count the boxes that score over ",
                   formatNumber(findings.least_score), "."));
}

// Rows are {name, count, hits, claims}: what was there, what of it was found, and how often it was said to be.
function groupCard(title, kind, rows, hasPrecision) {
  const share = (heading, of) =>
    ({title: heading, value: (row) => of(row) ?? -1, show: (row) => formatPercent(of(row))});
  const recall = (row) => ratio(row.hits, row.count);
  const columns = [
    {title: kind, value: (row) => row.name},
    {title: isDetector ? "Boxes" : "Count", value: (row) => row.count},
    isDetector && share("AP50", (row) => row.average_precision),
    share(isDetector ? "Recall" : "Accuracy", recall),
    {title: "95% interval", show: (row) => html("span", {style: "white-space: nowrap"}, formatInterval(row))},
    {title: "", show: (row) => row.count > 0 && bar(recall(row), wilson(row.hits, row.count))},
    hasPrecision && [share("Precision", (row) => ratio(row.hits, row.claims)), share("F1", f1)],
  ];
  return rows.length > 0 && card(title, searchableTable(columns.flat().filter(Boolean), rows));
}

function mistakesCard() {
  const entry = ({path, signer, what, remark, picture: url, boxes}) =>
    html("figure", {}, picture(url, boxes),
         html("figcaption", {}, html("b", {}, what), html("div", {}, remark, signer && `, signer ${signer}`),
              fileLine(path)));
  const order = isDetector
    ? "Those with the most errors first. Blue is found, red is false, and dashed yellow is missed."
    : "Those that gave the true class the least chance, a few of each confusion. Wrong labels often end up here.";
  const size = isDetector || findings.noun === "clip" ? "--picture: 260px" : "";
  return card("Worst mistakes", findings.mistakes.length === 0 ? note("There are none.") : [
    note(order, !data.has_pictures && " Pictures were left out."),
    html("div", {class: "gallery", style: size}, findings.mistakes.map(entry)),
  ]);
}

function commandCard() {
  const command = html("pre", {id: "command"}, data.command);
  const select = html("button", {onclick: () => getSelection().selectAllChildren(command)}, "Select");
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const settings = Object.entries(data.settings ?? {});
  return (data.command || settings.length > 0) && card("To repeat it", data.command && [command, select],
    settings.length > 0 && html("details", {}, html("summary", {}, "All settings"),
      table([{title: "Setting", show: ([key]) => key}, {title: "Value", show: ([, value]) => text(value)}], settings)));
}

setHeader(data.title,
          epochs.length > 0 && `${data.is_finished ? "finished" : "unfinished,"} after epoch ${epochs.length}`,
          ...data.facts);
fill(document.querySelector("main"),
     html("div", {class: "figures"}, scoreFigures(), epochs.length > 0 && runFigures()),
     notesCard(data.notes),
     epochs.length > 0 && [curveCards(),
                           note(`All that follows is of epoch ${epochs.length}, on the validation data.`)],
     isDetector ? precisionRecallCard() : confusionCard(findings.classes, findings.confusion),
     groupCard("Classes", "Class", mentioned, true),
     groupCard("Signers", "Signer", findings.signers, isDetector),
     findings.sources.length > 1 && groupCard("Data sets", "Data", findings.sources, isDetector),
     note("Intervals are Wilson's, at 95%. They take samples as independent, which those of one signer are not."),
     mistakesCard(),
     commandCard());
