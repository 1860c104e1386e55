// The misfit against the step, with the value that the solver aims for.

import { h } from "../dom.js";
import { number } from "../format.js";

const HEIGHT = 180;
/** Up to how many decades each set of ticks serves. */
const LEADING_DIGITS = [
  [0.5, [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]],
  [1, [1, 1.5, 2, 3, 5, 7]],
  [2.5, [1, 2, 5]],
  [Infinity, [1]],
];

export class MisfitChart {
  element = h("div.chart", { role: "figure", "aria-label": "Misfit against step" });
  #plot;
  #total = 1;

  constructor(signal) {
    const colour = (property) => () => getComputedStyle(this.element)[property];
    const line = { stroke: colour("borderTopColor"), width: 1 };
    const axis = {
      stroke: colour("color"),
      grid: line,
      ticks: { show: false },
      font: "11px system-ui, sans-serif",
    };
    // With no pointer on the chart, the legend gives the newest values.
    const value = (digits) => (plot, at, series, index) => {
      const shown = index === null ? plot.data[series].at(-1) : at;
      return shown == null ? "–" : number(shown, digits);
    };
    const series = { value: value(3), points: { show: false } };
    const options = {
      width: 300,
      height: HEIGHT,
      padding: [8, 14, 0, 0],
      cursor: { y: false, drag: { x: false } },
      legend: { markers: { width: 0 } }, // The style sheet draws them.
      scales: {
        x: { time: false, range: () => [0, this.#total] },
        y: { distr: 3, range: (_, low, high) => (low ? [low / 1.3, high * 1.3] : [0.5, 2]) },
      },
      axes: [
        { ...axis, size: 24 },
        {
          ...axis,
          size: 42,
          splits: logTicks,
          filter: (_, ticks) => ticks,
          values: (_, ticks) => ticks.map((tick) => number(tick, 2)),
        },
      ],
      series: [
        { label: "Step", value: value(9) },
        { ...series, label: "Misfit", stroke: colour("caretColor"), width: 2 },
        { ...series, label: "Target", stroke: colour("outlineColor"), width: 1.5, dash: [5, 4] },
      ],
    };
    const plot = (this.#plot = new uPlot(options, [[], [], []], this.element));
    const observer = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width) plot.setSize({ width: contentRect.width, height: HEIGHT });
    });
    observer.observe(this.element);
    addEventListener("themechange", () => plot.redraw(), { signal });
    signal.addEventListener("abort", () => {
      observer.disconnect();
      plot.destroy();
    });
  }

  update(history, total) {
    this.#total = total || 1;
    const positive = (name) => history.map((point) => (point[name] > 0 ? point[name] : null));
    this.#plot.setData([
      history.map(({ step }) => step),
      positive("misfit"),
      positive("misfit_target"),
    ]);
  }
}

/** Round values, few enough to read whether the curve spans a factor of 2 or of a million. */
function logTicks(_plot, _axis, low, high) {
  const decades = Math.log10(high / low);
  const leading = LEADING_DIGITS.find(([most]) => decades < most)[1];
  const every = Math.ceil(decades / 7);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    if (power % every === 0) ticks.push(...leading.map((digit) => digit * 10 ** power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}
