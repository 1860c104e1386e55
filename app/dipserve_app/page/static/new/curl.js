// The curl call that submits the same job as the form.

import { actionButton } from "../action.js";
import { alertBox, fill, h, panel, prose } from "../dom.js";
import { apiKey } from "../key.js";

const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** curl would escape these characters in a part's name, which the task then would not match. */
const sentAs = (name) => name.replace(/["\\\r\n]/g, "_");

function filePart(name) {
  if (/^\w[\w.-]*$/.test(name)) return `-F files=@${name}`;
  // Unquoted, curl's -F would read the commas and semicolons of a name as its own syntax.
  const path = `"./${name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${quote(`files=@${path};filename="${sentAs(name)}"`)}`;
}

function curlCommand(task, schema, uploads) {
  const files = new Set();
  const local = schema.withArrayRefs(task, (ref) => {
    const file = uploads.localFile(ref);
    file?.names.forEach((name) => files.add(name));
    return file ? sentAs(file.names[0]) + file.array : ref;
  });
  const json = quote(
    JSON.stringify(local, null, 2).replace(/\[[\s\d,]+\]/g, (list) => list.replace(/\n\s*/g, "")),
  );
  const body = files.size
    ? [...[...files].map(filePart), `--form-string task=${json}`]
    : ["-H 'Content-Type: application/json'", `-d ${json}`];
  const key = apiKey() ? ['-H "Authorization: Bearer $DIPSERVE_API_KEY"'] : [];
  return [`curl ${quote(new URL("v1/jobs", location).href)}`, ...key, ...body].join(" \\\n  ");
}

/** `show` takes the task, or nothing while there is none. */
export function curlPanel(schema, uploads) {
  const call = h("pre", { tabIndex: 0, "aria-label": "curl call" });
  const copied = h("span.muted", { role: "status" });
  const alert = alertBox();
  const copy = actionButton("button", "Copy", alert, async () => {
    getSelection().selectAllChildren(call);
    // Over plain HTTP there is no clipboard API, but the older command works.
    if (navigator.clipboard) await navigator.clipboard.writeText(call.textContent);
    else if (!document.execCommand("copy")) throw new Error("Copy the selected text by hand.");
    fill(copied, "Copied");
  });
  const keyHint = "First put your key into the shell: `export DIPSERVE_API_KEY=…`";
  const element = panel(
    "The same with curl",
    apiKey() && h("p.hint", {}, prose(keyHint)),
    call,
    h("div.row", {}, copy, copied),
    alert,
  );
  function show(task) {
    element.hidden = !task;
    fill(call, task && curlCommand(task, schema, uploads));
    fill(copied);
    fill(alert);
  }
  return { element, show };
}
