// The whole task as a form: instrument, noise, method and the rest.

import { fill, h, panel, prose, uniqueId } from "../dom.js";
import { title } from "../format.js";
import { Fields } from "./fields.js";
import { fieldsOf, isArrayRef } from "./schema.js";

export class TaskForm {
  #kinds = {};
  #methodChoice = h("div");
  #sections;
  #schema;

  constructor(schema, uploads, task) {
    this.#schema = schema;
    const fields = (prefix) => new Fields(prefix, uploads);
    const { instrument, method, noise, top } = (this.#sections = {
      instrument: fields("instrument."),
      method: fields("method."),
      noise: fields("noise."),
      top: fields(""),
    });
    noise.show(fieldsOf(schema.section("noise")), task.noise ?? {});
    top.show(fieldsOf(schema.task), task);
    if (task.instrument) this.#pickInstrument(task.instrument, task.method);
    const later = [
      panel("Noise", h("p.hint", {}, schema.section("noise").description), noise.element),
      panel("Method", this.#methodChoice, method.element),
      panel("Options", top.element),
    ];
    const rest = h("div.column", { hidden: !task.instrument }, later);
    const instruments = this.#kindChoice("instrument", schema.instruments, (kind) => {
      this.#pickInstrument({ kind }, this.read().method);
      rest.hidden = false;
    });
    this.elements = [panel("Instrument", instruments, instrument.element), rest];
  }

  read() {
    const { instrument, method, noise, top } = this.#sections;
    const noiseValues = noise.read();
    return {
      instrument: { kind: this.#kinds.instrument, ...instrument.read() },
      ...(Object.keys(noiseValues).length && { noise: noiseValues }),
      method: { kind: this.#kinds.method, ...method.read() },
      ...top.read(),
    };
  }

  get hasInstrument() {
    return this.#kinds.instrument !== undefined;
  }

  /** What the user has yet to give before a check makes sense. */
  missing() {
    return this.hasInstrument ? this.#sections.instrument.missing() : ["an instrument"];
  }

  refreshArrays() {
    for (const section of Object.values(this.#sections)) section.refreshArrays();
  }

  showDefaults(filledTask) {
    for (const name of ["instrument", "method"])
      this.#sections[name].showDefaults(filledTask?.[name]);
  }

  /** Returns the input at fault, if the error names one. */
  showError(error) {
    return Object.values(this.#sections)
      .map((section) => section.showError(error))
      .find(Boolean);
  }

  #pickInstrument(values, method) {
    const fields = fieldsOf(this.#schema.section("instrument", values.kind));
    const [measurements, ...rivals] = [...fields, ...fieldsOf(this.#schema.task)].filter(
      isArrayRef,
    );
    // Where a second array is required, a lone one could be either.
    if (!rivals.some(({ required }) => required))
      measurements.rivals = rivals.map(({ name }) => name);
    this.#kinds.instrument = values.kind;
    this.#sections.instrument.show(fields, values);
    const methods = this.#schema.methods[values.kind];
    this.#pickMethod(methods.includes(method?.kind) ? method : { kind: methods[0] });
    const pick = (kind) => this.#pickMethod({ kind, preset: this.read().method.preset });
    fill(this.#methodChoice, this.#kindChoice("method", methods, pick));
  }

  #pickMethod(values) {
    this.#kinds.method = values.kind;
    this.#sections.method.show(fieldsOf(this.#schema.section("method", values.kind)), values);
  }

  #kindChoice(section, kinds, pick) {
    const name = uniqueId();
    return h(
      "div.choices",
      {
        role: "radiogroup",
        "aria-label": title(section),
        oninput: ({ target }) => pick(target.value),
      },
      kinds.map((kind) =>
        h(
          "label.choice",
          {},
          h("input", { type: "radio", name, value: kind, checked: kind === this.#kinds[section] }),
          h("strong", {}, title(kind)),
          h("span.hint", {}, prose(this.#schema.section(section, kind).description)),
        ),
      ),
    );
  }
}
