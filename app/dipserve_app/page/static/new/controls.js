// One control for each type in the schema. A control is `{element, read}`, and `read` gives
// undefined for a field that is left out.

import { fill, h } from "../dom.js";
import { dimensions } from "../format.js";
import { isArrayRef } from "./schema.js";

export function control(field, value, uploads) {
  if (isArrayRef(field)) return arrayChoice(field, value, uploads);
  if (field.enum) return choice(field, value, field.enum);
  if (field.type === "boolean") return choice(field, value, [true, false]);
  if (field.prefixItems) return tuple(field, value);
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
    field.default == null && h("option", { value: "" }, "Choose…"),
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
  const parts = field.prefixItems.map((item, index) => typed(item, value?.[index]));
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
  for (const entry of Object.entries(value ?? {})) addRow(...entry);
  const read = () => {
    const entries = [...rows.children]
      .map(({ children }) => [children[0].value, children[1].value])
      .filter((entry) => entry.some(Boolean));
    return entries.length ? Object.fromEntries(entries) : undefined;
  };
  return { element, read };
}

/** Also has `refresh`, to be called when the uploads change. */
function arrayChoice(field, value, uploads) {
  let chosen = value === null ? "" : value; // An earlier job's null is a choice of none.
  let suggested;
  const element = h("select", { oninput: () => (chosen = element.value) });
  const refresh = () => {
    const arrays = uploads.arrays();
    fill(
      element,
      h("option", { value: "" }, field.required ? "Choose an array…" : "None"),
      arrays.map(({ ref, caption, shape }) =>
        h("option", { value: ref }, `${caption} (${dimensions(shape)})`),
      ),
    );
    const offered = (ref) => (arrays.some((array) => array.ref === ref) ? ref : undefined);
    // A file that is still on its way could make the choice less obvious.
    if (!uploads.busy) suggested = obviousArray(field, arrays)?.ref ?? suggested;
    element.value = chosen === "" ? "" : (offered(chosen) ?? offered(suggested) ?? "");
  };
  refresh();
  return { element, refresh, read: () => element.value || undefined };
}

/**
 * The one array with the field's name or, for the measurements, the only one that none of their
 * `rivals` (the other array fields) has by name. Sizes are never a reason.
 */
function obviousArray({ name, rivals }, arrays) {
  const only = (found) => (found.length === 1 ? found[0] : undefined);
  const unclaimed = ({ names }) => rivals && !rivals.some((rival) => names.includes(rival));
  return only(arrays.filter(({ names }) => names.includes(name))) ?? only(arrays.filter(unclaimed));
}
