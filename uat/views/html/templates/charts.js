// Draws one chart of charts.py as SVG. Text is only ever set as text.
const WIDEST = 480, HEIGHT = 270, LETTER = 7, LINE = 14;
const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "inherit"];
const SEQUENTIAL = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const DIVERGING = [[0, 114, 178], [255, 255, 255], [213, 94, 0]];

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  parent.append(node);
  return node;
}

function extent(arrays, margin) {
  const values = arrays.flat().filter(Number.isFinite);
  if (!values.length) return [0, 1];
  const low = Math.min(...values), high = Math.max(...values);
  const flat = high - low <= 1e-13 * Math.abs(high);
  const pad = flat ? Math.abs(high) / 10 || 1 : (high - low) * margin;
  return [low - pad, high + pad];
}

function short(value, digits) {
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  const text = size && (size < 1e-3 || size >= 1e5) ? rounded.toExponential() : String(rounded);
  return text.replace("e+", "e").replace(/^-/, "−");
}

// [position, label] at round steps, none smaller than `least`.
function ticks([low, high], least = 0) {
  const rough = Math.max((high - low) / 6, least), unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough), first = Math.ceil(low / step);
  const places = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
  return places.map((place) => [place, short(place, 14)]);
}

// The same for days since 1970, with the time of day where they span only a few.
function timeTicks([low, high]) {
  const days = high - low > 3, perDay = days ? 1 : high - low > 0.125 ? 24 : high - low > 0.002 ? 1440 : 86400;
  const text = (place) => new Date(Math.round((place * 864e5) / perDay)).toISOString();
  const part = days ? [0, 10] : perDay > 1440 ? [11, 19] : [5, 16];
  return ticks([low * perDay, high * perDay], 1).map(([place]) => [place / perDay, text(place).slice(...part).replace("T", " ")]);
}

// The same for an axis whose positions are logarithms.
function logTicks([low, high]) {
  if (high - low > 2) return ticks([low, high], 1).map(([power]) => [power, short(10 ** power, 3)]);
  const even = ticks([10 ** low, 10 ** high]).map(([value]) => value);
  const spread = [0, 1, 2].flatMap((i) => [1, 2, 5].map((digit) => digit * 10 ** (Math.floor(low) + i)));
  const inside = (values) => values.map((v) => [Math.log10(v), short(v, 12)]).filter(([at]) => low <= at && at <= high);
  return inside(high - low > 1 ? spread : even);
}

function shade(stops, share) {
  const at = Math.min(Math.max(share, 0), 1) * (stops.length - 1), i = Math.min(Math.floor(at), stops.length - 2);
  return `rgb(${stops[i].map((from, c) => Math.round(from + (stops[i + 1][c] - from) * (at - i)))})`;
}

function trace(xs, ys, X, Y, joined) {
  const there = (i) => Number.isFinite(ys[i]) && Number.isFinite(xs[i]);
  const point = (x, i) => `${X(x).toFixed(1)},${Y(ys[i]).toFixed(1)}`;
  return xs.map((x, i) => (!there(i) ? "" : joined && there(i - 1) ? `L${point(x, i)}` : `M${point(x, i)}h0`)).join("");
}

const KINDS = {
  line(svg, line, X, Y) {
    // A family of lines holds several runs of y for the same x.
    for (let n = 0, size = line.x.length; n * size < line.y.length; n++) {
      const d = trace(line.x, line.y.slice(n * size, (n + 1) * size), X, Y, true);
      const path = add(svg, "path", { d, class: `line ${line.role}` });
      if (line.role === "neuron") path.style.color = PALETTE[n % PALETTE.length];
    }
  },
  dots(svg, line, X, Y) {
    add(svg, "path", { d: trace(line.x, line.y, X, Y, false), class: `dots ${line.role}` });
  },
  ring(svg, line, X, Y) {
    add(svg, "circle", { cx: X(line.x[0]), cy: Y(line.y[0]), r: 6, class: line.role });
  },
  bars(svg, line, X, Y) {
    const bar = (x, i) => `M${X(x - 0.4)},${Y(0)}V${Y(line.y[i] || 0)}H${X(x + 0.4)}V${Y(0)}z`;
    add(svg, "path", { d: line.x.map(bar).join(""), class: `bars ${line.role}` });
  },
};

function drawCells(svg, cells, X, Y) {
  const stops = cells.role === "residual" ? DIVERGING : SEQUENTIAL, [low, high] = extent([cells.scale], 0);
  const [left, right] = cells.x.map(X), [bottom, top] = cells.y.map(Y), side = Math.sqrt(cells.value.length);
  const width = (right - left) / side, height = (bottom - top) / side;
  const group = add(svg, "g", { "shape-rendering": "crispEdges" });
  cells.value.forEach((value, cell) => {
    if (!Number.isFinite(value)) return;
    const x = left + (cell % side) * width, y = bottom - (Math.floor(cell / side) + 1) * height;
    add(group, "rect", { x, y, width, height, fill: shade(stops, (value - low) / (high - low)) });
  });
  for (let i = 0, step = (bottom - top) / 50; i < 50; i++) {
    add(group, "rect", { x: right + 8, y: bottom - (i + 1) * step, width: 10, height: step, fill: shade(stops, i / 49) });
  }
  for (const [value, text] of (cells.is_log ? logTicks : ticks)([low, high])) {
    add(svg, "text", { x: right + 22, y: bottom + 4 - ((value - low) / (high - low)) * (bottom - top), class: "tick" }, text);
  }
}

function addText(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

// The title and the legend are the page's own text, which wraps where there is no room.
function drawChart(parent, chart, room) {
  const box = addText(parent, "div"), header = addText(box, "header");
  addText(header, "span", "title", chart.title);
  for (const line of chart.lines.filter((line) => !line.name.startsWith("_"))) {
    const entry = addText(header, "span");
    addText(entry, "span", `key ${line.role}`, line.kind === "dots" ? "• " : "— ");
    entry.append(line.name);
  }
  // A narrow chart is laid out anew, since a shrunken one's text is too small.
  if (chart.cells || chart.lines.length) drawAxes(box, chart, Math.min(WIDEST, room || WIDEST));
  if (chart.note) addText(box, "p", "caption", chart.note);
}

// The lines of an axis's name, broken after a space or a _ where it has one.
function wrapped(name, pixels) {
  const most = Math.floor(pixels / LETTER);
  return name.match(new RegExp(`.{1,${most}}$|.{1,${most}}[ _]|.{1,${most}}`, "gsu")) ?? [];
}

function addName(svg, lines, transform) {
  const text = add(svg, "text", { transform, "text-anchor": "middle" });
  lines.forEach((line, i) => add(text, "tspan", { x: 0, y: i * LINE }, line));
}

function drawAxes(box, chart, width) {
  const map = chart.cells, parts = map ? [map] : chart.lines, bars = parts[0].kind === "bars";
  const xs = parts.map((part) => part.x), ys = parts.map((part) => part.y);
  const xRange = bars ? [0.4, xs[0].length + 0.6] : extent(xs, map ? 0 : 0.02);
  const yRange = extent(bars ? [[0], ...ys] : ys, map ? 0 : 0.05);
  const yTicks = chart.log.includes("y") ? logTicks(yRange) : ticks(yRange);
  const top = 8, bottom = HEIGHT - 42, right = width - (map ? 72 : 14), yName = wrapped(chart.y_name, bottom - top);
  const left = Math.max(50, 14 + 6.5 * Math.max(...yTicks.map(([, text]) => text.length))) + LINE * yName.length;
  const xName = wrapped(chart.x_name, right - left), height = HEIGHT + LINE * (xName.length - 1);
  const svg = add(box, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": chart.title });
  const X = (x) => left + ((x - xRange[0]) / (xRange[1] - xRange[0])) * (right - left);
  const Y = (y) => bottom - ((y - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - top);

  const counts = bars || chart.x_name === "step";
  const xTicks = chart.log.includes("x") ? logTicks(xRange) : chart.x_is_time ? timeTicks(xRange) : ticks(xRange, counts ? 1 : 0);
  const crowded = xTicks.some(([, text]) => 7 * (text.length + 1) * xTicks.length > right - left);
  for (const [x, text] of xTicks.filter((_, i) => !crowded || i % 2)) {
    add(svg, "line", { x1: X(x), x2: X(x), y1: top, y2: bottom, class: "grid" });
    add(svg, "text", { x: X(x), y: bottom + 15, "text-anchor": "middle", class: "tick" }, text);
  }
  for (const [y, text] of yTicks) {
    add(svg, "line", { x1: left, x2: right, y1: Y(y), y2: Y(y), class: "grid" });
    add(svg, "text", { x: left - 6, y: Y(y) + 4, "text-anchor": "end", class: "tick" }, text);
  }
  if (map) drawCells(svg, map, X, Y);
  for (const line of chart.lines) KINDS[line.kind](svg, line, X, Y);
  add(svg, "rect", { x: left, y: top, width: right - left, height: bottom - top, class: "frame" });
  addName(svg, xName, `translate(${(left + right) / 2},${HEIGHT - 8})`);
  addName(svg, yName, `translate(13,${(top + bottom) / 2}) rotate(-90)`);
}
