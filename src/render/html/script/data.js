// Reads the kernels. The types are those of kernels.rs, with each index replaced by what it refers to.

/**
 * @typedef {"error" | "warning" | "note"} Level
 * @typedef {"registers" | "spill" | "stack" | "shared" | "block" | "occupancy"} Numeric
 * @typedef {{ level: Level, rule: string, message: string, help: ?string, figures: Numeric[] }} Finding
 * @typedef {{ arch: string, gpu: string, word: string, detail: string, rank: number, fails: boolean }} Answer
 * @typedef {{ name: string, depth: number, instructions: number, kinds: string[] }} Part
 * @typedef {{ name: string, label?: string, aliases?: string[] }} Names
 * @typedef {Record<Numeric | "arch" | "from" | "limit", string> & { charts: ?number[] }} Figures
 * @typedef {Record<"place" | "block" | "grid" | "shared" | "occupancy", string>} LaunchCells
 * @typedef {LaunchCells & { judged: boolean, charts: ?number[] }} Launch
 *
 * @typedef {object} Kernel
 * @property {string} id
 * @property {Names} names
 * @property {Names | undefined} family
 * @property {boolean} isToolkits
 * @property {string} place
 * @property {Answer[]} loading
 * @property {string} searched All that the filter looks at.
 * @property {Row[]} rows Worst first.
 *
 * @typedef {object} Row A kernel on one architecture.
 * @property {Kernel} kernel
 * @property {Figures} figures
 * @property {boolean} isStub
 * @property {Finding[]} findings The gravest first.
 * @property {Launch[]} launches
 * @property {Part[] | undefined} outline
 *
 * @typedef {{ figures: number, stub?: true, findings?: number[], launches?: number, outline?: number }} StoredRow
 * @typedef {{ id: string, family?: number, toolkit?: true, place: number, loading: number, rows: StoredRow[] }} Stored
 *
 * @typedef {object} Data
 * @property {(Stored & Names)[]} kernels
 * @property {Names[]} families
 * @property {Record<string, string>} sources
 * @property {string[]} places
 * @property {Figures[]} figures
 * @property {Finding[]} findings
 * @property {Launch[][]} launches
 * @property {Answer[][]} loadings
 * @property {Part[][]} outlines
 */

/** @type {Data & Charts} */
const data = readData();

/**
 * @template T
 * @param {T[]} pool
 * @param {number | undefined} index
 */
const pooled = (pool, index) => (index === undefined ? undefined : pool[index]);

/** @param {Names | undefined} names */
const spellings = (names) => (names ? [names.name, names.label ?? "", ...(names.aliases ?? [])] : []);

/** @type {(stored: Stored & Names) => Kernel} */
function readKernel(stored) {
  const [family, place] = [pooled(data.families, stored.family), data.places[stored.place]];
  /** @type {Kernel} */
  const kernel = {
    id: stored.id,
    names: stored,
    family,
    isToolkits: stored.toolkit ?? false,
    place,
    loading: data.loadings[stored.loading],
    searched: [...spellings(stored), ...spellings(family), place].join("\n").toLowerCase(),
    rows: [],
  };
  kernel.rows = stored.rows.map((row) => ({
    kernel,
    figures: data.figures[row.figures],
    isStub: row.stub ?? false,
    findings: (row.findings ?? []).map((index) => data.findings[index]),
    launches: pooled(data.launches, row.launches) ?? [],
    outline: pooled(data.outlines, row.outline),
  }));
  return kernel;
}

const compareWords = new Intl.Collator("en", { numeric: true }).compare;

/** @param {string[]} words */
const distinct = (words) => [...new Set(words)];

/** Worst first. */
const KERNELS = data.kernels.map(readKernel);
const ARCHS = distinct(data.figures.map((figures) => figures.arch)).sort(compareWords);
/** The architectures for which it is known what they load. */
const GPUS = distinct(data.loadings.flat().map((answer) => answer.arch)).sort(compareWords);
