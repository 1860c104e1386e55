// A job's report: the figures that matter first, and whatever else it holds after them.

import { h } from "../dom.js";
import { duration, number, title } from "../format.js";

const SHOWN_ELSEWHERE = ["warnings", "items", "psnr", "ssim", "baseline_psnr", "misfit_target"];

const CAPTIONS = { sigma: "Noise σ", seconds: "Time" };

function text(value) {
  if (typeof value === "number")
    return Number.isInteger(value) && value < 1e9 ? `${value}` : number(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map(text).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function describe(name, report) {
  const value = report[name];
  if (name === "seconds") return duration(value);
  const estimated = report[`${name}_estimated`];
  if (estimated !== undefined) return `${text(value)} (${estimated ? "estimated" : "given"})`;
  if (name === "misfit" && report.misfit_target) {
    return `${number(value, 3)} (target ${number(report.misfit_target, 3)})`;
  }
  return text(value);
}

export const facts = (rows) =>
  h(
    "dl.facts",
    {},
    rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

function scores({ psnr, baseline_psnr, ssim }) {
  const score = (caption, value, digits, unit = "") =>
    value != null &&
    h("p", {}, h("strong", {}, value.toFixed(digits) + unit), h("span.muted", {}, caption));
  return h(
    "div.scores",
    {},
    score("PSNR", psnr, 1, " dB"),
    score("Baseline", baseline_psnr, 1, " dB"),
    score("SSIM", ssim, 3),
  );
}

export function reportContent(report) {
  const names = Object.keys(report).filter(
    (name) =>
      report[name] !== null && !SHOWN_ELSEWHERE.includes(name) && !name.endsWith("_estimated"),
  );
  const isGroup = (name) => typeof report[name] === "object" && !Array.isArray(report[name]);
  const plain = names.filter((name) => !isGroup(name));
  return [
    scores(report),
    facts(plain.map((name) => [CAPTIONS[name] ?? title(name), describe(name, report)])),
    names
      .filter(isGroup)
      .map((name) =>
        h(
          "details",
          {},
          h("summary", {}, title(name)),
          facts(Object.entries(report[name]).map(([key, value]) => [key, text(value)])),
        ),
      ),
  ];
}
