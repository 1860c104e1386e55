// Turns a picture's numbers into colours.

function colourMap(stops) {
  const context = new OffscreenCanvas(256, 1).getContext("2d");
  const gradient = context.createLinearGradient(0.5, 0, 255.5, 0);
  stops.forEach((stop, index) => gradient.addColorStop(index / (stops.length - 1), stop));
  context.fillStyle = gradient;
  context.fillRect(0, 0, 256, 1);
  return {
    css: `linear-gradient(to right, ${stops})`,
    table: context.getImageData(0, 0, 256, 1).data,
  };
}

export const GREY = colourMap(["#000", "#fff"]);
/** After Matplotlib's inferno. */
export const HEAT = colourMap([
  "#000004",
  "#320a5e",
  "#781c6d",
  "#bc3754",
  "#ed6925",
  "#fbb61a",
  "#fcffa4",
]);
/** After Matplotlib's twilight: −π and π look alike. */
export const CYCLIC = colourMap([
  "#e2d9e2",
  "#95b5c7",
  "#6276ba",
  "#592a8f",
  "#2f1436",
  "#741e4f",
  "#b25652",
  "#cca389",
  "#e2d9e2",
]);

/** Draws one item, with `low` and `high` at the ends of the colour map. */
export function paint(canvas, picture, { item, phase, colours, window: [low, high] }) {
  const { width, height, channels } = picture;
  const image = new ImageData(width, height);
  const scale = 255 / (high - low);
  const trueColour = channels === 3 && colours === GREY;
  for (let row = 0, out = 0; row < height; row++) {
    for (let column = 0; column < width; column++, out += 4) {
      let mean = 0;
      for (let channel = 0; channel < channels; channel++) {
        const level = (picture.at(item, row, column, channel, phase) - low) * scale;
        image.data[out + channel] = level;
        mean += level / channels;
      }
      image.data[out + 3] = 255;
      if (trueColour) continue;
      const entry = 4 * Math.max(0, Math.min(255, Math.round(mean)));
      for (let rgb = 0; rgb < 3; rgb++) image.data[out + rgb] = colours.table[entry + rgb];
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}
