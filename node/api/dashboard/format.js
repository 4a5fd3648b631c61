// Numbers and names as people read them.

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const minus = (text) => text.replace("-", "−");

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Two decimals, for an estimate. */
export const decimal = (number) => minus(number.toFixed(2));

/** No needless decimals, for a rating that somebody gave. */
export const plain = (number) => minus(String(Number(number.toFixed(2))));

export const signed = (number) => (number < 0 ? "−" : "+") + Math.abs(number).toFixed(2);

export function bytes(number) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(number, 1)) / 3), units.length - 1);
  return `${Number((number / 1000 ** power).toPrecision(power ? 3 : 2))} ${units[power]}`;
}

export function duration(seconds) {
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}
