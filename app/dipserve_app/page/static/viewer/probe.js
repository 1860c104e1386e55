// The pixel that is read out: the one under the pointer, or one that the keyboard moves.

import { h } from "../dom.js";

export class Probe {
  marker = h("div.marker", { hidden: true });
  #point = null; // The pointer, in the window.
  #keyed = null; // The keyboard's [row, column].
  #frame;
  #canvas;
  #onpixel;

  /** `onpixel` gets the [row, column], or null. */
  constructor(frame, canvas, onpixel) {
    this.#frame = frame;
    this.#canvas = canvas;
    this.#onpixel = onpixel;
  }

  /** Follows the pointer of `event`, or nothing without one. */
  point(event) {
    this.#point = event && [event.clientY, event.clientX];
    this.#keyed = null;
    this.update();
  }

  /** The first move starts at the pointer, or else shows the pixel in the middle. */
  move(by) {
    const from = this.#keyed ?? this.#underPointer();
    const { x, y, width, height } = this.#frame.getBoundingClientRect();
    const middle = this.#position([y + height / 2, x + width / 2]).map(Math.floor);
    this.#keyed = from?.map((at, axis) => at + by[axis]) ?? middle;
    this.update();
  }

  /** Call it whenever the picture has moved or changed. */
  update() {
    this.marker.hidden = !this.#keyed;
    if (this.#keyed) this.#mark();
    this.#onpixel(this.#keyed ?? this.#underPointer());
  }

  get #sides() {
    return [this.#canvas.height, this.#canvas.width];
  }

  /** From a [y, x] in the window to the picture's rows and columns, unrounded. */
  #position([down, across]) {
    const { x, y, width } = this.#canvas.getBoundingClientRect();
    return [down - y, across - x].map((offset) => (offset * this.#canvas.width) / width);
  }

  #underPointer() {
    const pixel = this.#point && this.#position(this.#point).map(Math.floor);
    return pixel?.every((at, axis) => at >= 0 && at < this.#sides[axis]) ? pixel : null;
  }

  /** Keeps the keyboard's pixel in sight, so that panning carries it along. */
  #mark() {
    const { top, left, bottom, right } = this.#frame.getBoundingClientRect();
    const [first, last] = [this.#position([top, left]), this.#position([bottom - 1, right - 1])];
    this.#keyed = this.#keyed.map((at, axis) =>
      Math.max(
        0,
        Math.floor(first[axis]),
        Math.min(at, Math.floor(last[axis]), this.#sides[axis] - 1),
      ),
    );
    const side = this.#canvas.getBoundingClientRect().width / this.#canvas.width;
    const [y, x] = this.#keyed.map((at, axis) => `${(at - first[axis]) * side}px`);
    Object.assign(this.marker.style, { top: y, left: x, width: `${side}px`, height: `${side}px` });
  }
}
