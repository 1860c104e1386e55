// Buttons that ask something of the service, and what they say when that fails.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { poll } from "./poll.js";

/** Puts `error` into `alert`. An outage is reported only for as long as it lasts. */
function showFailure(alert, error) {
  const text = new Text(error.message);
  fill(alert, text);
  if (!error.outage) return;
  const probe = async () => {
    if (text.isConnected) await get("v1/workers");
    text.data = "That did not get through. The service is back, so try again.";
  };
  poll(probe, h("p"), new AbortController().signal);
}

/** A button that waits for `action`, and puts its failure into `alert`. */
export function actionButton(selector, caption, alert, action) {
  const button = h(selector, { type: "button" }, caption);
  button.onclick = async () => {
    // Disabling the button instead would take the keyboard's focus away.
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    fill(alert);
    try {
      await action();
    } catch (error) {
      showFailure(alert, error);
    }
    button.ariaBusy = null;
  };
  return button;
}
