// Keeps a view up to date. Event streams would use up a browser's six connections in six tabs.

import { fill } from "./dom.js";

const RETRY_MS = 2000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Gives a function that polls as `poll` does, and ends the polling that it began before. */
export function poller(alert, signal) {
  let current = new AbortController();
  return (refresh) => {
    current.abort();
    const turn = AbortSignal.any([signal, (current = new AbortController()).signal]);
    return poll(() => refresh(turn), alert, turn);
  };
}

/**
 * Calls `refresh` until `signal` aborts, or until it returns no delay (in milliseconds).
 * Failures go into `alert`; those that may pass, such as a restart of the service, are retried.
 */
export async function poll(refresh, alert, signal) {
  while (!signal.aborted) {
    let delay;
    try {
      delay = await refresh();
      if (!signal.aborted) fill(alert);
    } catch (error) {
      if (signal.aborted) return;
      const lasting = error.status >= 400 && error.status < 500;
      fill(alert, lasting ? error.message : `${error.message} Trying again…`);
      if (!lasting) delay = RETRY_MS;
    }
    if (!delay) return;
    await sleep(delay);
    await new Promise(requestAnimationFrame); // A hidden tab waits here.
  }
}
