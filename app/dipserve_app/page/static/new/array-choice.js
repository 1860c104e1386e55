// The control that gives a field one of the uploaded arrays.

import { fill, h } from "../dom.js";
import { dimensions } from "../format.js";

/**
 * It holds the array's name, `FILE#ARRAY`, so a changed file of that name takes the old one's
 * place. The name is null for a choice of none. `refresh` follows a change of the uploads.
 */
export function arrayChoice(field, chosen, uploads) {
  let suggested;
  const name = () => (chosen === undefined ? suggested?.name : chosen);
  const array = () => uploads.arrays().find((each) => each.name === name());
  const element = h("select", {
    oninput: () => {
      chosen = element.value || null;
      refresh();
    },
  });
  const option = (each) => {
    const disabled = !suits(field, each);
    const caption = `${each.caption} (${dimensions(each.shape)})`;
    return h("option", { value: each.name, disabled }, caption, disabled && `: ${UNSUITED}`);
  };
  function refresh() {
    const arrays = uploads.arrays();
    if (suggested && !uploads.has(suggested.file)) suggested = undefined;
    // A file that is still on its way could make the choice less obvious.
    if (!uploads.busy) suggested = obviousArray(field, arrays) ?? suggested;
    fill(
      element,
      h("option", { value: "" }, field.required ? "Choose an array…" : "None"),
      arrays.map(option),
      name() && !array() && h("option", { value: name() }, `${name()} (missing)`),
    );
    element.value = name() ?? "";
  }
  function problem() {
    if (!name()) return;
    if (!array()) return `${name()} is not among the files now. Drop it again, or choose anew.`;
    if (!suits(field, array())) return `${array().caption} is ${UNSUITED}.`;
  }
  refresh();
  const read = () => (chosen === null && !field.required ? null : array()?.ref);
  return { element, refresh, problem, read, save: name };
}

const UNSUITED = "a picture, not complex measurements";

/** Values that cannot be negative, as a PNG's, are not what a coherent instrument measures. */
const suits = ({ coherent }, { dtype }) => !(coherent && /^(uint|bool)/.test(dtype));

/**
 * The one array with the field's name or, for the measurements, the only one that none of their
 * `rivals` (the other array fields) has by name. Sizes are never a reason.
 */
function obviousArray(field, arrays) {
  const { name, rivals, coherent } = field;
  const only = (found) => (found.length === 1 ? found[0] : undefined);
  const named = (array) => array.names.includes(name) && suits(field, array);
  const unclaimed = ({ names }) => rivals && !rivals.some((rival) => names.includes(rival));
  const lone = only(arrays.filter(unclaimed));
  const plausible = lone && suits(field, lone) && (!coherent || mayBeComplex(lone));
  return only(arrays.filter(named)) ?? (plausible ? lone : undefined);
}

const mayBeComplex = ({ dtype, shape }) => dtype.startsWith("complex") || shape.at(-1) === 2;
