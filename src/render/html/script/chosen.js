// All that is known of the chosen kernel on one architecture.

/**
 * A message, in which backticks enclose code.
 * @type {(parent: Element, message: string) => void}
 */
function drawProse(parent, message) {
  message.split("`").forEach((part, index) => element(parent, index % 2 ? "code" : "span", part));
}

/**
 * Fills the table of a panel, and returns its lines. With no lines, the panel shows its reason, if it has one.
 * @type {(id: string, lines: string[][]) => HTMLTableRowElement[]}
 */
function fillPanel(id, lines) {
  const [panel, reason] = [byId(id), byId(id).querySelector(".absent")];
  const table = /** @type {HTMLTableElement} */ (panel.querySelector("table"));
  const titles = table.rows[0].cells;
  panel.hidden = !lines.length && !reason;
  table.parentElement?.toggleAttribute("hidden", !lines.length);
  reason?.toggleAttribute("hidden", lines.length > 0);
  table.tBodies[0].replaceChildren();
  return lines.map((cells) => {
    const line = element(table.tBodies[0], "tr");
    cells.forEach((text, index) => element(line, "td", text, titles[index].className));
    return line;
  });
}

/**
 * Picking a launch draws the charts at it.
 * @param {Launch[]} launches
 */
function drawLaunches(launches) {
  const cells = launches.map(({ place, block, grid, shared, occupancy }) => [place, block, grid, shared, occupancy]);
  const lines = fillPanel("launches", cells);
  launches.forEach(({ charts }, index) => {
    if (!charts) return;
    lines[index].tabIndex = 0;
    lines[index].addEventListener("focus", () => {
      setCurrent(byId("launches"), lines[index]);
      drawCharts(data, charts);
    });
  });
  setCurrent(byId("launches"), lines[launches.findIndex((launch) => launch.judged)]);
}

/** @param {Finding[]} findings */
function drawFindings(findings) {
  byId("own-findings").replaceChildren();
  for (const { level, rule, message, help } of findings) {
    const item = element(byId("own-findings"), "li");
    element(item, "b", `${level}[${rule}] `, level);
    drawProse(item, help ? `${message}\nHelp: ${help}` : message);
  }
}

/** @param {Part[]} outline */
function drawLoops(outline) {
  const cells = outline.map(({ name, instructions, kinds }) => [name, `${instructions}`, kinds.join(", ")]);
  fillPanel("loops", cells).forEach((line, index) => line.style.setProperty("--depth", `${outline[index].depth}`));
}

/** @param {Answer[]} answers */
function drawLoading(answers) {
  const cells = answers.map(({ gpu, detail }) => [gpu, detail]);
  fillPanel("loading", cells).forEach((line, index) => line.classList.toggle("error", answers[index].fails));
}

/** @param {Row} row */
function drawChosen({ kernel, figures, findings, launches, outline }) {
  const { arch, registers, spill, stack, shared, block, from, occupancy } = figures;
  const sentences = [kernel.place, `Registers ${registers}, spill ${spill}, stack ${stack}, shared ${shared}`];
  if (from in data.sources) sentences.push(`${occupancy} at ${block} threads: ${data.sources[from]}`);
  byId("chosen-name").replaceChildren();
  element(byId("chosen-name"), "span", kernel.names.name);
  element(byId("chosen-name"), "span", ` on ${arch}`, "dim");
  byId("chosen-figures").textContent = `${sentences.join(". ")}.`;
  drawCharts(data, figures.charts);
  drawFindings(findings);
  drawLaunches(launches);
  drawLoops(outline ?? []);
  drawLoading(kernel.loading);
}
