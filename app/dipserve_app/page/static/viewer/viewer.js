// A job's pictures, with the controls that choose among them.

import { request } from "../api.js";
import { fill, h, segmented } from "../dom.js";
import { dimensions, number } from "../format.js";
import { CYCLIC, GREY, HEAT, paint } from "./paint.js";
import { Picture } from "./picture.js";
import { Stage } from "./stage.js";
import { WindowControl } from "./window.js";

const LAYERS = { image: "Result", compare: "Compare", baseline: "Baseline", std: "Uncertainty" };
const PHASE_RANGES = { full: [-Math.PI, Math.PI], auto: [-Math.PI, Math.PI] };

export class Viewer {
  #choice = { layer: "image", part: "magnitude", array: "mean", item: 0, step: null };
  #steps = []; // Of the samples. The choice of no step follows the newest picture.
  #finished = false;
  #pictures = new Map();
  #draws = 0;
  #shown;
  #path;
  #samplesPath;
  #signal;
  #ui;

  constructor(jobPath, signal) {
    this.#path = jobPath;
    this.#signal = signal;
    const ui = (this.#ui = this.#buildControls());
    ui.timeline = h(
      "div.control-row",
      {},
      h("span.caption", {}, "Step"),
      ui.step,
      ui.stepName,
      ui.arrays,
    );
    ui.stack = h("div.control-row", {}, h("span.caption", {}, "Item"), ui.item, ui.itemName);
    ui.below = h("div.viewer-controls", { hidden: true }, ui.timeline, ui.stack, ui.window.element);
    ui.parts.hidden = true;
    this.element = h(
      "section.panel.viewer",
      { "aria-label": "Image" },
      h("div.toolbar", {}, ui.layers, ui.parts, ui.stage.controls),
      ui.stage.element,
      h("div.readout", {}, ui.size, ui.readout),
      ui.below,
    );
  }

  /** The job at `samplesPath` has samples at `steps`; `emptyMessage` stands in for a picture. */
  async update({ samplesPath, steps, finished, emptyMessage }) {
    if (samplesPath !== this.#samplesPath) this.#pictures.clear(); // A series has moved on.
    if (!steps.includes(this.#choice.step)) this.#choice.step = null;
    this.#samplesPath = samplesPath;
    this.#steps = steps;
    this.#finished = finished;
    for (const input of this.#ui.layers.querySelectorAll("input")) {
      input.disabled = !finished && input.value !== "image";
    }
    this.#showTimeline();
    if (!finished && !steps.length) this.#ui.stage.message = emptyMessage;
    else if (finished || this.#wanted().url !== this.#shown?.url) await this.#draw();
  }

  #buildControls() {
    const redraw = () => this.#draw().catch((error) => (this.#ui.stage.message = error.message));
    const choose = (name) => (value) => {
      this.#choice[name] = value;
      this.#showTimeline();
      redraw();
    };
    const slider = (name, onchange) =>
      h("input", {
        type: "range",
        value: 0,
        "aria-label": name,
        oninput: ({ target }) => onchange(target),
      });
    return {
      stage: new Stage((pixel) => this.#read(pixel), this.#signal),
      window: new WindowControl(redraw),
      layers: segmented("Layer", LAYERS, "image", choose("layer")),
      parts: segmented(
        "Part",
        { magnitude: "Magnitude", phase: "Phase" },
        "magnitude",
        choose("part"),
      ),
      arrays: segmented("Preview", { mean: "Estimate", image: "Sample" }, "mean", choose("array")),
      step: slider("Step", ({ value, max }) =>
        choose("step")(value === max ? null : this.#steps[value]),
      ),
      item: slider("Item", ({ valueAsNumber }) => choose("item")(valueAsNumber)),
      stepName: h("span.position"),
      itemName: h("span.position"),
      size: h("span"),
      readout: h("span.pixel"),
    };
  }

  #resultUrl(array) {
    return `${this.#path}/result?format=npy&array=${array}`;
  }

  /** The picture to show, and its step if it is a sample. */
  #wanted() {
    const { layer, array } = this.#choice;
    if (layer === "std" || layer === "baseline") return { url: this.#resultUrl(layer) };
    const step = this.#choice.step ?? (this.#finished ? null : this.#steps.at(-1));
    if (step === null) return { url: this.#resultUrl("image") };
    return { url: `${this.#samplesPath}/samples/${step}?format=npy&array=${array}`, step };
  }

  #load(url) {
    if (!this.#pictures.has(url)) {
      const loading = request(url, { signal: this.#signal })
        .then(async (response) => new Picture(await response.arrayBuffer()))
        .catch((error) => {
          this.#pictures.delete(url);
          throw error;
        });
      this.#pictures.set(url, loading);
    }
    return this.#pictures.get(url);
  }

  async #draw() {
    const turn = ++this.#draws;
    const { layer } = this.#choice;
    if (!this.#finished && !this.#steps.length) return;
    const { url } = this.#wanted();
    this.element.ariaBusy = "true";
    try {
      const [picture, baseline, scale] = await Promise.all([
        this.#load(url),
        layer === "compare" && this.#load(this.#resultUrl("baseline")),
        // The result sets the window of the baseline and the samples too, for a fair comparison.
        this.#load(this.#finished && layer !== "std" ? this.#resultUrl("image") : url),
      ]);
      if (turn !== this.#draws) return;
      this.#shown = { url, picture, baseline };
      this.#paint(scale.ranges);
    } finally {
      if (turn === this.#draws) this.element.ariaBusy = null;
    }
  }

  #paint(ranges) {
    const ui = this.#ui;
    const { picture, baseline } = this.#shown;
    const { layer, part, item } = this.#choice;
    const phase = picture.complex && part === "phase";
    const colours = layer === "std" ? HEAT : phase ? CYCLIC : GREY;
    const quantity = layer === "std" ? "std" : phase ? "phase" : "value";
    const window = ui.window.show(quantity, phase ? PHASE_RANGES : ranges, colours);
    paint(ui.stage.canvas, picture, { item, phase, colours, window });
    if (baseline) paint(ui.stage.overlay, baseline, { item, phase, colours, window });
    ui.stage.comparing = Boolean(baseline);
    ui.stage.message = null;
    ui.stage.place();
    ui.below.hidden = false;
    ui.parts.hidden = !picture.complex;
    ui.stack.hidden = picture.items === 1;
    ui.item.max = picture.items - 1;
    fill(ui.itemName, `${item} of 0–${picture.items - 1}`);
    const kind = picture.complex ? "complex" : picture.channels === 3 ? "RGB" : "real";
    const meaning = layer === "std" ? "error bar of each pixel, in the result's units" : kind;
    fill(ui.size, `${dimensions([picture.height, picture.width])}, ${meaning}`);
  }

  #showTimeline() {
    const { timeline, step: slider, stepName, arrays } = this.#ui;
    const { step } = this.#wanted();
    timeline.hidden = !this.#steps.length;
    timeline.inert = ["std", "baseline"].includes(this.#choice.layer);
    arrays.inert = step === undefined;
    slider.max = this.#steps.length - (this.#finished ? 0 : 1);
    slider.value = this.#choice.step === null ? slider.max : this.#steps.indexOf(this.#choice.step);
    const live = this.#choice.step === null && step !== undefined;
    slider.ariaValueText = step === undefined ? "Final" : `${step}${live ? ", newest" : ""}`;
    fill(stepName, slider.ariaValueText);
  }

  #read(pixel) {
    if (!pixel || !this.#shown) return void fill(this.#ui.readout);
    const describe = (picture) => {
      const at = (channel, phase) =>
        number(picture.at(this.#choice.item, ...pixel, channel, phase));
      if (picture.complex) return `${at(0, false)} ∠ ${at(0, true)} rad`;
      return Array.from({ length: picture.channels }, (_, channel) => at(channel)).join(", ");
    };
    const { picture, baseline } = this.#shown;
    const beside = baseline ? ` (baseline ${describe(baseline)})` : "";
    fill(this.#ui.readout, `[${pixel.join(", ")}] ${describe(picture)}${beside}`);
  }
}
