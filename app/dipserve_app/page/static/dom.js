// Builds elements. Strings always become text nodes, so users' text stays text.

/** `h("a.brand", {href, onclick}, ...children)`; null and false children are left out. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return element;
}

/** Fills `element` only when `data` changes, so that polling keeps focus and selection. */
export function renderer(element, render) {
  let shown;
  return (data) => {
    const key = JSON.stringify(data);
    if (key !== shown) fill(element, render(data));
    shown = key;
  };
}

let lastId = 0;
export const uniqueId = () => `id-${++lastId}`;

/** A row of radio buttons. `options` maps each value to its caption. */
export function segmented(label, options, value, onchange) {
  const name = uniqueId();
  return h(
    "div.segmented",
    { role: "radiogroup", "aria-label": label, onchange: (event) => onchange(event.target.value) },
    Object.entries(options).map(([option, caption]) =>
      h(
        "label",
        {},
        h("input", { type: "radio", name, value: option, checked: option === value }),
        h("span", {}, caption),
      ),
    ),
  );
}

export const panel = (title, ...children) => h("section.panel", {}, h("h2", {}, title), children);

/** A place for one error message, invisible while it is empty. */
export const alertBox = () => h("p.notice.error", { role: "alert" });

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
      fill(alert, error.message);
    }
    button.ariaBusy = null;
  };
  return button;
}

/** Text from the schema, whose `backticks` mark code. */
export const prose = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
