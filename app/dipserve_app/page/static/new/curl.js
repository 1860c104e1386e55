// The curl call that submits the same job as the form.

const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** `files` are the names of local files that the task refers to. */
export function curlCommand(task, files, keyed) {
  const json = quote(
    JSON.stringify(task, null, 2).replace(/\[[\s\d,]+\]/g, (list) => list.replace(/\n\s*/g, "")),
  );
  // Unquoted, curl's -F would read the commas and semicolons of a name as its own syntax.
  const part = (name) =>
    /^[\w.-]+$/.test(name) ? `files=@${name}` : quote(`files=@"${name.replace(/["\\]/g, "\\$&")}"`);
  const body = files.length
    ? [...files.map((name) => `-F ${part(name)}`), `--form-string task=${json}`]
    : ["-H 'Content-Type: application/json'", `-d ${json}`];
  const key = keyed ? ['-H "Authorization: Bearer $DIPSERVE_API_KEY"'] : [];
  return [`curl ${quote(new URL("v1/jobs", location).href)}`, ...key, ...body].join(" \\\n  ");
}
