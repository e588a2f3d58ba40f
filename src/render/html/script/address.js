// What the page shows is one state, which the address holds. So a link, a reload and Back all show the same.

/**
 * An empty string is the default.
 * @typedef {object} State
 * @property {string} kernel The id of the chosen kernel, or its name.
 * @property {string} on The architecture that it is shown on.
 * @property {string} arch The only architecture that is listed.
 * @property {string} filter
 * @property {string} view
 * @property {string} sort The key of a column, after a `-` if the greatest come first.
 * @property {string} only `findings`, to list only the kernels that have some.
 */

/** @type {(hash: string) => State} */
function stateOf(hash) {
  const parameters = new URLSearchParams(hash.slice(1));
  /** @param {keyof State} key */
  const get = (key) => parameters.get(key) ?? "";
  return {
    kernel: get("kernel"),
    on: get("on"),
    arch: ARCHS.includes(get("arch")) ? get("arch") : "",
    filter: get("filter"),
    view: VIEWS.has(get("view")) ? get("view") : "",
    sort: get("sort"),
    only: get("only") === "findings" ? "findings" : "",
  };
}

/**
 * How a change enters the history. A run of arrow keys makes one entry, so that Back does not retrace each.
 * @typedef {"push" | "replace" | "arrow"} Entry
 */

/** @type {(state: State, entry: Entry) => void} */
function writeAddress(state, entry) {
  const hash = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  if (hash === (location.hash || "#")) return;
  const replaces = entry === "replace" || (entry === "arrow" && history.state === "arrow");
  if (replaces) history.replaceState(entry, "", hash);
  else history.pushState(entry, "", hash);
}
