// Filters, groups and sorts rows into the lines of the table.

/**
 * A family, a kernel, or a heading, which has no rows.
 * @typedef {object} Line
 * @property {string} label
 * @property {Row[]} rows
 * @property {Line[]} [members] Those of a family.
 * @property {string} [key] What a family is remembered by while it is unfolded.
 * @property {boolean} [isMember]
 *
 * @typedef {{ column: Column, isDescending: boolean }} Order
 */

/** @type {(text: string, pieces: string[]) => boolean} */
function hasInOrder(text, pieces) {
  let from = 0;
  return pieces.every((piece) => {
    const at = text.indexOf(piece, from);
    from = at + piece.length;
    return at >= 0;
  });
}

/**
 * Takes a name as the page prints it. Where no item has it to the letter, a family's count is left out, and then `…`
 * stands for whatever was cut.
 * @template {{ searched: string }} Item
 * @param {Item[]} items
 * @param {string} filter
 */
function matching(items, filter) {
  const whole = filter.trim().toLowerCase();
  const name = whole.replace(/ ×\d*/, "");
  for (const pieces of [[whole], [name], name.split("…")]) {
    const found = items.filter(({ searched }) => hasInOrder(searched, pieces));
    if (found.length) return found;
  }
  return [];
}

/** @type {(state: State) => Row[]} */
function listedRows({ filter, arch, only }) {
  const rows = matching(KERNELS, filter).flatMap((kernel) => kernel.rows);
  return rows.filter((row) => (!arch || row.figures.arch === arch) && (!only || row.findings.length));
}

/** @type {(rows: Row[], key: (row: Row) => unknown) => Row[][]} */
function groupBy(rows, key) {
  /** @type {Map<unknown, Row[]>} */
  const groups = new Map();
  for (const row of rows) {
    const group = groups.get(key(row));
    if (group) group.push(row);
    else groups.set(key(row), [row]);
  }
  return [...groups.values()];
}

/** @param {Names} names */
const labelOf = (names) => names.label ?? names.name;

/**
 * A line for each family, or for its kernel where only one is listed. Worst first.
 * @type {(rows: Row[], view: View) => Line[]}
 */
function foldedLines(rows, view) {
  /** @param {Row} row */
  const archOf = (row) => (view.hasLinePerArch ? row.figures.arch : "");
  /** @param {Row} row */
  const keyOf = (row) => `${archOf(row)} ${row.kernel.family ? `family ${row.kernel.family.name}` : row.kernel.id}`;
  return groupBy(rows, keyOf).map((own) => {
    const family = own[0].kernel.family;
    const kernels = groupBy(own, (row) => row.kernel).map((rows) => ({ label: labelOf(rows[0].kernel.names), rows }));
    if (!family || kernels.length === 1) return kernels[0];
    const members = kernels.map((line) => ({ ...line, isMember: true }));
    return { label: `${labelOf(family)} ×${members.length}`, rows: own, members, key: keyOf(own[0]) };
  });
}

/**
 * A family sorts by its worst member. What is not known comes last in either direction.
 * @type {(lines: Line[], order: Order | undefined) => Line[]}
 */
function sorted(lines, order) {
  if (!order) return lines;
  const { column, isDescending } = order;
  const keyed = lines.map((line) => {
    if (column === NAME_COLUMN) return { line, number: 0, text: line.label };
    if (!column.figure) return { line, number: 0, text: column.text(rowsUnder(line.rows, column)) };
    return { line, number: numberOf(worstUnder(line.rows, column)?.figures[column.figure] ?? "?"), text: "" };
  });
  const known = keyed.filter(({ number }) => !isNaN(number));
  known.sort(
    (one, other) => (isDescending ? -1 : 1) * (one.number - other.number || compareWords(one.text, other.text)),
  );
  return [...known, ...keyed.filter(({ number }) => isNaN(number))].map(({ line }) => line);
}
