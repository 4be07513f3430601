// Each part asks for its next update only once it has the last, so a slow browser falls no further behind.
const OLD_MS = 1000;
const TONES = {armed: "good", disarmed: "warning", fault: "bad", stopped: "bad"};
let view = {};

function describe(event) {
  const label = event.action && event.action !== event.label ? `${event.label} → ${event.action}` : event.label;
  return [event.event, label, event.part, event.cause].filter(Boolean).join(" · ");
}

function showState(events) {
  const age = view.age_ms;
  document.body.classList.toggle("old", !(age < OLD_MS));
  fill(byId("figures"),
       figure("State", html("span", {id: "state", class: TONES[view.state]}, view.state), view.cause),
       figure("Now", view.remark || "–"),
       figure("Age of the frame", html("span", {id: "age"}, isShown(age) ? `${formatCount(age)} ms` : "–")));
  const guesses = (view.top ?? []).map(({label, confidence}) =>
    html("div", {class: "guess"}, html("strong", {}, label), html("progress", {value: confidence}),
         html("span", {class: "number"}, formatPercent(confidence, 0))));
  const lines = events.map((event) =>
    html("p", {}, html("span", {class: "muted"}, `${event.time.toFixed(1)} s `), describe(event)));
  fill(byId("lists"), guesses.length + lines.length > 0 && [card("Top labels", guesses), card("Events", lines)]);
}

async function updateState() {
  const state = await (await fetch("state", {signal: AbortSignal.timeout(2 * OLD_MS)})).json();
  view = state.view;
  showState(state.events);
}

async function updateCanvas(name) {
  const blob = await (await fetch(name)).blob();
  if (blob.size === 0) return;
  const picture = await createImageBitmap(blob);
  const context = Object.assign(byId(name), {width: picture.width, height: picture.height}).getContext("2d");
  context.drawImage(picture, 0, 0);
  picture.close();
  if (name !== "picture" || !view.box?.length) return;
  const box = view.box.map((at) => (at * context.canvas.width) / view.width);
  Object.assign(context, {strokeStyle: "#35c9a0", lineWidth: 3}).strokeRect(...box);
}

function showStopped() {
  view = {state: "stopped", cause: "Signet does not answer."};
  showState([]);
}

async function repeat(update, pauseMs, onFailure) {
  for (;;) {
    const pause = await update().then(() => pauseMs, () => (onFailure?.(), OLD_MS));
    await new Promise((done) => setTimeout(done, pause));
  }
}

setHeader(data.title);
repeat(updateState, 100, showStopped);
repeat(() => updateCanvas("picture"), 50);
repeat(() => updateCanvas("flow"), 150);
