// Elements are only ever built from nodes and text. Nothing on this page is parsed as HTML.

const $ = (id) => document.getElementById(id);

function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const faint = (...children) => h("span", { className: "faint" }, ...children);
const count = (n) => Math.round(n).toLocaleString("en");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const dollars = (amount) => `$${amount.toFixed(amount && amount < 1 ? 4 : 2).replace(/(\.\d\d)0+$/, "$1")}`;
const duration = (seconds) => (seconds < 120 ? `${count(seconds)} s` : `${count(seconds / 60)} min`);

function bar(label, used, limit, format = count) {
  const meter = limit ? h("progress", { max: limit, value: used, ariaLabel: label }) : null;
  const figures = h("span", {}, h("b", {}, format(used)), limit ? faint(` of ${format(limit)}`) : null);
  return h("div", { className: "bar" }, faint(label), figures, meter);
}

// Fills `container` a page at a time, so that thousands of items cost nothing until they are wanted.
function paged(container, items, render, size = 25) {
  let shown = 0;
  const more = h("button", { type: "button", onclick: showMore });
  function showMore() {
    container.append(...items.slice(shown, (shown += size)).map(render));
    size *= 2;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  showMore();
  return more;
}
