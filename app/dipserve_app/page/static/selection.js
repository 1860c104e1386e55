// Ticking things in a list, to act on several at once.

import { actionButton } from "./action.js";
import { fill, h, keepingFocus } from "./dom.js";

export class Selection {
  #ticked = new Set();
  #boxes = new Map();
  #things = [];
  #count = h("span", { role: "status" });
  #actions = h("div.row");
  #all = h("input", { type: "checkbox", onchange: () => this.select(() => this.#all.checked) });
  element = h(
    "div.row.selection",
    { hidden: true },
    h("label.inline", {}, this.#all, "Select all"),
    this.#count,
    this.#actions,
  );

  /** The ticked ones among the things on show. */
  get things() {
    return this.#things.filter(({ id }) => this.#ticked.has(id));
  }

  /** Adds controls that show while something is ticked. */
  offer(...controls) {
    this.#actions.append(...controls);
  }

  /** A button that asks, does `action` to each ticked thing, and then `afterwards`. */
  deleteButton(question, action, afterwards, alert) {
    return actionButton("button.danger", "Delete", alert, async () => {
      const { things } = this;
      if (!confirm(question(things))) return;
      const refusals = [];
      for (const thing of things) {
        await action(thing).catch((error) => {
          if (error.outage) throw error;
          refusals.push(error.message);
        });
      }
      await afterwards();
      if (refusals.length) throw new Error(`${refusals.length} not deleted: ${refusals[0]}`);
    });
  }

  checkbox(id, label) {
    const onchange = ({ target }) => {
      this.#ticked[target.checked ? "add" : "delete"](id);
      this.#show();
    };
    const box = h("input", { type: "checkbox", "aria-label": `Select ${label}`, onchange });
    this.#boxes.set(id, box);
    return box;
  }

  select(wanted) {
    this.#ticked = new Set(this.#things.filter(wanted).map(({ id }) => id));
    this.#show();
  }

  /** What leaves the list is unticked, so that nothing out of sight is acted on. */
  update(things) {
    this.#things = things;
    this.select(({ id }) => this.#ticked.has(id));
  }

  #show() {
    const [count, all] = [this.#ticked.size, this.#things.length];
    for (const [id, box] of this.#boxes) box.checked = this.#ticked.has(id);
    this.#all.checked = count > 0 && count === all;
    this.#all.indeterminate = count > 0 && count < all;
    const said = count ? `${count} selected` : "";
    if (this.#count.textContent !== said) fill(this.#count, said);
    const hide = () => {
      this.element.hidden = !all;
      this.#actions.hidden = !count;
    };
    keepingFocus(hide, () => (all ? this.#all : this.element.closest("main")));
  }
}
