// Reads the task's JSON Schema, so that the form needs to know no instrument or method by name.

import { get } from "../api.js";

export class TaskSchema {
  static async load(signal) {
    return Object.assign(new TaskSchema(), await get("page/schema", signal));
  }

  /** The instruments' kinds. */
  get instruments() {
    return Object.keys(this.methods);
  }

  /** One section of the task; `kind` picks among the instruments or the methods. */
  section(name, kind) {
    const { $ref, discriminator } = this.task.properties[name];
    return this.task.$defs[($ref ?? discriminator.mapping[kind]).split("/").at(-1)];
  }

  /** The first holds the measurements, and has what `arrayChoice` needs to pick an array. */
  instrumentFields(kind) {
    const fields = fieldsOf(this.section("instrument", kind));
    const [measurements, ...rivals] = [...fields, ...fieldsOf(this.task)].filter(isArrayRef);
    measurements.coherent = this.coherent.includes(kind);
    // Where a second array is required, a lone one could be either.
    if (!rivals.some(({ required }) => required))
      measurements.rivals = rivals.map(({ name }) => name);
    return fields;
  }

  /** The arrays that `task` names. */
  arrayRefs(task) {
    const refs = [];
    this.withArrayRefs(task, (ref) => refs.push(ref));
    return refs;
  }

  /** A copy of `task` with each array's name, and its field's, passed through `rename`. */
  withArrayRefs(task, rename) {
    const renamed = (section, values) => {
      const named = fieldsOf(section).filter((field) => isArrayRef(field) && values[field.name]);
      return {
        ...values,
        ...Object.fromEntries(named.map(({ name }) => [name, rename(values[name], name)])),
      };
    };
    const instrument = renamed(this.section("instrument", task.instrument.kind), task.instrument);
    return renamed(this.task, { ...task, instrument });
  }
}

/** The plain fields of `section`, the required first, each as `{name, required, ...its schema}`. */
export function fieldsOf(section) {
  return Object.entries(section.properties)
    .filter(([, field]) => !(field.$ref || field.discriminator || field.const))
    .map(([name, { anyOf = [], ...field }]) => ({
      ...anyOf.find((option) => option.type !== "null"),
      ...field,
      name,
      required: section.required?.includes(name) ?? false,
    }))
    .sort((a, b) => b.required - a.required || isArrayRef(b) - isArrayRef(a));
}

export const isArrayRef = (field) => field.format === "array-ref";
