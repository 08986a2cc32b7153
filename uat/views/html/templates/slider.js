// Shows the frame that the selector and the slider point at.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const selector = byId("curve"), slider = byId("slider");
let anchor; // the curve and the frame whose size other curves keep, and whether the reader chose it

// The reverse of explorer.py's pool: the highest code stands for a missing value.
function unpack([low, high, bytes, text]) {
  const raw = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const missing = 256 ** bytes - 1, codes = bytes === 1 ? raw : new Uint16Array(raw.buffer);
  return Array.from(codes, (code) => (code === missing ? NaN : low + (code / (missing - 1)) * (high - low)));
}

function withArrays(part) {
  const keys = ["x", "y", "value", "scale"].filter((key) => key in part);
  return { ...part, ...Object.fromEntries(keys.map((key) => [key, unpack(data.arrays[part[key]])])) };
}

function showFrame() {
  const { name, axis, frames } = data.series[selector.selectedIndex], frame = frames[slider.valueAsNumber];
  byId("width").textContent = frame.budget;
  slider.setAttribute("aria-valuetext", `${axis} ${frame.budget}`);
  byId("about").textContent = `${name}: ${frame.caption}`;
  const room = byId("charts").clientWidth; // measured while it is full, or the page would jump
  byId("charts").replaceChildren();
  for (const chart of frame.charts) {
    drawChart(byId("charts"), { ...chart, lines: chart.lines.map(withArrays), cells: chart.cells && withArrays(chart.cells) }, room);
  }
}

// Another curve opens at the nearest size, so that curves can be compared. Another problem opens
// on its answer, until the reader has chosen a size.
function showCurve() {
  const series = data.series[selector.selectedIndex], { axis, first, frames } = series;
  if (!anchor?.isChosen && anchor?.series.problem !== series.problem) anchor = { series, frame: frames[first] };
  const size = anchor.series.label === series.label ? "budget" : "place";
  const distances = frames.map((frame) => Math.abs(frame[size] - anchor.frame[size]));
  byId("axis").textContent = axis;
  slider.max = frames.length - 1;
  slider.value = distances.indexOf(Math.min(...distances));
  slider.hidden = frames.length < 2;
  showFrame();
}

function choose(series, frame) {
  anchor = frame && { series, frame, isChosen: true };
}

// The address keeps the choice over a reload and Back, and passes it on in a link.
function remember() {
  const { id, frames } = data.series[selector.selectedIndex];
  history.replaceState(null, "", `#curve=${id}&size=${frames[slider.valueAsNumber].budget}`);
}

function restore() {
  const saved = new URLSearchParams(location.hash.slice(1));
  const index = data.series.findIndex(({ id }) => id === saved.get("curve")), series = data.series[index];
  selector.selectedIndex = series ? index : data.first;
  choose(series, series?.frames.find(({ budget }) => budget === Number(saved.get("size"))));
  showCurve();
}

slider.addEventListener("input", () => {
  const series = data.series[selector.selectedIndex];
  choose(series, series.frames[slider.valueAsNumber]);
  showFrame();
});
selector.addEventListener("change", showCurve);
for (const control of [selector, slider]) control.addEventListener("change", remember);
addEventListener("resize", showFrame);
addEventListener("hashchange", restore);
restore();
