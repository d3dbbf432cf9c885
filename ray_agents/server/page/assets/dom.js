// Elements are only ever built from nodes and text. Nothing on this page is parsed as HTML.

const $ = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

const fill = (element, ...children) => element.replaceChildren(...present(children));

// Setting the same text again would drop a selection, and make a screen reader repeat it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Makes `wanted` the children of `parent`. One that is in place is not moved, or it would lose the focus.
function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

const faint = (...children) => h("span", { className: "faint" }, children);
const tag = (kind, text, title = "") => h("span", { className: `tag ${kind}`, title }, text);
const warning = (...children) => h("p", { className: "warning" }, children);
const button = (label, onclick, properties) => h("button", { type: "button", onclick, ...properties }, label);
const scrolling = (content) => h("div", { className: "scroll", tabIndex: 0 }, content);

const count = (n) => Math.round(n).toLocaleString("en");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const dollars = (amount) => `$${amount.toFixed(amount && amount < 1 ? 4 : 2).replace(/(\.\d\d)0+$/, "$1")}`;
const duration = (s) => (s < 10 ? `${+s.toFixed(1)} s` : s < 120 ? `${count(s)} s` : `${count(s / 60)} min`);

// A call whose reply was lost is booked at its worst case, which is no part of what is known to be spent.
const spent = (usage) => Math.max(0, +(usage.cost_usd - usage.unconfirmed_cost_usd).toFixed(9));
const unconfirmed = (usage) =>
  usage.unconfirmed_cost_usd ? `+ at most ${dollars(usage.unconfirmed_cost_usd)} unconfirmed` : "";

function bar(label, used, limit, format = count, note = "") {
  const meter = limit ? h("progress", { max: limit, value: used, ariaLabel: label }) : null;
  const figures = h("span", {}, h("b", {}, format(used)), limit ? faint(` of ${format(limit)}`) : null);
  return h("div", { className: "bar" }, faint(label), figures, meter, note && faint(note));
}

// An error reads "cause (what the server said). remedy". The middle is for those who want it.
function explained(error) {
  const [, cause, detail, remedy] = error.match(/^(.*?) \((.*)\)\.( [^()]*)$/s) ?? [];
  if (!cause) return h("p", {}, error);
  return [h("p", {}, `${cause}.${remedy}`), h("details", {}, h("summary", {}, "Details"), h("code", {}, detail))];
}

// A list that fills a part at a time, so that thousands of items cost nothing until they are wanted.
function paged(className, items, render, size = 25) {
  let shown = 0;
  const list = h("ul", { className });
  const more = button("", () => showMore()[0].querySelector("button")?.focus());
  function showMore() {
    const added = items.slice(shown, (shown += size)).map(render);
    list.append(...added);
    size *= 2;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
    return added;
  }
  showMore();
  return [list, !more.hidden && more];
}

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
