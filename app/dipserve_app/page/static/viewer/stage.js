// The frame in which a picture is zoomed and panned, with a second picture wiped over it.

import { fill, h } from "../dom.js";

const MAX_SCREEN_PIXELS = 64; // For one pixel of the picture.
const ZOOM_STEP = 1.5;
const PAN_STEP = 40;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class Stage {
  canvas = h("canvas.front", { width: 0, height: 0, role: "img", "aria-label": "Reconstruction" });
  overlay = h("canvas", { role: "img", "aria-label": "Baseline" });
  #message = h("p.stage-message");
  #percent = h("output", { "aria-label": "Zoom", "aria-live": "off" });
  #wipe = h("div.wipe", { hidden: true });
  #zoom = 1; // Relative to the size that fits.
  #pan = [0, 0]; // The picture's centre from the frame's, in screen pixels.

  /** `onpoint` gets the [row, column] under the pointer, or null. */
  constructor(onpoint, signal) {
    this.#buildWipe();
    const label = "Image. Plus and minus zoom, the arrows pan, 0 fits.";
    this.element = h(
      "div.stage",
      { tabIndex: 0, role: "group", "aria-label": label },
      this.canvas,
      this.#wipe,
      this.#message,
    );
    const button = (caption, name, onclick) =>
      h("button", { "aria-label": name, onclick }, caption);
    this.controls = h(
      "div.zoom",
      {},
      button("−", "Zoom out", () => this.#zoomBy(1 / ZOOM_STEP)),
      this.#percent,
      button("+", "Zoom in", () => this.#zoomBy(ZOOM_STEP)),
      button("Fit", "Fit", () => this.#zoomBy(0)),
    );
    this.#listen(onpoint);
    const observer = new ResizeObserver(() => this.place());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  set comparing(on) {
    this.#wipe.hidden = !on;
  }

  set message(text) {
    fill(this.#message, text);
  }

  /** Lays the canvases out; call it after painting them. */
  place() {
    const size = [this.canvas.width, this.canvas.height];
    const frame = [this.element.clientWidth, this.element.clientHeight];
    if (!size[0] || !frame[0]) return;
    const scale = this.#fit() * this.#zoom;
    this.#pan = this.#pan.map((offset, axis) => {
      const slack = Math.max(0, (size[axis] * scale - frame[axis]) / 2);
      return clamp(offset, -slack, slack);
    });
    const [x, y] = this.#pan.map((offset, axis) => offset + (frame[axis] - size[axis] * scale) / 2);
    for (const { style } of [this.canvas, this.overlay]) {
      style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
      style.imageRendering = scale >= 1 ? "pixelated" : "auto";
    }
    this.element.classList.toggle("zoomed", this.#zoom > 1);
    this.#percent.value = `${Math.round(100 * scale)}%`;
  }

  #fit() {
    const { clientWidth, clientHeight } = this.element;
    return Math.min(clientWidth / this.canvas.width, clientHeight / this.canvas.height);
  }

  /** The point `about`, counted from the frame's centre, stays where it is. */
  #zoomBy(factor, about = [0, 0]) {
    const zoom = clamp(this.#zoom * factor, 1, MAX_SCREEN_PIXELS / this.#fit());
    this.#pan = this.#pan.map((at, axis) => about[axis] + ((at - about[axis]) * zoom) / this.#zoom);
    this.#zoom = zoom;
    this.place();
  }

  #panBy(...moved) {
    this.#pan = this.#pan.map((offset, axis) => offset + moved[axis]);
    this.place();
  }

  #buildWipe() {
    const oninput = ({ target }) => this.#wipe.style.setProperty("--split", `${target.value}%`);
    fill(
      this.#wipe,
      h("span.tag.right", {}, "Result"),
      h("div.wiped", {}, this.overlay, h("span.tag", {}, "Baseline")),
      h("input", {
        type: "range",
        min: 0,
        max: 100,
        step: 0.5,
        value: 50,
        oninput,
        "aria-label": "Divider",
      }),
    );
  }

  #listen(onpoint) {
    const stage = this.element;
    const fromCentre = (event) => {
      const { x, y, width, height } = stage.getBoundingClientRect();
      return [event.clientX - x - width / 2, event.clientY - y - height / 2];
    };
    let last;
    stage.onpointerdown = (event) => {
      if (event.target.matches("input")) return;
      stage.setPointerCapture(event.pointerId);
      last = event;
      onpoint(this.#pixelAt(event));
    };
    stage.onpointermove = (event) => {
      if (stage.hasPointerCapture(event.pointerId) && event.pointerId === last.pointerId) {
        this.#panBy(event.clientX - last.clientX, event.clientY - last.clientY);
        last = event;
      }
      onpoint(this.#pixelAt(event));
    };
    stage.onmouseleave = () => onpoint(null);
    stage.ondblclick = (event) => this.#zoomBy(ZOOM_STEP ** 2, fromCentre(event));
    stage.onwheel = (event) => {
      // Until the image is clicked, the wheel scrolls the page. A touchpad's pinch sets ctrlKey.
      if (!event.ctrlKey && document.activeElement !== stage) return;
      event.preventDefault();
      this.#zoomBy(2 ** (-event.deltaY / 300), fromCentre(event));
    };
    stage.onkeydown = (event) => {
      if (event.target !== stage || event.ctrlKey || event.metaKey || event.altKey) return;
      const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
      if (factor !== undefined) this.#zoomBy(factor);
      else if (event.key in ARROWS) this.#panBy(...ARROWS[event.key].map((way) => way * PAN_STEP));
      else return;
      event.preventDefault();
    };
  }

  #pixelAt(event) {
    const { x, y, width, height } = this.canvas.getBoundingClientRect();
    const [down, across] = [(event.clientY - y) / height, (event.clientX - x) / width];
    if (!(down >= 0 && down < 1 && across >= 0 && across < 1)) return null;
    return [Math.floor(down * this.canvas.height), Math.floor(across * this.canvas.width)];
  }
}
