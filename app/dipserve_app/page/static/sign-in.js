// Asks for an API key.

import { alertBox, fill, h, prose } from "./dom.js";
import { keepKey } from "./key.js";

export async function signInView(refused, proceed) {
  const key = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*", // Anything else cannot travel in a header.
    title: "The key alone, with no spaces inside it",
  });
  const remember = h("input", { type: "checkbox" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepKey(key.value.trim(), remember.checked);
    proceed();
  };
  return h(
    "form.panel.sign-in",
    { onsubmit },
    h("h1", {}, "Sign in"),
    h(
      "p.muted",
      {},
      prose(
        "This service needs a key. Its administrator makes one with `dipserve keys create NAME`.",
      ),
    ),
    fill(alertBox(), refused && "The service does not accept that key."),
    h("label.stacked", {}, "API key", key),
    h("label.inline", {}, remember, "Remember it on this computer"),
    h("button.primary", {}, "Sign in"),
  );
}
