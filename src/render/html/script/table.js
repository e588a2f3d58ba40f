// The table of kernels: it draws lines, and turns clicks and keys into choices.

/** Lines join the table in batches as it scrolls, so that thousands open at once. */
const BATCH = 100;

/** @type {Record<string, { down?: number, across?: number }>} */
const MOVES = {
  ArrowUp: { down: -1 },
  ArrowDown: { down: 1 },
  PageUp: { down: -10 },
  PageDown: { down: 10 },
  Home: { down: -Infinity },
  End: { down: Infinity },
  ArrowLeft: { across: -1 },
  ArrowRight: { across: 1 },
};

/** @type {(cell: HTMLElement, line: Line, column: Column) => void} */
function drawCell(cell, line, column) {
  const rows = rowsUnder(line.rows, column);
  cell.textContent = column === NAME_COLUMN ? line.label : column.text(rows);
  cell.tabIndex = -1;
  cell.classList.toggle("words", !column.figure);
  const mark = column.mark?.(rows);
  if (mark) cell.dataset.mark = mark;
  if (column.figure === "block" || column.figure === "occupancy") {
    cell.classList.toggle(
      "unsure",
      rows.some((row) => ["guess", "partly"].includes(row.figures.from)),
    );
  }
  const lowest = column.figure === "occupancy" ? numberOf(worstUnder(rows, column)?.figures.occupancy ?? "?") : NaN;
  if (!isNaN(lowest)) {
    cell.classList.add("heat");
    cell.style.setProperty("--idle", `${100 - lowest}%`);
  }
}

class Table {
  /** @type {Column[]} */
  columns = [];
  /** @type {Order | undefined} */
  order;
  /** Sorted, with every family folded. @type {Line[]} */
  folded = [];
  /** With the members of the unfolded families. @type {Line[]} */
  lines = [];
  /** @type {Set<string | undefined>} */
  unfolded = new Set();
  /** The cell that was picked last. Its line may not be drawn yet. */
  cursor = { line: -1, column: 0 };

  /**
   * @param {(row: Row, entry: Entry) => void} onChoose
   * @param {(sort: string) => void} onSort
   */
  constructor(onChoose, onSort) {
    this.onChoose = onChoose;
    this.onSort = onSort;
    this.table = /** @type {HTMLTableElement} */ (byId("kernels"));
    this.header = /** @type {HTMLTableSectionElement} */ (this.table.tHead).insertRow();
    this.body = this.table.tBodies[0];
    this.box = /** @type {HTMLElement} */ (this.table.parentElement);
    this.body.addEventListener("click", (event) => this.click(event));
    this.body.addEventListener("keydown", (event) => this.press(event));
    this.box.addEventListener("scroll", () => {
      const isNearEnd = this.box.scrollTop + 2 * this.box.clientHeight > this.box.scrollHeight;
      if (isNearEnd) this.drawUpTo(this.body.rows.length + BATCH);
    });
  }

  /**
   * Starts over at the top.
   * @param {Row[]} rows
   * @param {State} state
   */
  list(rows, state) {
    const view = /** @type {View} */ (VIEWS.get(state.view || DEFAULT_VIEW));
    this.columns = [NAME_COLUMN, ...view.columns(state.arch ? [state.arch] : ARCHS)];
    const column = this.columns.find(({ key }) => key === state.sort.replace(/^-/, ""));
    this.order = column && { column, isDescending: state.sort.startsWith("-") };
    const [own, toolkits] = [false, true].map((isToolkits) => {
      const part = rows.filter((row) => row.kernel.isToolkits === isToolkits);
      return sorted(foldedLines(part, view), this.order);
    });
    const heading = toolkits.length ? [{ label: this.table.dataset.toolkit ?? "", rows: [] }] : [];
    this.folded = [...own, ...heading, ...toolkits];
    this.cursor = { line: -1, column: 0 };
    this.drawHeader();
    this.drawBody(BATCH, 0);
  }

  /** The cells stay where there are as many as before, so that a button keeps the focus through its sort. */
  drawHeader() {
    while (this.header.cells.length > this.columns.length) this.header.deleteCell(-1);
    this.columns.forEach((column, index) => {
      const cell = this.header.cells[index] ?? element(this.header, "th");
      const button = cell.querySelector("button") ?? element(cell, "button");
      const isSorted = this.order?.column === column;
      cell.scope = "col";
      cell.classList.toggle("words", !column.figure);
      cell.ariaSort = isSorted ? (this.order?.isDescending ? "descending" : "ascending") : null;
      button.textContent = column.title;
      // The first click puts the worst at the top.
      const descends = isSorted ? !this.order?.isDescending : moreIsWorse(column.figure);
      button.onclick = () => this.onSort((descends ? "-" : "") + column.key);
    });
  }

  /** @type {(length: number, scrollTop: number) => void} */
  drawBody(length, scrollTop) {
    /** @param {Line} line */
    const members = (line) => (line.members && this.unfolded.has(line.key) ? sorted(line.members, this.order) : []);
    this.lines = this.folded.flatMap((line) => [line, ...members(line)]);
    this.body.replaceChildren();
    this.drawUpTo(length);
    this.box.scrollTop = scrollTop;
  }

  /** @param {number} length */
  drawUpTo(length) {
    for (const line of this.lines.slice(this.body.rows.length, length)) this.drawLine(line);
    this.drawCursor();
  }

  /** @param {Line} line */
  drawLine(line) {
    const drawn = element(this.body, "tr");
    if (!line.rows.length) {
      element(drawn, "th", line.label, "heading").colSpan = this.columns.length;
      return;
    }
    const { family, names, place } = line.rows[0].kernel;
    if (line.members) drawn.ariaExpanded = `${this.unfolded.has(line.key)}`;
    drawn.setAttribute("aria-level", line.isMember ? "2" : "1");
    drawn.title = `${(line.members && family ? family : names).name.slice(0, 500)}\n${place}`;
    for (const column of this.columns) drawCell(element(drawn, "td"), line, column);
  }

  /** Tab stops at one cell of the table: the cursor's, or the first while that is not drawn. */
  drawCursor() {
    const line = this.body.rows[this.cursor.line];
    setCurrent(this.body, line);
    this.body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    (line?.cells[this.cursor.column] ?? this.body.querySelector("td"))?.setAttribute("tabindex", "0");
  }

  /**
   * Puts the cursor on a row's own line, or else on its family's.
   * @param {Row} row
   */
  pointAt(row) {
    const line = this.lines.findLastIndex(({ rows }) => rows.includes(row));
    this.cursor = {
      line,
      column: Math.max(
        0,
        this.columns.findIndex(({ key }) => key === row.figures.arch),
      ),
    };
    this.drawCursor();
  }

  /** @param {Row} row */
  unfoldFamilyOf(row) {
    const family = this.folded.find((line) => line.members && line.rows.includes(row));
    if (!family || this.unfolded.has(family.key)) return;
    this.unfolded.add(family.key);
    this.drawBody(BATCH, 0);
    this.pointAt(row);
  }

  /** Scrolls the table, and not the page, until the cursor is in sight. Returns its cell. */
  revealCursor() {
    this.drawUpTo(this.cursor.line + BATCH / 2);
    const line = this.body.rows[this.cursor.line];
    if (!line) return undefined;
    const [top, room] = [line.offsetTop - this.box.scrollTop, this.box.clientHeight - line.offsetHeight];
    if (top < this.header.offsetHeight || top > room) this.box.scrollTop = line.offsetTop - room / 2;
    return line.cells[this.cursor.column];
  }

  /** @type {(line: number, column: number, entry: Entry) => void} */
  pick(line, column, entry) {
    this.cursor = { line, column };
    this.drawUpTo(line + BATCH / 2);
    focusOn(this.body.rows[line].cells[column]);
    const { rows } = this.lines[line];
    this.onChoose(worstUnder(rows, this.columns[column]) ?? rows[0], entry);
  }

  /** @param {number} index */
  toggle(index) {
    const { key } = this.lines[index];
    if (!key) return;
    if (!this.unfolded.delete(key)) this.unfolded.add(key);
    this.drawBody(index + BATCH, this.box.scrollTop);
  }

  /** @param {Event} event */
  positionOf({ target }) {
    const cell = /** @type {Element} */ (target).closest("td");
    const line = /** @type {HTMLTableRowElement | undefined} */ (cell?.parentElement);
    return cell && line && { line: line.sectionRowIndex, column: cell.cellIndex };
  }

  /** @param {MouseEvent} event */
  click(event) {
    const at = this.positionOf(event);
    if (!at) return;
    // Whoever drags across a name wants to copy it.
    if (at.column === 0 && !getSelection()?.toString()) this.toggle(at.line);
    this.pick(at.line, at.column, "push");
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [at, move] = [this.positionOf(event), MOVES[event.key]];
    const toggles = event.key === "Enter" || event.key === " ";
    // With Alt or Command, an arrow is the browser's Back or Forward.
    if (!at || !(move || toggles) || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (toggles) this.toggle(at.line);
    const { down = 0, across = 0 } = move ?? {};
    let line = within(at.line + down, this.lines.length);
    if (!this.lines[line].rows.length) line += down < 0 && line > 0 ? -1 : 1;
    this.pick(line, within(at.column + across, this.columns.length), toggles ? "push" : "arrow");
  }
}
