// A job's report: the figures that matter first, and whatever else it holds after them.

import { h } from "../dom.js";
import { duration, number, plural, title } from "../format.js";

const SCORES = [
  ["expected_rmse", "Expected error", (value) => number(value, 2)],
  ["psnr", "PSNR", (value) => `${value.toFixed(1)} dB`],
  ["baseline_psnr", "Baseline", (value) => `${value.toFixed(1)} dB`],
  ["ssim", "SSIM", (value) => value.toFixed(3)],
];
const SHOWN_ELSEWHERE = ["warnings", "misfit_target", ...SCORES.map(([name]) => name)];
const CAPTIONS = {
  sigma: "Noise σ",
  alpha: "Photon noise α",
  seconds: "Time",
  saturated: "Saturated values",
};
const POOR_FIT = "does not explain the data";

function text(value) {
  if (typeof value === "number")
    return Number.isInteger(value) && value < 1e9 ? `${value}` : number(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map(text).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function describe(name, values) {
  const value = values[name];
  if (name === "seconds") return duration(value);
  if (name === "correlation_length") return `${number(value, 2)} pixels`;
  const estimated = values[`${name}_estimated`];
  if (estimated !== undefined) return `${text(value)} (${estimated ? "estimated" : "given"})`;
  return text(value);
}

export const facts = (rows) =>
  h(
    "dl.facts",
    {},
    rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

const row = (name, values) => [CAPTIONS[name] ?? title(name), describe(name, values)];

const present = (values) => Object.keys(values).filter((name) => values[name] !== null);

function verdict({ warnings, expected_rmse }) {
  if (warnings.some((warning) => warning.includes(POOR_FIT))) {
    return h(
      "p.notice.verdict.failed",
      {},
      "Poor fit: do not rely on this image. See the warning.",
    );
  }
  // A report without an expected error comes from a version that had no such check.
  if (expected_rmse === undefined) return null;
  return h("p.notice.verdict.succeeded", {}, "Passed the data check: the model explains the data.");
}

function scores(report) {
  const score = ([name, caption, format]) =>
    report[name] != null &&
    h("p", {}, h("strong", {}, format(report[name])), h("span.muted", {}, caption));
  return h("div.scores", {}, SCORES.map(score));
}

/** The rows of a part that is folded away. */
function groupRows(name, group) {
  if (name === "stages") return group.map((stage) => [title(stage.name), duration(stage.seconds)]);
  return present(group).map((key) =>
    ["noise", "grid"].includes(name) ? row(key, group) : [key, text(group[key])],
  );
}

function details(report) {
  const names = present(report).filter(
    (name) => !SHOWN_ELSEWHERE.includes(name) && !name.endsWith("_estimated"),
  );
  const isGroup = (name) =>
    name === "stages" || (typeof report[name] === "object" && !Array.isArray(report[name]));
  const group = (name) =>
    h("details", {}, h("summary", {}, title(name)), facts(groupRows(name, report[name])));
  return [
    facts(names.filter((name) => !isGroup(name)).map((name) => row(name, report))),
    names.filter(isGroup).map(group),
  ];
}

export const reportContent = (report) => [
  verdict(report),
  scores(report),
  report.expected_rmse != null &&
    h("p.hint", {}, "The expected error is the job's own estimate: RMS, in the result's units."),
  details(report),
];

/** The rest of a series' report is its first item's, so only these stand for the whole. */
export function seriesContent(report) {
  const means = ["sigma", "looks", "misfit"].filter((name) => report[name] != null);
  return [
    verdict(report),
    h("h3", {}, `Averages over ${plural(report.items.length, "item")}`),
    scores(report),
    facts([...means.map((name) => row(name, report)), ["Total time", duration(report.seconds)]]),
  ];
}
