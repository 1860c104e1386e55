// One pixel's value, as text.

import { extraDigits, number } from "../format.js";

const DIGITS = 6; // About what single precision holds.
const PHASE_DIGITS = 4;

export function pixelText(picture, item, pixel) {
  const digits = Math.max(DIGITS, 3 + extraDigits(picture.ranges.auto));
  const at = (channel, phase) =>
    number(picture.at(item, ...pixel, channel, phase), phase ? PHASE_DIGITS : digits);
  if (picture.complex) return `${at(0, false)} ∠ ${at(0, true)} rad`;
  return Array.from({ length: picture.channels }, (_, channel) => at(channel)).join(", ");
}
