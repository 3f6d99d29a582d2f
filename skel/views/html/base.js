// The page's data (see data.py), and what every part uses to build elements and spell numbers.
// The files are joined into one module, in the order that __init__.py lists them.

const NONE = -1;
const byId = (id) => document.getElementById(id);

async function readData() {
  const holder = byId("data");
  if (holder.type === "application/json") return JSON.parse(holder.textContent);
  const binary = atob(holder.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = await readData();
const text = (number) => data.texts[number] ?? "";
const compared = data.sides.length === 2;
const duration = Math.max(...data.sides.map((side) => side.duration));
data.sides.forEach((side, number) => {
  side.tone = compared && number === 0 ? "before" : "after";
  side.label = compared ? ["Before", "After"][number] : "";
});

/** Strings among the children become text nodes, so nothing from a trace is read as markup. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const numberFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const spell = (number) => numberFormat.format(number);
const counted = (count, noun) => `${spell(count)} ${noun}${count === 1 ? "" : "s"}`;
const inBytes = (resource) => /^(memory|ephemeral-storage|hugepages-)/.test(resource);
const resourceName = (resource) => (resource === "cpu" ? "CPU" : resource);

function spellAmount(resource, amount) {
  if (!inBytes(resource) || amount < 1024) return spell(amount);
  const power = Math.min(5, Math.floor(Math.log2(amount) / 10));
  return `${spell(Math.round((amount / 1024 ** power) * 10) / 10)}${" KMGTP"[power]}i`;
}

function spellTime(seconds) {
  if (seconds < 10) return `${spell(seconds)}s`;
  let left = Math.round(seconds);
  let spelt = "";
  for (const [unit, size] of Object.entries({ d: 86400, h: 3600, m: 60, s: 1 })) {
    if (left >= size) spelt += Math.floor(left / size) + unit;
    left %= size;
  }
  return spelt;
}

/** Shows a heading and rows of [label, value, tone] beside the pointer. */
function showTip(event, heading, rows) {
  const tip = byId("tip");
  const line = ([label, value, tone]) =>
    el("p", {}, el("span", { class: tone ? `dot ${tone}` : "" }, label), el("b", {}, value));
  tip.replaceChildren(el("b", {}, heading), ...rows.map(line));
  tip.hidden = false;
  const place = (at, size, room) => (at + size + 24 > room ? at - size - 14 : at + 14);
  tip.style.left = `${Math.max(0, place(event.clientX, tip.offsetWidth, innerWidth))}px`;
  tip.style.top = `${Math.max(0, place(event.clientY, tip.offsetHeight, innerHeight))}px`;
}

const hideTip = () => (byId("tip").hidden = true);

/** A row of buttons of which one is pressed. Gives a function that presses one by its number. */
function offerChoices(holder, labels, onChoice) {
  const press = (chosen) => {
    buttons.forEach((button, number) => button.setAttribute("aria-pressed", number === chosen));
    onChoice(chosen);
  };
  const buttons = labels.map((label) => el("button", { type: "button" }, label));
  buttons.forEach((button, number) => (button.onclick = () => press(number)));
  holder.replaceChildren(...buttons);
  return press;
}
