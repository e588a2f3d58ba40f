"use strict";
const { rows, curves } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const AXES = ["Threads per block", "Registers per thread", "Shared memory per block, bytes"];
const FIGURES = ["Kernel", "Arch", "Registers", "Spill", "Stack", "Shared", "Block", "From", "Occupancy", "Limit"];
const [ARCH, BLOCK, FROM, OCCUPANCY, LIMIT] = [1, 6, 7, 8, 9];
// Rows join the table in batches as it scrolls, so that thousands open at once.
const BATCH = 150;

function shape(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function drawChart(row, axis) {
  const [index, own] = row.charts[axis];
  const points = curves[index];
  const most = row.most?.[axis] ?? null;
  const end = Math.max(points.at(-1)[0], own, 1);
  const x = (value) => 40 + (Math.min(value, end) / end) * 300;
  const y = (percent) => 150 - Math.min(percent, 100) * 1.35;
  const label = `${AXES[axis]}: ${own}, at ${+row.percent.toFixed(1)}%`;
  const svg = shape(byId("charts"), "svg", { viewBox: "0 0 368 190", role: "img", "aria-label": label });
  for (const quarter of [0, 1, 2, 3, 4]) {
    const value = Math.round((end * quarter) / 4);
    shape(svg, "line", { class: "grid", x1: 40, x2: 340, y1: y(quarter * 25), y2: y(quarter * 25) });
    shape(svg, "text", { x: 34, y: y(quarter * 25) + 4, "text-anchor": "end" }, `${quarter * 25}%`);
    shape(svg, "text", { x: x(value), y: 165, "text-anchor": "middle" }, value);
  }
  // Each point is the last value that still gives its occupancy.
  const steps = points.map(([value, percent]) => (axis ? `V${y(percent)}H${x(value)}` : `L${x(value)} ${y(percent)}`));
  shape(svg, "path", { class: "curve", d: `M${x(axis ? 0 : points[0][0])} ${y(points[0][1])}${steps.join("")}` });
  if (row.least != null) {
    shape(svg, "line", { class: "budget", x1: 40, x2: 340, y1: y(row.least), y2: y(row.least) });
    shape(svg, "text", { class: "budget-label", x: 340, y: y(row.least) - 4, "text-anchor": "end" }, "budget");
  }
  if (most != null) {
    shape(svg, "line", { class: "budget", x1: x(most), x2: x(most), y1: y(0), y2: y(100) });
    shape(svg, "text", { class: "budget-label", x: x(most), y: 10, "text-anchor": "middle" }, most);
  }
  shape(svg, "circle", { class: "point", cx: x(own), cy: y(row.percent), r: 5 });
  shape(svg, "text", { x: 190, y: 184, "text-anchor": "middle" }, label);
}

function drawCharts(row) {
  byId("charts").replaceChildren();
  if (row.charts) AXES.forEach((_, axis) => drawChart(row, axis));
}

function mark(parent, chosen) {
  parent.querySelector("[aria-current]")?.removeAttribute("aria-current");
  chosen?.setAttribute("aria-current", "true");
}

// Choosing a launch draws the charts at it.
function listLaunches(row) {
  const body = byId("launches").querySelector("tbody");
  body.replaceChildren();
  byId("launches").hidden = !row.launches.length;
  for (const launch of row.launches) {
    const line = element(body, "tr");
    launch.cells.forEach((cell) => element(line, "td", cell));
    if (!launch.charts) continue;
    line.tabIndex = 0;
    line.addEventListener("focus", () => {
      mark(body, line);
      drawCharts({ ...row, ...launch });
    });
  }
  mark(body, body.rows[row.launches.findIndex((launch) => launch.judged)]);
}

function show(row) {
  byId("chosen-name").textContent = `${row.cells[0]} on ${row.cells[ARCH]}`;
  const [, , registers, spill, stack, shared, block] = row.cells;
  const figures = `. ${registers} registers; bytes: ${spill} spilled, ${stack} stack, ${shared} shared. ${block} threads: ${row.from}.`;
  byId("chosen-place").textContent = row.place + (row.from ? figures : "") + (row.charts ? "" : " (too few figures for charts)");
  drawCharts(row);
  if (!byId("details")) return;
  listLaunches(row);
  byId("own-findings").replaceChildren();
  for (const [level, rule, message] of row.findings) {
    const item = element(byId("own-findings"), "li");
    element(item, "b", `${level}[${rule}] `, level);
    message.split("`").forEach((part, index) => element(item, index % 2 ? "code" : "span", part));
  }
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return [...groups.values()];
}

const isNumeric = (figure) => figure > ARCH && figure !== FROM && figure !== LIMIT;
const numbers = (own, figure) => own.map((row) => parseFloat(row.cells[figure].replace("≤", ""))).filter((value) => !isNaN(value));
const lowest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const highest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const gravest = (own) => ["error", "warning"].find((level) => own.some((row) => row.level === level)) ?? "";

// One figure of several rows: their common value, or their range.
function summed(own, figure) {
  const cells = own.map((row) => row.cells[figure]);
  if (cells.every((cell) => cell === cells[0])) return cells[0] ?? "";
  if (!isNumeric(figure)) return figure === LIMIT ? cells[0] : "mixed";
  const [low, high] = [lowest(numbers(own, figure)), highest(numbers(own, figure))];
  const marks = ["%", "+", "?"].filter((sign) => cells.some((cell) => cell.includes(sign))).join("");
  const bound = cells.some((cell) => cell.includes("≤")) ? "≤" : "";
  return bound + (low === high ? low : `${low}–${high}`) + marks;
}

function setUpTable(table) {
  const body = table.tBodies[0];
  const byNumber = (a, b) => a.localeCompare(b, "en", { numeric: true });
  const archs = [...new Set(rows.map((row) => row.cells[ARCH]))].sort(byNumber);
  const unfolded = new Set();
  // A column shows one figure, of the rows on its architecture if it has one.
  let columns = [];
  // A line is a heading, a family or a kernel, with the rows that it stands for.
  let lines = [];
  let order = null;

  // Stubs do not widen a family's ranges, unless they have a warning or an error.
  function rowsAt(line, column) {
    const own = line.rows.filter((row) => !column.arch || row.cells[ARCH] === column.arch);
    return own.every((row) => row.stub) ? own : own.filter((row) => !row.stub || row.level);
  }

  function sorted(list) {
    if (!order) return list;
    const column = columns[order.column];
    const key = (line) => {
      const own = rowsAt(line, column);
      if (!isNumeric(column.figure)) return column.figure ? summed(own, column.figure) : line.label;
      const values = numbers(own, column.figure);
      return values.length ? (column.figure === OCCUPANCY ? lowest : highest)(values) : -1;
    };
    const compare = isNumeric(column.figure) ? (a, b) => a - b : byNumber;
    const keyed = list.map((line) => [key(line), line]);
    return keyed.sort(([a], [b]) => order.sign * compare(a, b)).map(([, line]) => line);
  }

  function linesOf(visible) {
    // The matrix has its architectures side by side. The other view has a line for each.
    const archOf = (row) => (byId("view").value ? "" : row.cells[ARCH]);
    const families = groupBy(visible, (row) => `${archOf(row)} ${row.family}`).map((own) => {
      const kernels = groupBy(own, (row) => row.label).map((same) => ({ label: same[0].label, rows: same }));
      if (kernels.length === 1) return kernels[0];
      const key = `${archOf(own[0])} ${own[0].family}`;
      return { label: `${own[0].family} ×${kernels.length}`, rows: own, kernels, key };
    });
    const members = (line) => (unfolded.has(line.key) ? sorted(line.kernels) : []);
    return sorted(families).flatMap((line) => [line, ...members(line).map((member) => ({ ...member, isMember: true }))]);
  }

  function drawLine(line) {
    const drawn = element(body, "tr");
    if (!line.rows) {
      element(drawn, "th", line.label, "heading").colSpan = columns.length;
      return;
    }
    if (line.kernels) drawn.setAttribute("aria-expanded", unfolded.has(line.key));
    drawn.setAttribute("aria-level", line.isMember ? 2 : 1);
    drawn.title = `${(line.kernels ? line.label : line.rows[0].cells[0]).slice(0, 500)}\n${line.rows[0].place}`;
    for (const column of columns) {
      const own = rowsAt(line, column);
      const level = column.arch || !column.figure ? gravest(own) : "";
      const cell = element(drawn, "td", column.figure ? summed(own, column.figure) : line.label, level);
      cell.tabIndex = -1;
      if (level && column.arch) cell.prepend(level === "error" ? "✖ " : "▲ ");
      if (level && !column.figure) cell.append(level === "error" ? " ✖" : " ▲");
      if (column.figure && !isNumeric(column.figure)) cell.classList.add("words");
      const isUnsure = own.some((row) => ["guess", "partly"].includes(row.cells[FROM]));
      if (isUnsure && [BLOCK, OCCUPANCY].includes(column.figure)) cell.classList.add("unsure");
      if (column.figure === OCCUPANCY && numbers(own, OCCUPANCY).length) {
        cell.classList.add("heat");
        cell.style.setProperty("--idle", `${100 - lowest(numbers(own, OCCUPANCY))}%`);
      }
    }
  }

  function extend(count = BATCH) {
    lines.slice(body.rows.length, body.rows.length + count).forEach(drawLine);
  }

  function cellAt(index, column) {
    extend(Math.max(0, index + 10 - body.rows.length));
    return body.rows[index].cells[column];
  }

  function choose(cell) {
    const line = lines[cell.parentElement.sectionRowIndex];
    body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    cell.tabIndex = 0;
    mark(body, cell.parentElement);
    show(rowsAt(line, columns[cell.cellIndex])[0] ?? line.rows[0]);
  }

  function drawHeader() {
    const [figure, arch] = [Number(byId("view").value), byId("arch").value];
    const figures = FIGURES.map((title, index) => ({ title, figure: index }));
    const matrix = archs.filter((own) => !arch || own === arch).map((own) => ({ title: own, figure, arch: own }));
    columns = figure ? [figures[0], figures[BLOCK], figures[FROM], ...matrix] : figures;
    table.tHead.replaceChildren();
    const header = element(table.tHead, "tr");
    columns.forEach((column, index) => {
      const cell = element(header, "th", "", isNumeric(column.figure) ? "" : "words");
      cell.scope = "col";
      element(cell, "button", column.title).addEventListener("click", () => {
        order = { column: index, sign: order?.column === index ? -order.sign : 1 };
        [...header.cells].forEach((other) => other.removeAttribute("aria-sort"));
        cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
        refresh();
      });
    });
  }

  function drawBody() {
    const [words, arch] = [byId("filter").value.toLowerCase(), byId("arch").value];
    const matches = (row) => `${row.cells[0]} ${row.place}`.toLowerCase().includes(words);
    const isWanted = (row) => (!arch || row.cells[ARCH] === arch) && (row.findings.length || !byId("flagged").checked);
    const visible = rows.filter((row) => matches(row) && isWanted(row));
    const toolkits = linesOf(visible.filter((row) => row.toolkit));
    const heading = toolkits.length ? [{ label: table.dataset.toolkit }] : [];
    lines = [...linesOf(visible.filter((row) => !row.toolkit)), ...heading, ...toolkits];
    body.replaceChildren();
    extend();
    byId("count").textContent = `${visible.length} of ${rows.length} rows`;
  }

  function refresh() {
    drawBody();
    const first = body.querySelector("td");
    byId("chosen").hidden = byId("details").hidden = !first;
    if (first) choose(first);
  }

  function toggle(cell) {
    const [index, column, scroller] = [cell.parentElement.sectionRowIndex, cell.cellIndex, table.parentElement];
    const [key, top, drawn] = [lines[index].key, scroller.scrollTop, body.rows.length];
    if (!key) return;
    if (!unfolded.delete(key)) unfolded.add(key);
    drawBody();
    extend(Math.max(0, drawn - body.rows.length));
    scroller.scrollTop = top;
    cellAt(index, column).focus();
  }

  function move(event) {
    const down = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity }[event.key] ?? 0;
    const across = { ArrowRight: 1, ArrowLeft: -1 }[event.key] ?? 0;
    const toggles = event.key === "Enter" || event.key === " ";
    if (!down && !across && !toggles) return;
    event.preventDefault();
    if (toggles) return toggle(event.target);
    const within = (value, length) => Math.max(0, Math.min(length - 1, value));
    let index = within(event.target.parentElement.sectionRowIndex + down, lines.length);
    if (!lines[index].rows) index += down < 0 && index > 0 ? -1 : 1;
    cellAt(index, within(event.target.cellIndex + across, columns.length)).focus();
  }

  body.addEventListener("focusin", ({ target }) => choose(target));
  body.addEventListener("click", ({ target }) => target.matches("td:first-child") && toggle(target));
  body.addEventListener("keydown", move);
  table.parentElement.addEventListener("scroll", ({ target }) => {
    if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extend();
  });
  function changeView() {
    order = null;
    drawHeader();
    refresh();
  }
  archs.forEach((arch) => byId("arch").add(new Option(arch)));
  ["filter", "flagged"].forEach((id) => byId(id).addEventListener("input", refresh));
  ["view", "arch"].forEach((id) => byId(id).addEventListener("input", changeView));
  if (archs.length < 2) byId("view").value = "";
  changeView();
}

if (byId("kernels")) setUpTable(byId("kernels"));
else if (rows.length) show(rows[0]);
