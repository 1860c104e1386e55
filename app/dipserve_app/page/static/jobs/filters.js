// The list's filters, which are kept in its address.

import { h, segmented } from "../dom.js";
import { title } from "../format.js";
import { STATUSES } from "../status.js";

const AS_TYPED = ["status", "label", "file", "instrument"];

/** The parameters of `GET /v1/jobs` for an address. Days are the user's own, and both count. */
export function apiFilters(query) {
  const filters = [...query].filter(([name]) => AS_TYPED.includes(name));
  const midnight = (name, daysLater) => {
    const time = new Date(`${query.get(name)}T00:00`);
    time.setDate(time.getDate() + daysLater);
    return time.toJSON();
  };
  const days = [
    ["created_from", midnight("from", 0)],
    ["created_before", midnight("to", 1)],
  ];
  return [...filters, ...days.filter(([, time]) => time)];
}

export function filterControls(query, instruments, filterBy) {
  const valueOf = (name) => query.get(name) ?? "";
  const search = (name, properties, tidy) => {
    const input = h("input", {
      type: "search",
      value: valueOf(name),
      onchange: () => input.reportValidity() && filterBy(name, tidy(input.value)),
      oninput: () => input.value || filterBy(name, ""),
      ...properties,
    });
    return input;
  };
  const file = search(
    "file",
    { placeholder: "File name", "aria-label": "File name", maxLength: 255 },
    (text) => text.trim(),
  );
  const label = search(
    "label",
    {
      placeholder: "Label: name=value",
      pattern: ".+=.*",
      title: "A label's name and value, such as sample=A7",
      "aria-label": "Label",
    },
    (text) => text.trim().replace(/\s*=\s*/, "="),
  );
  const instrument = h(
    "select",
    { "aria-label": "Instrument", onchange: () => filterBy("instrument", instrument.value) },
    h("option", { value: "" }, "All instruments"),
    instruments.map((value) =>
      h("option", { value, selected: value === valueOf("instrument") }, title(value)),
    ),
  );
  const day = (name) => {
    const onchange = ({ target }) => filterBy(name, target.value);
    const input = h("input", { type: "date", max: "9999-12-30", value: valueOf(name), onchange });
    return h("label.inline.muted", {}, title(name), input);
  };
  const statuses = {
    "": "All",
    ...Object.fromEntries(STATUSES.map((each) => [each, title(each)])),
  };
  return h(
    "div.column.filters",
    { role: "search" },
    h("div.row", {}, file, label, instrument, h("div.row", {}, day("from"), day("to"))),
    segmented("Status", statuses, valueOf("status"), (value) => filterBy("status", value)),
  );
}
