// The result in every format that the service writes.

import { download, jobPath } from "../api.js";
import { actionButton, alertBox, h, panel } from "../dom.js";

const ONE_ARRAY = ["npy", "tiff", "png"];
const ROWS = [
  ["Result", "image", ONE_ARRAY],
  ["Uncertainty", "std", ONE_ARRAY],
  ["Baseline", "baseline", ONE_ARRAY],
  ["All, with the report", null, ["npz", "h5", "mat"]],
];

export function downloadsPanel(id) {
  const alert = alertBox();
  const rows = ROWS.map(([caption, array, formats]) => {
    const buttons = formats.map((format) => {
      const query = new URLSearchParams({ format, ...(array && { array }) });
      const name = `${id}${array ? `-${array}` : ""}.${format}`;
      const save = () => download(`${jobPath(id)}/result?${query}`, name);
      return Object.assign(actionButton("button", format, alert, save), {
        ariaLabel: `${caption} as ${format}`,
      });
    });
    return [h("span.muted", {}, caption), h("div.row", {}, buttons)];
  });
  return panel("Download", h("div.downloads", {}, rows), alert);
}
