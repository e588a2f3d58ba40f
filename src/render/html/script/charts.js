// Draws occupancy against block size, registers and shared memory. The types are those of charts.rs.

/**
 * @typedef {{ values: number[], percents: number[], blocks: number[] }} Curve
 * @typedef {{ point?: number, label: string }} Step
 * @typedef {{ curve: number, value: number, percent: number, floor?: number, ceiling?: number, step?: Step }} Chart
 * @typedef {{ charts: Chart[], curves: Curve[] }} Charts
 *
 * @typedef {object} Axis
 * @property {string} title
 * @property {string} unit
 * @property {boolean} hasSteps Each point is the last value that still gives its occupancy.
 * @property {number} first
 *
 * @typedef {{ svg: SVGElement, axis: Axis, curve: Curve, end: number, x: (value: number) => number }} Plot
 */

/** @type {Axis[]} */
const AXES = [
  { title: "Threads per block", unit: "threads", hasSteps: false, first: 32 },
  { title: "Registers per thread", unit: "registers", hasSteps: true, first: 1 },
  { title: "Shared memory per block", unit: "bytes", hasSteps: true, first: 0 },
];
const FRAME = { width: 368, height: 204, left: 40, right: 352, top: 34, bottom: 166 };
const CHARACTER_WIDTH = 6.5;

/** @param {number} percent */
const yOf = (percent) => FRAME.bottom - (Math.min(percent, 100) / 100) * (FRAME.bottom - FRAME.top);

/** @param {Plot} plot */
function drawGrid({ svg, axis, end, x }) {
  for (const percent of [0, 25, 50, 75, 100]) {
    shape(svg, "line", { class: "grid", x1: FRAME.left, x2: FRAME.right, y1: yOf(percent), y2: yOf(percent) });
    shape(svg, "text", { x: FRAME.left - 8, y: yOf(percent) + 4, "text-anchor": "end" }, `${percent}%`);
  }
  const gap = 2 ** Math.max(0, Math.ceil(Math.log2(end / 5)));
  for (let value = 0; value <= end; value += gap) {
    const tick = axis.unit === "bytes" && gap >= 1024 && value ? `${value / 1024} KiB` : `${value}`;
    shape(svg, "text", { x: x(value), y: FRAME.bottom + 16, "text-anchor": "middle" }, tick);
  }
}

/** @param {Plot} plot */
function drawCurve({ svg, axis, curve: { values, percents }, x }) {
  const start = `M${x(axis.hasSteps ? 0 : values[0])} ${yOf(percents[0])}`;
  const parts = values.map((value, index) => {
    const y = yOf(percents[index]);
    return axis.hasSteps ? `V${y}H${x(value)}` : `L${x(value)} ${y}`;
  });
  shape(svg, "path", { class: "curve", d: start + parts.join("") });
}

/**
 * A text to the right of `x` where it fits, since the curves fall away there.
 * @type {(svg: SVGElement, className: string, x: number, y: number, text: string) => void}
 */
function drawLabel(svg, className, x, y, text) {
  const fits = x + (text.length + 1) * CHARACTER_WIDTH < FRAME.width;
  shape(svg, "text", { class: className, x: x + (fits ? 7 : -7), y, "text-anchor": fits ? "start" : "end" }, text);
}

/** @type {(plot: Plot, chart: Chart) => void} */
function drawBudget({ svg, x }, { floor, ceiling }) {
  if (floor !== undefined) {
    shape(svg, "line", { class: "budget", x1: FRAME.left, x2: FRAME.right, y1: yOf(floor), y2: yOf(floor) });
    drawLabel(svg, "budget-label", FRAME.right, yOf(floor) + (floor < 10 ? -4 : 12), `budget ${floor}%`);
  }
  if (ceiling !== undefined) {
    shape(svg, "line", { class: "budget", x1: x(ceiling), x2: x(ceiling), y1: FRAME.top, y2: FRAME.bottom });
    drawLabel(svg, "budget-label", x(ceiling), FRAME.top + 11, `budget ${ceiling}`);
  }
}

/** @type {(plot: Plot, step: Step) => void} */
function drawStep({ svg, curve, x }, { point, label }) {
  if (point === undefined) {
    shape(svg, "text", { class: "step-label unreached", x: FRAME.left, y: FRAME.top - 8 }, label);
    return;
  }
  const [cx, cy] = [x(curve.values[point]), yOf(curve.percents[point])];
  shape(svg, "circle", { class: "step", cx, cy, r: 4 });
  drawLabel(svg, "step-label", cx, cy - 8, label);
}

/**
 * Shows the point under the pointer, or the one that the arrow keys have reached.
 * @type {(plot: Plot, chart: Chart) => void}
 */
function addReadout({ svg, axis, curve: { values, percents, blocks }, end, x }, chart) {
  const dot = shape(svg, "circle", { class: "hovered", r: 0 });
  const readout = shape(svg, "text", { class: "readout", x: FRAME.left, y: 11, "aria-live": "polite" });
  /** @param {number} value */
  const pointAt = (value) => {
    const slack = axis.hasSteps ? 0 : values[0] / 2;
    const index = values.findIndex((last) => value <= last + slack);
    return index < 0 ? values.length - 1 : index;
  };
  let shown = pointAt(chart.value);

  /** @param {number} index */
  function show(index, value = values[index]) {
    shown = index;
    const first = index ? values[index - 1] + 1 : axis.first;
    const range = axis.hasSteps && first < values[index] ? `${first}–${values[index]}` : values[index];
    readout.textContent = `${range} ${axis.unit}: ${percents[index]}%, ${count(blocks[index], "block")}`;
    dot.setAttribute("cx", `${x(axis.hasSteps ? value : values[index])}`);
    dot.setAttribute("cy", `${yOf(percents[index])}`);
    dot.setAttribute("r", "4");
  }
  function hide() {
    readout.textContent = "";
    dot.setAttribute("r", "0");
  }
  /** @param {PointerEvent} event */
  function follow({ clientX }) {
    const box = svg.getBoundingClientRect();
    const share = (((clientX - box.left) / box.width) * FRAME.width - FRAME.left) / (FRAME.right - FRAME.left);
    const value = within(Math.round(share * end), values[values.length - 1] + 1);
    show(pointAt(value), value);
  }
  svg.addEventListener("pointermove", follow);
  svg.addEventListener("pointerdown", follow);
  svg.addEventListener("pointerleave", hide);
  svg.addEventListener("blur", hide);
  svg.addEventListener("keydown", (event) => {
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!across || event.altKey || event.metaKey) return;
    event.preventDefault();
    show(within(shown + across, values.length));
  });
}

/** @type {(axis: Axis, chart: Chart, curve: Curve) => void} */
function drawChart(axis, chart, curve) {
  const title = `${axis.title}: ${chart.value}, at ${chart.percent}%`;
  const viewBox = `0 0 ${FRAME.width} ${FRAME.height}`;
  const svg = shape(byId("charts"), "svg", { viewBox, tabindex: 0, role: "group", "aria-label": title });
  const end = Math.max(curve.values[curve.values.length - 1], chart.value, 1);
  /** @param {number} value */
  const x = (value) => FRAME.left + (Math.min(value, end) / end) * (FRAME.right - FRAME.left);
  const plot = { svg, axis, curve, end, x };
  drawGrid(plot);
  drawCurve(plot);
  drawBudget(plot, chart);
  shape(svg, "circle", { class: "point", cx: x(chart.value), cy: yOf(chart.percent), r: 5 });
  if (chart.step) drawStep(plot, chart.step);
  shape(svg, "text", { x: x(end / 2), y: FRAME.height - 4, "text-anchor": "middle" }, title);
  addReadout(plot, chart);
}

/**
 * @param {Charts} all
 * @param {number[] | null} indexes One for each axis.
 */
function drawCharts({ charts, curves }, indexes) {
  byId("charts").replaceChildren();
  if (!indexes) element(byId("charts"), "p", "The input gives too few figures for charts.", "dim");
  indexes?.forEach((index, axis) => drawChart(AXES[axis], charts[index], curves[charts[index].curve]));
}
