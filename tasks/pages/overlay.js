// Several runs, laid over each other. tasks/reports/report.cpp makes its data.
"use strict";

const runs = data.runs.map((run, index) => ({...run, colour: seriesColour(index), isShown: true}));
const view = {withTraining: false, bySeconds: false, logarithmic: false};
const scoreName = [...new Set(runs.map((run) => measureName(run.measure)))].join(" or ");

function seriesOf(validationKey, trainingKey) {
  return runs.filter((run) => run.isShown).flatMap(({name, colour, epochs}) => {
    const points = (key) => {
      let seconds = 0;
      return epochs.map((epoch) => [view.bySeconds ? (seconds += epoch.seconds) : epoch.epoch, epoch[key]])
                   .filter(([, value]) => value !== null);
    };
    const training = {name: `${name}, training`, colour, dashed: true, points: points(trainingKey)};
    return [{name, colour, points: points(validationKey)}, ...view.withTraining ? [training] : []];
  });
}

const chartOf = (keys, y) => drawnToWidth((width) =>
  lineChart(width,
            {series: seriesOf(...keys), x: view.bySeconds ? numberAxis("Seconds") : epochAxis, y: y(), height: 340}));
const charts = [chartOf(["val_score", "train_accuracy"], () => percentAxis(scoreName)),
                chartOf(["val_loss", "train_loss"], () => numberAxis("Loss", {logarithmic: view.logarithmic}))];

// A checkbox for one of an object's fields.
const toggle = (label, object, key) => checkbox(label, object[key], (on) => {
  object[key] = on;
  for (const chart of charts) chart.redraw();
});

function resultsCard() {
  const score = (title, of) =>
    ({title, value: (run) => of(run).val_score, show: (run) => formatPercent(of(run).val_score, 2)});
  const seconds = (run) => run.epochs.reduce((total, epoch) => total + epoch.seconds, 0);
  return card("Results", table([
    {title: "Run", value: (run) => run.name, show: (run) => [swatch(run.colour), run.name]},
    {title: "Epochs", value: (run) => run.epochs.length},
    score(`Last ${scoreName}`, (run) => run.epochs.at(-1)),
    score(`Best ${scoreName}`, (run) => run.epochs[run.best_epoch - 1]),
    {title: "In epoch", value: (run) => run.best_epoch},
    {title: "Time", value: seconds, show: (run) => formatSeconds(seconds(run))},
  ], runs), note("The best epoch is chosen on the validation data, so its score flatters the model."));
}

// {input: {width: 64}} becomes [["input width", "64"]].
function flattened(value, name = "") {
  if (value?.constructor !== Object) return [[name, typeof value === "string" ? value : JSON.stringify(value)]];
  return Object.entries(value).flatMap(([key, inner]) => flattened(inner, `${name} ${key}`.trim()));
}

function differencesCard() {
  const settings = runs.map((run) => new Map(flattened(run.settings)));
  const keys = [...new Set(settings.flatMap((one) => [...one.keys()]))]
    .filter((key) => new Set(settings.map((one) => one.get(key))).size > 1);
  const columns =
    runs.map((run, i) => ({title: [swatch(run.colour), run.name], show: (key) => settings[i].get(key) ?? "–"}));
  return card("Settings that differ",
              keys.length > 0 ? table([{title: "Setting", show: (key) => key}, ...columns], keys)
                              : note("There are none."));
}

setHeader(runs.length === 1 ? "1 run" : `${runs.length} runs`, "on each run's own validation data");
fill(document.querySelector("main"),
     html("section", {class: "card"},
          html("div", {class: "controls"},
               runs.map((run) => toggle(html("span", {}, swatch(run.colour), run.name), run, "isShown"))),
          html("div", {class: "controls muted"}, toggle("With training, dashed", view, "withTraining"),
               toggle("By time", view, "bySeconds"), toggle("Logarithmic loss", view, "logarithmic"))),
     html("div", {class: "columns"}, card(`Validation ${scoreName}`, charts[0]), card("Validation loss", charts[1])),
     resultsCard(),
     differencesCard());
