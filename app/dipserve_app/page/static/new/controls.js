// One control for each type in the schema. A control is `{element, read}`, and `read` gives
// undefined for a field that is left out. It may also have `problem`, which says why it cannot be
// sent, and `save`, which gives the value to rebuild it from, where that is not what it reads.

import { h } from "../dom.js";
import { arrayChoice } from "./array-choice.js";
import { isArrayRef } from "./schema.js";

export function control(field, value, uploads) {
  if (isArrayRef(field)) return arrayChoice(field, value, uploads);
  if (field.enum) return choice(field, value, field.enum);
  if (field.type === "boolean") return choice(field, value, [true, false]);
  if (field.type === "array") return tuple(field, value);
  if (field.type === "object") return pairs(value);
  return typed(field, value);
}

function typed(field, value) {
  const element = h("input", {
    type: "text",
    value: value ?? "",
    placeholder: field.default ?? "",
    autocomplete: "off",
  });
  const read = () => {
    const text = element.value.trim();
    if (text === "") return undefined;
    // What is no number goes as typed, for the service to name; so does one that would be rounded.
    const exact = field.type === "integer" ? Number.isSafeInteger : Number.isFinite;
    return field.type !== "string" && exact(Number(text)) ? Number(text) : text;
  };
  return { element, read };
}

function choice(field, value, options) {
  const element = h(
    "select",
    {},
    field.default == null &&
      h("option", { value: "" }, field.required ? "Choose…" : "Found from the data"),
    options.map((option) =>
      h("option", { selected: option === (value ?? field.default) }, `${option}`),
    ),
  );
  // A default is left out, which keeps the curl call short.
  const read = () =>
    options.find((option) => `${option}` === element.value && option !== field.default);
  return { element, read };
}

function tuple(field, value) {
  const items = field.prefixItems ?? Array(field.maxItems).fill(field.items);
  const parts = items.map((item, index) => typed(item, value?.[index]));
  parts.forEach(({ element }, index) => (element.ariaLabel = `${field.name} ${index}`));
  const read = () => {
    const values = parts.map((part) => part.read() ?? "");
    return values.some((each) => each !== "") ? values : undefined;
  };
  return {
    element: h(
      "div.parts",
      {},
      parts.map((part) => part.element),
    ),
    read,
  };
}

function pairs(value) {
  const rows = h("div.column");
  const addRow = (name, text) => {
    const input = (label, value) =>
      h("input", { type: "text", value, placeholder: label, "aria-label": `Label ${label}` });
    const remove = () => {
      row.remove();
      add.focus();
      element.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const row = h(
      "div.parts",
      {},
      input("name", name),
      input("value", text),
      h("button.quiet", { type: "button", onclick: remove, "aria-label": "Remove label" }, "×"),
    );
    return rows.appendChild(row);
  };
  const add = h(
    "button",
    { type: "button", onclick: () => addRow("", "").firstChild.focus() },
    "Add a label",
  );
  const element = h("div.column", {}, rows, add);
  for (const entry of Array.isArray(value) ? value : Object.entries(value ?? {})) addRow(...entry);
  const save = () =>
    [...rows.children]
      .map(({ children }) => [children[0].value.trim(), children[1].value.trim()])
      .filter((entry) => entry.some(Boolean));
  const problem = () => {
    const repeated = save()
      .map(([name]) => name)
      .find((name, index, names) => names.indexOf(name) < index);
    return repeated && `"${repeated}" is there twice, and a name holds one value. Rename one.`;
  };
  const read = () => (save().length ? Object.fromEntries(save()) : undefined);
  return { element, read, save, problem };
}
