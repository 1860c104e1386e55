// The colour bar, on which the user sets the values at its two ends.

import { h } from "../dom.js";
import { extraDigits, number } from "../format.js";

const NOTCHES = 500;

export class WindowControl {
  #chosen = {}; // By quantity: [low, high], or the name of one of the ranges.
  #quantity;
  #ranges;
  #bar = h("div.colour-bar");

  constructor(onchange) {
    const choose = (window) => {
      this.#chosen[this.#quantity] = window;
      onchange();
    };
    const move = (end, value) => {
      const window = this.#window().with(end, value);
      choose(window[0] < window[1] ? window : this.#window());
    };
    // An end that is typed past the other pushes it along, so that either may be typed first.
    const type = (end, value) => {
      const [low, high] = this.#window();
      if (end === 0 && value >= high) choose([value, value + high - low]);
      else if (end === 1 && value <= low) choose([value - high + low, value]);
      else move(end, value);
    };
    const ends = ["Window low", "Window high"];
    this.fields = ends.map((name, end) =>
      h("input", {
        type: "number",
        step: "any",
        "aria-label": name,
        onchange: ({ target }) => type(end, target.valueAsNumber),
        onblur: onchange, // Puts the value in use back over a refused one.
      }),
    );
    this.sliders = ends.map((name, end) =>
      h("input", {
        type: "range",
        max: NOTCHES,
        "aria-label": `${name} slider`,
        oninput: ({ target }) => {
          const [low, high] = this.#track();
          move(end, low + ((high - low) * target.value) / NOTCHES);
        },
      }),
    );
    this.element = h(
      "div.control-row.window",
      {},
      h("span.caption", {}, "Window"),
      this.fields[0],
      h("div.colour-track", {}, this.#bar, this.sliders),
      this.fields[1],
      h("button", { onclick: () => choose("auto"), title: "Leave out outliers" }, "Auto"),
      h("button", { onclick: () => choose("full"), title: "Least to greatest" }, "Full"),
    );
  }

  /** What the sliders span. A few bright reflectors must not squeeze the scene into its end. */
  #track() {
    const { full, auto } = this.#ranges;
    const margin = 2 * (auto[1] - auto[0]);
    return [
      Math.max(Math.min(full[0], auto[0]), auto[0] - margin),
      Math.min(Math.max(full[1], auto[1]), auto[1] + margin),
    ];
  }

  #window() {
    const chosen = this.#chosen[this.#quantity] ?? "auto";
    return Array.isArray(chosen) ? chosen : this.#ranges[chosen];
  }

  /** Shows the window of `quantity`, and returns it as [low, high]. */
  show(quantity, ranges, colours) {
    this.#quantity = quantity;
    this.#ranges = ranges;
    const window = this.#window();
    const [low, high] = this.#track();
    const shares = window.map((value) => Math.max(0, Math.min(1, (value - low) / (high - low))));
    const digits = 3 + extraDigits(window);
    window.forEach((value, end) => {
      const typing = this.fields[end] === document.activeElement;
      if (!typing) this.fields[end].value = number(value, digits);
      this.sliders[end].value = shares[end] * NOTCHES;
      this.sliders[end].ariaValueText = number(value, digits);
    });
    Object.assign(this.#bar.style, {
      left: `${100 * shares[0]}%`,
      right: `${100 * (1 - shares[1])}%`,
      background: colours.css,
    });
    return window;
  }
}
