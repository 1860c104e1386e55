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
    if (key === shown) return;
    shown = key;
    const stops = () => [...element.querySelectorAll("a, button, summary")];
    const focused = stops().indexOf(document.activeElement);
    fill(element, render(data));
    stops()[focused]?.focus({ preventScroll: true });
  };
}

/** Puts `elements` into `list`. It moves none that is in its place, since that takes its focus. */
export function arrange(list, elements) {
  const wanted = new Set(elements);
  for (const child of [...list.children]) if (!wanted.has(child)) child.remove();
  elements.forEach((element, index) => {
    if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
  });
}

/** Runs `change`. If that hides or removes what has the focus, `heir()` takes it over. */
export function keepingFocus(change, heir) {
  const focused = document.activeElement;
  change();
  if (!focused.checkVisibility()) heir()?.focus({ preventScroll: true });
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

/** Text from the schema, whose `backticks` mark code. */
export const prose = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
