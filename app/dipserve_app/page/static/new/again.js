// A past job's task, as its author would have written it.

import { get, jobPath, post } from "../api.js";

/**
 * A job's task has the preset's numbers filled in, where they would override any other preset.
 * So each number goes if the service, without it, fills in the same method again.
 */
export async function taskOfJob(id, signal) {
  const { task } = await get(jobPath(id), signal);
  const numbers = Object.keys(task.method).filter((name) => typeof task.method[name] === "number");
  let method = task.method;
  // Later settings derive from earlier ones, as burn_in does from steps.
  for (const name of numbers.reverse()) {
    const without = { ...method, [name]: undefined };
    const check = await post("v1/jobs/check", { json: { ...task, method: without }, signal }).catch(
      () => null,
    );
    // A task that no longer passes (its upload is gone, say) keeps none of them.
    if (!check || numbers.every((each) => check.task.method[each] === task.method[each]))
      method = without;
  }
  return { ...task, method };
}
