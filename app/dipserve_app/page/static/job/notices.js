// What the user must know before trusting a job's picture.

import { h } from "../dom.js";

export const noticesContent = ({ error, outcome, warnings }) => [
  error && h("p.notice.error", { role: "alert" }, error),
  outcome && h("p.notice.cancelled", {}, outcome),
  grouped(warnings).map(warningNotice),
];

/** What there is to see of a job that ended without a result. */
export function outcomeOf({ status, items }, results) {
  if (status !== "failed" && status !== "cancelled") return null;
  if (!results.length) return status === "cancelled" && "This job has no result.";
  return `The series stopped with ${results.length} of its ${items} items finished. Their results are below.`;
}

/** A series repeats a warning for each item, often with other figures. */
function grouped(warnings) {
  const parsed = [...new Set(warnings)].map((whole) => {
    const [, item, text] = whole.match(/^(?:Item (\d+): )?(.*)$/s);
    return { whole, item, text };
  });
  const kind = ({ item, text }) => (item ? text.replace(/\d[\d.,e+-]*/g, "#") : text);
  return [...Map.groupBy(parsed, kind).values()];
}

function warningNotice(group) {
  const [{ whole, text }] = group;
  if (group.length === 1) return h("p.notice.warning", {}, whole);
  const items = `Items ${runs(group.map(({ item }) => Number(item)))}`;
  if (group.every((each) => each.text === text)) {
    return h("p.notice.warning", {}, `${items}: ${text}`);
  }
  return h(
    "details.notice.warning",
    {},
    h("summary", {}, `${items}, such as the first: ${text}`),
    group.map((each) => h("p", {}, each.whole)),
  );
}

/** [0, 1, 2, 5] gives "0–2, 5". */
function runs(numbers) {
  const found = [];
  for (const number of numbers) {
    if (found.at(-1)?.at(-1) === number - 1) found.at(-1)[1] = number;
    else found.push([number]);
  }
  return found.map((run) => run.join("–")).join(", ");
}
