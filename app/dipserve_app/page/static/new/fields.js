// The labelled controls of one section of the task.

import { fill, h, prose, uniqueId } from "../dom.js";
import { control } from "./controls.js";

export class Fields {
  element = h("div.fields");
  #entries = [];

  /** `prefix` is the section's place in the task, such as "instrument.". */
  constructor(prefix, uploads) {
    this.prefix = prefix;
    this.uploads = uploads;
  }

  show(fields, values) {
    this.#entries = fields.map((field) => this.#entry(field, values[field.name]));
    fill(
      this.element,
      this.#entries.map((entry) => entry.box),
    );
  }

  read() {
    return this.#values(({ read }) => read());
  }

  /** The values that make `show` rebuild these controls as they are. */
  save() {
    return this.#values(({ read, save = read }) => save());
  }

  #values(valueOf) {
    const values = this.#entries.map((entry) => [entry.field.name, valueOf(entry)]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }

  /** What the controls themselves find wrong, in the form of the service's errors. */
  problems() {
    return this.#entries.flatMap(({ field, problem }) => {
      const [path, message] = [this.prefix + field.name, problem?.()];
      return message ? { field: path, message: `${path}: ${message}` } : [];
    });
  }

  /** The names of the required fields that are still empty. */
  missing() {
    const empty = this.#entries.filter(({ field, read }) => field.required && read() === undefined);
    return empty.map(({ field }) => field.name);
  }

  refreshArrays() {
    for (const entry of this.#entries) entry.refresh?.();
  }

  /** Shows in each empty box the value that the service would fill in. */
  showDefaults(filled = {}) {
    for (const { field, element } of this.#entries) {
      if (element.matches("input")) element.placeholder = filled[field.name] ?? field.default ?? "";
    }
  }

  /** Puts `error` beside its field and clears the rest. Returns the input at fault, if it is here. */
  showError(error) {
    let blamed;
    for (const { field, input, notice } of this.#entries) {
      const path = this.prefix + field.name;
      const atFault = `${error?.field}.`.startsWith(`${path}.`);
      fill(notice, atFault && error.message.replace(`${path}: `, `${field.name}: `));
      input.ariaInvalid = atFault ? "true" : null;
      if (atFault) blamed = input;
    }
    return blamed;
  }

  #entry(field, value) {
    const made = control(field, value, this.uploads);
    const { element } = made;
    const input = element.querySelector("input, button") ?? element;
    const hint = h("p.hint", { id: uniqueId() }, prose(field.description));
    const notice = h("p.notice.error", { id: uniqueId() });
    input.id = uniqueId();
    input.ariaRequired = field.required;
    input.setAttribute("aria-describedby", `${notice.id} ${hint.id}`);
    const box = h(
      field.type === "object" ? "div.field.wide" : "div.field",
      { "data-field": this.prefix + field.name },
      h(
        "label",
        { htmlFor: element.matches(".column") ? undefined : input.id },
        field.name,
        field.required && h("span.required", { "aria-hidden": true }, "required"),
      ),
      element,
      notice,
      hint,
    );
    return { ...made, field, input, notice, box };
  }
}
