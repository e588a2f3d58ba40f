// The columns of each view, and what a cell says of the rows that it stands for.

/**
 * @typedef {object} Column
 * @property {string} key Its name in the address.
 * @property {string} title
 * @property {(rows: Row[]) => string} text
 * @property {string} [arch] It stands only for the rows on this architecture.
 * @property {Numeric} [figure]
 * @property {(row: Row) => number} [badness] A cell picks the row that has the most. `NaN` is not known.
 * @property {(rows: Row[]) => Level | undefined} [mark]
 */

/** @type {Record<Numeric, string>} */
const TITLES = {
  registers: "Registers",
  spill: "Spill",
  stack: "Stack",
  shared: "Shared",
  block: "Block",
  occupancy: "Occupancy",
};

/** @type {Level[]} */
const LEVELS = ["error", "warning", "note"];

/** @param {Finding[]} findings */
const gravest = (findings) => LEVELS.find((level) => findings.some((finding) => finding.level === level));

/** @param {string} text Such as `≤50%`, `8+`, `12 instr` or `?`. */
const numberOf = (text) => parseFloat(text.replace("≤", ""));

/**
 * The figure that they all have, or their range with every sign that one of them has.
 * @param {string[]} texts
 */
function rangeOf(texts) {
  const all = distinct(texts);
  const numbers = all.map(numberOf).filter((number) => !isNaN(number));
  if (all.length < 2) return all[0] ?? "";
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  /** @param {string[]} signs */
  const used = (...signs) => signs.filter((sign) => all.some((text) => text.includes(sign))).join("");
  return used("≤") + (low === high ? low : `${low}–${high}`) + used("%", " instr", "+", "?");
}

/** @type {(figure: Numeric | undefined) => boolean} */
const moreIsWorse = (figure) => figure !== undefined && figure !== "occupancy";

/** @type {(figure: Numeric) => (row: Row) => number} */
const badnessIn = (figure) => (row) => numberOf(row.figures[figure]) * (moreIsWorse(figure) ? 1 : -1);

/** @type {(figure: Numeric, arch?: string) => Column} */
function figureColumn(figure, arch) {
  return {
    key: arch ?? figure,
    title: arch ?? TITLES[figure],
    arch,
    figure,
    text: (rows) => rangeOf(rows.map((row) => row.figures[figure])),
    badness: badnessIn(figure),
    mark: (rows) => gravest(rows.flatMap((row) => row.findings).filter((own) => own.figures.includes(figure))),
  };
}

/** @type {(gpu: string) => Column} */
function loadingColumn(gpu) {
  /** @param {Row} row */
  const answersOf = (row) => row.kernel.loading.filter((answer) => answer.arch === gpu);
  /** @param {Row[]} rows */
  const worstFirst = (rows) => rows.flatMap(answersOf).sort((one, other) => other.rank - one.rank);
  return {
    key: gpu,
    title: gpu,
    text: (rows) => distinct(worstFirst(rows).map((answer) => answer.word)).join(", ") || "?",
    badness: (row) => answersOf(row)[0]?.rank ?? NaN,
    mark: (rows) => (rows.flatMap(answersOf).some((answer) => answer.fails) ? "error" : undefined),
  };
}

/** @type {(key: "arch" | "from", title: string) => Column} */
function wordColumn(key, title) {
  /** @param {Row[]} rows */
  const text = (rows) =>
    rows.every((row) => row.figures[key] === rows[0].figures[key]) ? rows[0].figures[key] : "mixed";
  return { key, title, text };
}

/**
 * Its cells have their line's label.
 * @type {Column}
 */
const NAME_COLUMN = {
  key: "name",
  title: "Kernel",
  text: () => "",
  mark: (rows) => gravest(rows.flatMap((row) => row.findings)),
};

/**
 * Every limiter that a member has, beginning with those of the lowest occupancy.
 * @type {Column}
 */
const LIMIT_COLUMN = {
  key: "limit",
  title: "Limit",
  text(rows) {
    const limited = rows.filter((row) => row.figures.limit);
    limited.sort((one, other) => numberOf(one.figures.occupancy) - numberOf(other.figures.occupancy));
    return distinct(limited.map((row) => row.figures.limit)).join(", ");
  },
  badness: badnessIn("occupancy"),
};

/**
 * @typedef {object} View
 * @property {string} title
 * @property {(archs: string[]) => Column[]} columns
 * @property {boolean} [hasLinePerArch]
 */

/** @type {(figure: Numeric, words: string) => View} */
const byArch = (figure, words) => ({
  title: `${words} by architecture`,
  columns: (archs) => [
    figureColumn("block"),
    wordColumn("from", "From"),
    ...archs.map((arch) => figureColumn(figure, arch)),
  ],
});

/** @type {View} */
const EVERY_FIGURE = {
  title: "every figure",
  hasLinePerArch: true,
  columns: () => [
    wordColumn("arch", "Arch"),
    .../** @type {const} */ (["registers", "spill", "stack", "shared", "block"]).map((figure) => figureColumn(figure)),
    wordColumn("from", "From"),
    figureColumn("occupancy"),
    LIMIT_COLUMN,
  ],
};

/** @type {Map<string, View>} */
const VIEWS = new Map([
  ["occupancy", byArch("occupancy", "occupancy")],
  ["registers", byArch("registers", "registers")],
  ["spill", byArch("spill", "spills")],
  ["stack", byArch("stack", "stack")],
  ["shared", byArch("shared", "shared memory")],
  ["figures", EVERY_FIGURE],
]);
if (GPUS.length) VIEWS.set("loading", { title: "what each GPU loads", columns: () => GPUS.map(loadingColumn) });

const DEFAULT_VIEW = ARCHS.length > 1 ? "occupancy" : "figures";

/**
 * The rows that a cell stands for. Stubs do not widen a family's ranges, unless they have a warning or an error.
 * @type {(rows: Row[], column: Column) => Row[]}
 */
function rowsUnder(rows, column) {
  const own = rows.filter((row) => !column.arch || row.figures.arch === column.arch);
  if (own.every((row) => row.isStub)) return own;
  return own.filter((row) => !row.isStub || row.findings.some((finding) => finding.level !== "note"));
}

/**
 * The worst of a cell's rows by its figure. Of equals, one on the column's architecture, and then the first.
 * @type {(rows: Row[], column: Column) => Row | undefined}
 */
function worstUnder(rows, column) {
  /** @param {Row} row */
  const badness = (row) => {
    const own = column.badness?.(row) ?? NaN;
    return isNaN(own) ? -Infinity : own;
  };
  const own = rowsUnder(rows, column);
  const most = own.reduce((most, row) => Math.max(most, badness(row)), -Infinity);
  const worst = own.filter((row) => badness(row) === most);
  return worst.find((row) => row.figures.arch === column.key) ?? worst[0];
}
