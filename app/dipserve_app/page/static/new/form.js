// The whole task as a form: instrument, noise, method and the rest.

import { fill, h, panel, prose, uniqueId } from "../dom.js";
import { title } from "../format.js";
import { Fields } from "./fields.js";
import { fieldsOf } from "./schema.js";

export class TaskForm {
  #kinds = {};
  #methodChoice = h("div");
  #sections;
  #schema;
  #setAside;

  /** `task` is as `save` gives it. */
  constructor(schema, uploads, task) {
    this.#schema = schema;
    this.#setAside = task.setAside ?? { instrument: {}, method: {} };
    const fields = (prefix) => new Fields(prefix, uploads);
    const { instrument, method, noise, top } = (this.#sections = {
      instrument: fields("instrument."),
      method: fields("method."),
      noise: fields("noise."),
      top: fields(""),
    });
    noise.show(fieldsOf(schema.section("noise")), task.noise ?? {});
    top.show(fieldsOf(schema.task), task);
    if (task.instrument) {
      this.#pickMethod(task.method);
      this.#pickInstrument(task.instrument);
    }
    const later = [
      panel("Noise", h("p.hint", {}, schema.section("noise").description), noise.element),
      panel("Method", this.#methodChoice, method.element),
      panel("Options", top.element),
    ];
    const rest = h("div.column", { hidden: !task.instrument }, later);
    const instruments = this.#kindChoice("instrument", schema.instruments, (kind) => {
      this.#pickInstrument(this.#switchTo("instrument", kind));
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

  /** The task as typed, with its arrays by name, and what was typed for other kinds. */
  save() {
    const { noise, top } = this.#sections;
    const [instrument, method] = ["instrument", "method"].map((name) => this.#saved(name));
    return { instrument, method, noise: noise.save(), ...top.save(), setAside: this.#setAside };
  }

  /** The first fault that shows without asking the service. */
  problem() {
    return Object.values(this.#sections).flatMap((section) => section.problems())[0];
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

  #saved(section) {
    return (
      this.#kinds[section] && { kind: this.#kinds[section], ...this.#sections[section].save() }
    );
  }

  /** The values for another `kind`: those that it had before, and those that carry over. */
  #switchTo(section, kind) {
    const old = this.#saved(section);
    if (!old) return { kind };
    const earlier = this.#setAside[section][kind];
    this.#setAside[section][old.kind] = old;
    if (section === "method") return { ...earlier, kind, preset: old.preset };
    const [from, to] = [old.kind, kind].map((each) => this.#schema.instrumentFields(each));
    const alike = (a, b) => a.name === b.name && a.type === b.type;
    const shared = to.filter((field) => from.some((other) => alike(field, other)));
    const carried = Object.fromEntries(shared.map(({ name }) => [name, old[name]]));
    // Whoever picked the wrong instrument still means the same measurements.
    if (from[0].coherent === to[0].coherent) carried[to[0].name] = old[from[0].name];
    return { ...carried, ...earlier, kind };
  }

  #pickInstrument(values) {
    this.#kinds.instrument = values.kind;
    this.#sections.instrument.show(this.#schema.instrumentFields(values.kind), values);
    const methods = this.#schema.methods[values.kind];
    const pick = (kind) => this.#pickMethod(this.#switchTo("method", kind));
    if (!methods.includes(this.#kinds.method)) pick(methods[0]);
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
