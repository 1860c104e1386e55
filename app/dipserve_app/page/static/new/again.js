// A past job as a draft of the form, with its task as its author would have written it.

import { get, jobPath, post } from "../api.js";
import { uploadId } from "./uploads.js";

export async function draftOfJob(id, schema, signal) {
  const job = await get(jobPath(id), signal);
  const files = [];
  const byName = (ref, field) => {
    const id = uploadId(ref);
    let file = files.find((each) => each.id === id);
    if (!file) {
      const taken = files.some(({ name }) => name === job.files[field]);
      files.push((file = { id, name: job.files[field] + (taken ? ` (${field})` : "") }));
    }
    return file.name + ref.slice(id.length);
  };
  const method = await methodAsWritten(job.task, signal);
  return { task: schema.withArrayRefs({ ...job.task, method }, byName), files };
}

/**
 * A job's task has the preset's numbers filled in, where they would override any other preset.
 * So each number goes if the service, without it, fills in the same method again.
 */
async function methodAsWritten(task, signal) {
  const numbers = Object.keys(task.method).filter((name) => typeof task.method[name] === "number");
  let method = task.method;
  // Later settings derive from earlier ones, as burn_in does from steps.
  for (const name of numbers.reverse()) {
    const without = { ...method, [name]: undefined };
    const check = await post("v1/jobs/check", { json: { ...task, method: without }, signal }).catch(
      (error) => (error.status === 422 ? null : Promise.reject(error)),
    );
    // A task that no longer passes (its upload is gone, say) keeps none of them.
    if (!check || numbers.every((each) => check.task.method[each] === task.method[each]))
      method = without;
  }
  return method;
}
