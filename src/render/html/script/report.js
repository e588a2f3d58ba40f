// Starts the page of a report. Every control changes the state, and the page is drawn from that alone.

/**
 * The changes that list the kernels anew.
 * @type {(keyof State)[]}
 */
const LISTING_KEYS = ["arch", "filter", "view", "sort", "only"];

/**
 * A library's kernel is only in the ranking, so the filter marks it there. Returns how many rows it marks.
 * @param {string} filter
 */
function markRanking(filter) {
  const cells = [...document.querySelectorAll(".ranking td:first-child")];
  const names = cells.map((cell) => ({
    cell,
    searched: `${cell.textContent}\n${cell.getAttribute("title")}`.toLowerCase(),
  }));
  const found = filter.trim() ? matching(names, filter) : [];
  cells.forEach((cell) => cell.classList.remove("found"));
  found.forEach(({ cell }) => cell.classList.add("found"));
  return found.length;
}

class Report {
  state = stateOf(location.hash);
  /** @type {Row[]} */
  listed = [];
  /** @type {Row | undefined} */
  chosen;
  table = new Table(
    (row, entry) => this.choose(row, entry),
    (sort) => this.change({ sort }),
  );
  controls = {
    filter: /** @type {HTMLInputElement} */ (byId("filter")),
    view: /** @type {HTMLSelectElement} */ (byId("view")),
    arch: /** @type {HTMLSelectElement} */ (byId("arch")),
    flagged: /** @type {HTMLInputElement} */ (byId("flagged")),
  };

  start() {
    const { filter, view, arch, flagged } = this.controls;
    VIEWS.forEach(({ title }, key) => view.add(new Option(title, key)));
    ARCHS.forEach((name) => arch.add(new Option(name)));
    filter.addEventListener("input", () => this.go({ ...this.state, filter: filter.value }, "replace"));
    flagged.addEventListener("input", () => this.change({ only: flagged.checked ? "findings" : "" }));
    for (const [key, select] of Object.entries({ view, arch })) {
      select.addEventListener("input", () => {
        this.change({ [key]: select.value });
        this.table.revealCursor();
      });
    }
    document.addEventListener("click", (event) => this.follow(event));
    addEventListener("popstate", () => {
      this.draw(stateOf(location.hash));
      this.table.revealCursor();
    });
    this.drawList();
    this.draw(this.state);
    if (this.state.kernel) this.reveal();
  }

  drawList() {
    const { filter, view, arch, flagged } = this.controls;
    if (filter.value !== this.state.filter) filter.value = this.state.filter;
    view.value = this.state.view || DEFAULT_VIEW;
    arch.value = this.state.arch;
    flagged.checked = this.state.only !== "";
    this.listed = listedRows(this.state);
    this.table.list(this.listed, this.state);
    const [found, marked] = [new Set(this.listed.map((row) => row.kernel)).size, markRanking(this.state.filter)];
    const above = marked ? `; ${count(marked, "row")} marked above` : "";
    byId("count").textContent = `${found} of ${count(KERNELS.length, "kernel")}${above}`;
  }

  /** The kernel that the state names while that is listed, and else the first in the table. */
  drawChoice() {
    const { kernel: wanted, on } = this.state;
    const kernel = KERNELS.find(({ id }) => id === wanted) ?? KERNELS.find(({ names }) => names.name === wanted);
    const own = this.listed.filter((row) => row.kernel === kernel);
    const first = this.table.lines.find((line) => line.rows.length)?.rows[0];
    this.chosen = own.find((row) => row.figures.arch === on) ?? own[0] ?? first;
    byId("missing").hidden = !wanted || kernel !== undefined;
    byId("chosen").hidden = !this.chosen;
    if (this.chosen) drawChosen(this.chosen);
  }

  /** @param {State} state */
  draw(state) {
    const listsAnew = LISTING_KEYS.some((key) => state[key] !== this.state[key]);
    this.state = state;
    if (listsAnew) this.drawList();
    this.drawChoice();
    if (this.chosen) this.table.pointAt(this.chosen);
  }

  /** @type {(state: State, entry: Entry) => void} */
  go(state, entry) {
    this.draw(state);
    writeAddress(state, entry);
  }

  /**
   * The kernel that is shown stays, even if it was shown only for being the first.
   * @param {Partial<State>} change
   */
  change(change) {
    const shown = this.chosen && { kernel: this.chosen.kernel.id, on: this.chosen.figures.arch };
    this.go({ ...this.state, ...shown, ...change }, "push");
  }

  /**
   * For the table, whose cursor is already where it belongs.
   * @type {(row: Row, entry: Entry) => void}
   */
  choose(row, entry) {
    this.state = { ...this.state, kernel: row.kernel.id, on: row.figures.arch };
    this.drawChoice();
    writeAddress(this.state, entry);
  }

  /** Brings the chosen kernel's line into sight, with its charts below. Returns its cell. */
  reveal() {
    if (this.chosen) this.table.unfoldFamilyOf(this.chosen);
    byId("overview").scrollIntoView();
    return this.table.revealCursor();
  }

  /**
   * A link leads to its kernel even where the address has that already. So does the rest of a ranking's row.
   * @param {MouseEvent} event
   */
  follow(event) {
    const target = /** @type {Element} */ (event.target);
    const link = target.closest("a") ?? target.closest(".ranking tr")?.querySelector("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    this.go(stateOf(link.hash), "push");
    const cell = this.reveal();
    if (cell) focusOn(cell);
  }
}

if (KERNELS.length) new Report().start();
