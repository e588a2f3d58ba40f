// Starts the page of `calc`.

/** @type {Charts & { drawn: number[] }} */
const calculated = readData();
drawCharts(calculated, calculated.drawn);
