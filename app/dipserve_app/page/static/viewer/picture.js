// An npy array as planes of numbers to look at: grey, RGB or complex, alone or stacked.

import { parse } from "../vendor/npyjs/index.js";

const SAMPLED_VALUES = 200_000;

export class Picture {
  #data;
  #strides;
  #ranges;

  constructor(buffer) {
    const { data, shape, dtype, fortranOrder } = parse(buffer);
    this.complex = dtype.startsWith("c");
    // No side is under 16, so a last axis of 3 can only hold colours.
    const axes = shape.at(-1) === 3 ? [...shape] : [...shape, 1];
    if (axes.length === 3) axes.unshift(1);
    [this.items, this.height, this.width, this.channels] = axes;
    const inner = (axis) => (fortranOrder ? axes.slice(0, axis) : axes.slice(axis + 1));
    this.#strides = axes.map((_, axis) => inner(axis).reduce((a, b) => a * b, 1));
    this.#data = data;
  }

  #value(index, phase) {
    if (!this.complex) return this.#data[index];
    const [real, imaginary] = [this.#data[2 * index], this.#data[2 * index + 1]];
    return phase ? Math.atan2(imaginary, real) : Math.sqrt(real * real + imaginary * imaginary);
  }

  /** A real value keeps its sign; a complex one gives its magnitude or its `phase`. */
  at(item, row, column, channel, phase) {
    const strides = this.#strides;
    const index = item * strides[0] + row * strides[1] + column * strides[2] + channel * strides[3];
    return this.#value(index, phase);
  }

  /** Over all items, so that slices share a scale: `full`, and `auto` without outliers. */
  get ranges() {
    return (this.#ranges ??= this.#measure());
  }

  #measure() {
    const size = this.items * this.height * this.width * this.channels;
    const every = Math.ceil(size / SAMPLED_VALUES);
    const sampled = [];
    let [low, high] = [Infinity, -Infinity];
    for (let index = 0; index < size; index++) {
      const value = this.#value(index, false);
      if (!Number.isFinite(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
      if (index % every === 0) sampled.push(value);
    }
    if (low > high) [low, high] = [0, 0];
    const full = [low, high > low ? high : low + (Math.abs(low) || 1)];
    const sorted = Float64Array.from(sampled).sort();
    const auto = [0.002, 0.998].map((share) => sorted[Math.floor(share * sorted.length)]);
    // Of a few points on an empty background, the outliers are the picture.
    return { full, auto: auto[1] > auto[0] ? auto : full };
  }
}
