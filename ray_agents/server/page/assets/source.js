// A quote in its source: on the PDF's own page, and among the text and table rows around it.

let opened = 0; // so that a slow reply cannot land in a later quote's place

// `claim` is the statement or finding that cites it, whose own span is then the one marked.
function marker(citation, claim = () => null) {
  if (!citation.quote) return h("span", { className: "cite", title: citation.label }, citation.n);
  const ariaLabel = `Source ${citation.n}: ${citation.label}`;
  return button(citation.n, () => openSource(citation, claim()), { className: "cite", ariaLabel, title: citation.label });
}

function openSource(citation, claim) {
  const own = claim?.citations.find(({ n }) => n === citation.n);
  const { url, quote, context, place } = citation;
  const asked = { url, quote, context, place, span: (own ?? citation).span ?? "" };
  const turn = ++opened;
  const problem = h("p", { className: "problem", role: "alert" });
  let view = {};
  const load = (change) =>
    guarded(async () => {
      const query = new URLSearchParams((view = { ...view, ...change }));
      const source = await call(pageRoute(`/source?${query}`), asked);
      if (turn === opened) drawSource(asked, source, load, problem);
    }, problem);
  setText($("source-title"), `[${citation.n}] ${citation.label}`);
  fill(
    $("source-claim"),
    own && h("p", { className: "claim" }, claim.text, " ", verdict(claim, true)),
    citation.caveats.map((caveat) => warning(`About this quote: ${caveat}.`)),
    problem,
  );
  $("source").showModal();
  drawSource(asked, citation.source ?? {}, load, problem);
  if (!saved) load()();
}

function drawSource(asked, source, load, problem) {
  const focused = document.activeElement.name;
  const save = guarded(() => fetchFile(source.file, pageRoute("/document"), { url: asked.url }), problem);
  const headings = asked.context.split("\n").filter((line) => line && !line.startsWith("|"));
  fill(
    $("source-tools"),
    source.page && !saved && pageTurner(source.page, load),
    source.more && !source.page && button("Show more around it", load({ far: true }), { name: "more" }),
    source.file && button(source.notice ? "Download it as it is now" : "Download the file", save, { name: "file" }),
    webLink(asked),
  );
  fill(
    $("source-body"),
    source.notice && warning(source.notice),
    source.page && printedPage(source.page),
    source.page && h("h3", {}, "The text that was read"),
    headings.length > 0 && h("p", { className: "faint" }, headings.join(" · ")),
    h("blockquote", {}, quoteInText(asked, source)),
  );
  if (focused) ($("source-tools").querySelector(`[name="${focused}"]:enabled`) ?? $("source-body")).focus();
  const all = (selector) => [...$("source-body").querySelectorAll(selector)];
  // A table's header is marked too, but the row, which comes last, is what there is to see.
  const target = source.page ? all(".spot").at(-1) : (all(".marked").at(-1) ?? all("mark")[0]);
  if (target) target.scrollIntoView({ block: "center" });
  else $("source-body").scrollTop = 0;
}

function pageTurner({ number, pages }, load) {
  return [
    button("‹", load({ page: number - 1 }), { name: "back", ariaLabel: "Previous page", disabled: number === 1 }),
    h("span", { role: "status" }, `Page ${number} of ${pages}`),
    button("›", load({ page: number + 1 }), { name: "on", ariaLabel: "Next page", disabled: number === pages }),
  ];
}

function printedPage({ image, width, height, marks, number }) {
  const spots = marks.map((box) => {
    const [left, top, width, height] = box.map((share) => `${100 * share}%`);
    const spot = h("i", { className: "spot" });
    Object.assign(spot.style, { left, top, width, height });
    return spot;
  });
  const alt = `Page ${number} of the PDF. Its text follows.`;
  return h("figure", { className: "printed" }, h("img", { src: image, width, height, alt }), spots);
}

// Browsers scroll to the words after "#:~:text=" and mark them.
function webLink({ url, quote, span }) {
  if (!/^https?:\/\//i.test(url)) return url.startsWith("file:") ? null : faint(url);
  const line = (span || quote).split("\n").findLast((text) => /^[^|#]/.test(text)) ?? "";
  const words = encodeURIComponent(line.split(" ").slice(0, 12).join(" ").toWellFormed()).replaceAll("-", "%2D");
  const place = words && !/#page=\d+$/.test(url) ? `${url.includes("#") ? "" : "#"}:~:text=${words}` : "";
  return h("a", { href: url + place, target: "_blank", rel: "noreferrer" }, url);
}

function quoteInText({ quote, span, context }, { before = "", after = "" }) {
  const header = context.split("\n").filter((line) => line.startsWith("|") && !(before + quote).includes(line));
  if (header.length) before = `${header.join("\n")}\n${before.slice(Math.max(0, before.search(/^\|/m)))}`;
  const text = before + quote + after;
  const [from, to] = [before.length, before.length + quote.length];
  const found = span.split("\n").filter((line) => line && quote.includes(line));
  const marked = (found.length ? found : [quote]).map((line) => [from + quote.indexOf(line), line.length]);
  const edges = [from, to, ...marked.flatMap(([start, length]) => [start, start + length])].sort((a, b) => a - b);
  const isMarked = (at) => marked.some(([start, length]) => start <= at && at < start + length);

  function stretch(start, end) {
    const cuts = [...new Set([start, ...edges.filter((at) => start < at && at < end), end])];
    return cuts.slice(1).map((stop, i) => {
      const piece = text.slice(cuts[i], stop);
      return isMarked(cuts[i]) ? h("mark", {}, piece) : from <= cuts[i] && cuts[i] < to ? piece : faint(piece);
    });
  }
  function row(line, start) {
    const cells = [...line.matchAll(/\|((?:\\\||[^|])+)/g)];
    const className = isMarked(start + 1) ? "marked" : "";
    const cell = ({ index, 1: words }) => h("td", {}, stretch(start + index + 1, start + index + 1 + words.length));
    return h("tr", { className }, cells.map(cell));
  }

  const blocks = [];
  let rows = null;
  for (const { 0: line, index } of text.matchAll(/.+/g)) {
    if (!line.startsWith("|")) {
      rows = null;
      const marks = line.match(/^#+ /)?.[0].length ?? 0;
      blocks.push(h("p", { className: marks ? "heading" : "" }, stretch(index + marks, index + line.length)));
    } else if (!/^[\s|:-]*$/.test(line)) {
      if (!rows) blocks.push(scrolling(h("table", {}, (rows = h("tbody")))));
      rows.append(row(line, index));
    }
  }
  return blocks;
}
