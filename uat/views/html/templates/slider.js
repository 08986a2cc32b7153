// Shows the frame that the selector and the slider point at.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const selector = byId("curve"), slider = byId("slider");
let place; // the size of the frame that is shown, in a unit that all curves share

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
  place = frame.place;
  byId("width").textContent = frame.budget;
  slider.setAttribute("aria-valuetext", `${axis} ${frame.budget}`);
  byId("about").textContent = `${name}: ${frame.caption}`;
  const room = byId("charts").clientWidth; // measured while it is full, or the page would jump
  byId("charts").replaceChildren();
  for (const chart of frame.charts) {
    drawChart(byId("charts"), { ...chart, lines: chart.lines.map(withArrays), cells: chart.cells && withArrays(chart.cells) }, room);
  }
}

// Another curve opens at the nearest size, so that curves can be compared.
function showCurve() {
  const { axis, first, frames } = data.series[selector.selectedIndex];
  byId("axis").textContent = axis;
  place ??= frames[first].place;
  const distances = frames.map((frame) => Math.abs(frame.place - place));
  slider.max = frames.length - 1;
  slider.value = distances.indexOf(Math.min(...distances));
  slider.hidden = frames.length < 2;
  showFrame();
}

slider.addEventListener("input", showFrame);
selector.addEventListener("change", showCurve);
addEventListener("resize", showFrame);
showCurve();
