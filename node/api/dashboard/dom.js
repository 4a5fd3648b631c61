// Building elements. A string becomes a text node, never markup.

export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** An id or a title, isolated so that its writing direction cannot reorder the text around it. */
export const name = (text) => html("bdi", {}, text);

export const hint = (...children) => html("p", { class: "hint" }, children);

export const pill = (tone, text, title) => html("span", { class: `pill ${tone}`, title }, text);

export function table(headings, rows) {
  const head = html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)));
  const body = rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

/**
 * Replaces the children. Equal content is left alone, so a refresh keeps the selection and any
 * tooltip; listeners therefore belong on the parent. Focus returns to the same `data-key`.
 */
export function fill(parent, ...children) {
  const fresh = [...html("div", {}, children).childNodes];
  const old = parent.childNodes;
  if (fresh.length === old.length && fresh.every((node, at) => node.isEqualNode(old[at]))) return;
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...fresh);
  if (!key) return;
  const keyed = [...parent.querySelectorAll("[data-key]")];
  keyed.find((element) => element.dataset.key === key)?.focus({ preventScroll: true });
}

const painters = new Map();
const resizes = new ResizeObserver((entries) =>
  requestAnimationFrame(() => entries.forEach(({ target }) => repaint(target))),
);

function repaint(parent) {
  if (parent.clientWidth) fill(parent, painters.get(parent)(parent.clientWidth));
}

/** Fills with `content(width)`, now and after each resize: charts keep their size of type. */
export function paint(parent, content) {
  if (!painters.has(parent)) resizes.observe(parent);
  painters.set(parent, content);
  repaint(parent);
}
